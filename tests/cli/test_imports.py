import subprocess
import sys

from tests.runs import write_audit

SCRIPT = """
import sys
from pathlib import Path
from fairaudit.cli import imports
imports.own_process = True
imports.import_bare_lightgbm(Path(sys.argv[1]))
print([name in sys.modules for name in ("lightgbm", "sklearn", "pandas")])
import pandas
"""


def test_lightgbm_comes_without_its_wrappers_and_blocks_no_later_import(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, write_audit(tmp_path)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, "[True, False, False]")
