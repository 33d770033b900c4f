import signal
import subprocess
import sys

import pytest

from fairaudit.errors import InputError
from fairaudit.files.destinations import refuse_occupied
from fairaudit.files.manifest import Manifest, seal
from fairaudit.files.staging import staged_file, staged_folder, staged_prices
from tests.runs import snapshot

# Dies with no clean-up, as under SIGKILL, after so many renames.
KILLED = """
import os, shutil, sys
from pathlib import Path
from fairaudit.files.staging import staged_folder

left, rename = int(sys.argv[2]), Path.rename

def count_down(*paths):
    global left
    if left:
        rename(*paths)
    left -= 1
    if left <= 0:
        os._exit(9)

Path.rename = count_down
with staged_folder(Path(sys.argv[1]), lambda: None) as draft:
    shutil.copytree(sys.argv[3], draft, dirs_exist_ok=True)
"""

# Is sent a signal with a pack and a file of prices half written.
STOPPED = """
import os, signal, sys
from pathlib import Path
from fairaudit.files.staging import staged_folder, staged_prices

with (
    staged_folder(Path(sys.argv[1], "pack"), lambda: None) as pack,
    staged_prices(Path(sys.argv[1], "prices.csv"), "--prices", False) as prices,
):
    (pack / "results.json").write_text("new")
    prices.write_text("POL1,123.45")
    os.kill(os.getpid(), int(sys.argv[2]))
"""


def sealed(folder, results):
    folder.mkdir(parents=True)
    (folder / "results.json").write_text(results)
    seal(folder, Manifest(kind="pack", version="1", libraries={}, seed=1, stages=[]))
    return folder


def contents(folder):
    return {name: data for name, data in snapshot(folder).items() if data and "manifest" not in name}


def next_run(pack):
    with (
        pytest.raises(InputError) as refused,
        staged_folder(pack, lambda: refuse_occupied(pack, "pack", False)),
    ):
        pass
    return str(refused.value)


@pytest.mark.parametrize(("renames", "kept"), [(0, b"old"), (1, b"old"), (2, b"new"), (3, b"new")])
def test_after_a_kill_the_next_run_finds_one_whole_folder(tmp_path, renames, kept):
    pack, new = sealed(tmp_path / "out/pack", "old"), sealed(tmp_path / "new", "new")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, pack, str(renames), new], check=False).returncode == 9
    )
    assert "An earlier pack" in next_run(pack)
    assert contents(pack.parent) == {"pack/results.json": kept}


@pytest.mark.parametrize("litter", [[], [".DS_Store"]])
def test_a_pack_that_was_moved_aside_comes_back_into_a_folder_made_since(tmp_path, litter):
    sealed(tmp_path / ".pack.earlier", "old")
    (pack := tmp_path / "pack").mkdir()
    for name in litter:
        (pack / name).write_text("view")
    next_run(pack)
    assert contents(tmp_path) == {"pack/results.json": b"old"}


def test_a_pack_that_was_moved_aside_is_kept_when_its_place_is_taken(tmp_path):
    sealed(tmp_path / ".pack.earlier", "old")
    (pack := tmp_path / "pack").mkdir()
    (pack / "job.log").write_text("started")
    assert ".pack.earlier" in next_run(pack)
    assert contents(tmp_path) == {".pack.earlier/results.json": b"old", "pack/job.log": b"started"}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_a_signal_leaves_no_prices_behind(tmp_path, name):
    sealed(tmp_path / "pack", "old")
    number = signal.Signals[name]
    command = [sys.executable, "-c", STOPPED, tmp_path, str(number.value)]

    def heard():  # the tests may themselves run under nohup, or in the background
        for each in (signal.SIGHUP, signal.SIGINT):
            signal.signal(each, signal.SIG_DFL)

    assert subprocess.run(command, check=False, capture_output=True, preexec_fn=heard).returncode == -number
    if name == "SIGKILL":  # nothing can run then, so the next run clears up
        assert b"POL1,123.45" in contents(tmp_path).values()
        next_run(tmp_path / "pack")
        with pytest.raises(KeyError), staged_prices(tmp_path / "prices.csv", "--prices", False):
            raise KeyError
    assert contents(tmp_path) == {"pack/results.json": b"old"}


def test_a_live_runs_draft_and_the_callers_signals_are_left_alone(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with staged_file(tmp_path / "prices.csv") as first:
        first.write_text("first")
        with staged_file(tmp_path / "prices.csv") as second:
            second.write_text("second")
    assert snapshot(tmp_path) == {"prices.csv": b"first"}
    assert signal.getsignal(signal.SIGTERM) == before


def test_prices_replace_only_their_own_unchanged_output(tmp_path):
    file = tmp_path / "prices.csv"

    def write(text, option="--prices", overwrite=False):
        with staged_prices(file, option, overwrite) as draft:
            draft.write_text(text)

    write("id,selected\n1,2\n")
    file.chmod(mode := 0o600 if sys.platform != "win32" else 0o666)
    write("id,selected\n1,3\n")
    assert file.stat().st_mode & 0o777 == mode
    with pytest.raises(InputError, match="--overwrite"):
        write("other", option="apply --out")
    file.write_text("id,selected\n1,4\n")
    with pytest.raises(InputError, match="--overwrite"):
        write("other")
    assert file.read_text() == "id,selected\n1,4\n"
    write("other", overwrite=True)
    assert file.read_text() == "other"


def test_prices_saved_during_the_run_are_not_lost(tmp_path):
    with (
        pytest.raises(InputError),
        staged_prices(file := tmp_path / "prices.csv", "--prices", False) as draft,
    ):
        draft.write_text("ours")
        file.write_text("mine")
    assert snapshot(tmp_path) == {"prices.csv": b"mine"}


def test_a_file_saved_during_the_run_is_not_lost(tmp_path):
    (pack := tmp_path / "pack").mkdir()
    with pytest.raises(InputError), staged_folder(pack, lambda: refuse_occupied(pack, "pack", True)):
        (pack / "notes").write_text("mine")
    assert snapshot(pack) == {"notes": b"mine"}


def test_a_half_written_file_never_appears(tmp_path):
    (file := tmp_path / "prices.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged_file(file) as draft:
        draft.write_text("ha")
        raise KeyboardInterrupt
    assert snapshot(tmp_path) == {"prices.csv": b"old"}
