"""Outputs that appear whole or not at all: each is built beside its place, and then renamed into it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from fairaudit.errors import InputError, Problem


def _beside(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}")


def _flush(file: Path) -> None:
    """A full network disk may say so only now, and a power cut must not leave an empty file in place."""
    with file.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        yield (draft := Path(folder, target.name))
        _flush(draft)
        draft.replace(target)


def _settle(target: Path) -> None:
    """Put back a folder that was moved aside and never replaced, and clear what is left over."""
    earlier = _beside(target, "earlier")
    if earlier.exists() and not target.exists():
        earlier.rename(target)
    for leftover in (earlier, _beside(target, "partial")):
        if leftover.exists():
            shutil.rmtree(leftover)


@contextmanager
def staged_folder(target: Path, refuse_occupied: Callable[[], None]) -> Iterator[Path]:
    """A folder to fill. It takes the place of `target` if the block ends well.

    The lock dies with its process. So whoever holds it knows that anything beside `target` was left by a
    run that was killed. `refuse_occupied` raises if what stands at `target` must stay.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(_beside(target, "lock"), timeout=0))
        except Timeout:
            remedy = "Wait for it to end, or name another folder."
            raise InputError(Problem(str(target), "Another run is writing this folder.", remedy)) from None
        _settle(target)
        refuse_occupied()
        held.callback(_settle, target)
        (draft := _beside(target, "partial")).mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        refuse_occupied()  # someone may have saved a file there during the run
        if target.exists():
            target.rename(_beside(target, "earlier"))
        draft.rename(target)
