import subprocess
import sys

from tests.runs import write_audit

SCRIPT = """
import sys
from pathlib import Path
from fairaudit.cli import imports
from fairaudit.spec.loader import load_spec
imports.own_process = True
imports.import_lean(load_spec(Path(sys.argv[1])))
import fairaudit.audit
print([name in sys.modules for name in ("lightgbm", "sklearn", "pandas", "numpy.f2py.f2py2e")])
import numpy, pandas
from numpy.f2py import get_include
numpy.testing.assert_equal(1, 1)
"""


def test_lightgbm_comes_without_its_wrappers_and_blocks_no_later_import(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, write_audit(tmp_path)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, "[True, False, False, False]")
