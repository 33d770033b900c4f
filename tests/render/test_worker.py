"""The second process: its answers, its errors and its end."""

import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from fairaudit.errors import MachineError
from fairaudit.render.worker import Worker

# With no main guard. The second process holds a named pipe open for as long as it lives.
SCRIPT = """
import os, sys, tempfile, time
from fairaudit.render.worker import Worker
with Worker() as worker:
    worker.submit(os.open, sys.argv[1], os.O_WRONLY).result()
    worker.submit(tempfile.mkstemp).result()
    worker.submit(time.sleep, 600)
    print("ready", flush=True)
    input()
"""


def test_an_error_comes_back_whole_and_the_next_call_still_works():
    with Worker() as worker:
        with pytest.raises(ValueError, match="invalid literal") as raised:
            worker.submit(int, "x").result()
        assert "Traceback" in raised.value.__notes__[0]
        worker.submit(os.write, 1, b"a library's chatter").result()
        assert worker.submit(os.getpid).result() != os.getpid()


def test_its_death_is_reported_and_not_waited_for():
    with Worker() as worker:
        for call in (worker.submit(os._exit, 7), worker.submit(os.getpid)):
            with pytest.raises(MachineError, match="stopped, with status"):
                call.result()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.parametrize("ending", ["terminate", "kill", "error"])
def test_it_ends_with_its_parent_even_when_busy_and_leaves_no_file(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    os.mkfifo(tmp_path / "pipe")
    command = [sys.executable, tmp_path / "script.py", tmp_path / "pipe"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, **pipes) as parent, open(tmp_path / "pipe", "rb") as held:
        assert parent.stdout.readline() == b"ready\n"
        parent.stdin.close() if ending == "error" else getattr(parent, ending)()
        assert select.select([held], [], [], 60)[0] and held.read() == b""
    assert sorted(file.name for file in tmp_path.iterdir()) == ["pipe", "script.py"]
