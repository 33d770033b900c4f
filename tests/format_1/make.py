"""Made the pack and export in this folder: python -m tests.format_1.make

They stand for those that users hold. Once format 1 is released, do not make them again to pass a test.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import fairaudit
from fairaudit.export.apply import apply_export
from fairaudit.files.manifest import contents, read_manifest, seal
from tests.runs import small_book, write_audit

here = Path(__file__).parent
with TemporaryDirectory() as name:
    folder = Path(name)
    spec = write_audit(folder, small_book(600), models={"current": {"rating_table": "tariff.csv"}})
    fairaudit.run(spec, out=folder / "pack", export=folder / "export", pdf=False)
    for kept, file in contents(folder / "pack").items():
        if kept not in ("results.json", "spec.yaml"):
            file.unlink()
    seal(folder / "pack", read_manifest(folder / "pack"))
    for output in ("pack", "export"):
        shutil.copytree(folder / output, here / output, dirs_exist_ok=True)

small_book(20, seed=5).select("policy", "job", "zone", "age").write_csv(here / "policies.csv")
quotes = {
    method: apply_export(here / "export", here / "policies.csv", method).prices["selected"]
    for method in ("selected", "discrimination_free", "reweighted")
}
small_book(20, seed=5).select("policy", "job", "zone", "age", **quotes).write_csv(here / "policies.csv")
