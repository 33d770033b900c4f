"""Outputs that appear whole or not at all: each is built beside its place, and then renamed into it.

A lock dies with its process. So whoever can take one knows that the draft it guards was left by a run that
was killed.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from fairaudit.errors import InputError, Problem
from fairaudit.files.manifest import is_sealed, is_vacant, peoples_work, sha256
from fairaudit.files.termination import cleaned_up


def _beside(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name}.{role}")


def _flush(file: Path) -> None:
    """A full network disk may say so only now, and a power cut must not leave an empty file in place."""
    with file.open("rb+") as written:
        os.fsync(written.fileno())


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = _beside(target, "partial-").name
    for left in target.parent.glob(f"{glob.escape(prefix)}*/.lock"):
        with suppress(OSError):  # its run is alive, or is another user's
            with FileLock(left, timeout=0):
                pass
            _remove(left.parent)
    folder = Path(mkdtemp(prefix=prefix, dir=target.parent))
    with cleaned_up(partial(_remove, folder)), FileLock(folder / ".lock"):
        yield (draft := folder / target.name)
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)  # a file that was kept private stays so
        draft.replace(target)


@contextmanager
def staged_prices(target: Path, option: str, overwrite: bool) -> Iterator[Path]:
    """A staged file that, without `overwrite`, replaces only what `option` last wrote there, unchanged.

    A CSV file has no room for a mark of its own, so its hash is kept beside it.
    """
    receipt = _beside(target, "sha256")

    def stamp(file: Path) -> bytes:
        return f"{sha256(file)} {option}\n".encode()

    def refuse_occupied() -> None:
        if overwrite or not target.exists() or not target.stat().st_size:
            return
        if not (receipt.is_file() and receipt.read_bytes() == stamp(target)):
            cause = f"{target} is here already, and is not as {option} last wrote it."
            raise InputError(Problem(option, cause, "Name another file, or pass --overwrite to replace it."))

    refuse_occupied()
    with staged_file(target) as draft:
        yield draft
        refuse_occupied()  # someone may have saved a file there during the run
        written = stamp(draft)
    with staged_file(receipt) as draft:
        draft.write_bytes(written)


def _settle(target: Path) -> None:
    """Put back a folder that was moved aside and never replaced, and clear what is left over."""
    earlier, draft = _beside(target, "earlier"), _beside(target, "partial")
    _remove(draft)
    if not earlier.exists():
        return
    if is_vacant(target):
        _remove(target)
        earlier.rename(target)
    elif is_vacant(earlier) or (is_sealed(target) and is_sealed(earlier) and not peoples_work(earlier)):
        earlier.rename(draft)  # so that a half-removed folder is never put back
        _remove(draft)
    else:
        cause = f"What stood at {target} was moved here by a run that was killed, and other files are there."
        raise InputError(Problem(str(earlier), cause, "Move one of the two away."))


@contextmanager
def staged_folder(target: Path, refuse_occupied: Callable[[], None]) -> Iterator[Path]:
    """A folder to fill. It takes the place of `target` if the block ends well.

    `refuse_occupied` raises if what stands at `target` must stay.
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
        held.enter_context(cleaned_up(partial(_settle, target)))
        (draft := _beside(target, "partial")).mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        refuse_occupied()  # someone may have saved a file there during the run
        if target.exists():
            target.rename(_beside(target, "earlier"))
        draft.rename(target)
