import subprocess
import sys

import pytest

from fairaudit.errors import InputError
from fairaudit.files.destinations import refuse_occupied
from fairaudit.files.staging import staged_file, staged_folder
from tests.runs import snapshot

# Dies with no clean-up, as under SIGKILL, after so many renames.
KILLED = """
import os, sys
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
    (draft / "results").write_text("new")
"""


@pytest.mark.parametrize(("renames", "kept"), [(0, b"old"), (1, b"old"), (2, b"new")])
def test_after_a_kill_the_next_run_finds_one_whole_folder(tmp_path, renames, kept):
    (pack := tmp_path / "pack").mkdir()
    (pack / "results").write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED, pack, str(renames)], check=False).returncode == 9
    with pytest.raises(InputError), staged_folder(pack, lambda: refuse_occupied(pack, "pack", False)):
        pass
    assert {name: data for name, data in snapshot(tmp_path).items() if data} == {"pack/results": kept}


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
