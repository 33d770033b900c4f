"""Fills a pack's folder."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from fairaudit.files.manifest import Manifest
from fairaudit.pack.stored import RESULTS, as_json
from fairaudit.pack.tables import as_csv, as_workbook
from fairaudit.render.press import Press
from fairaudit.results.records import AuditResult
from fairaudit.spec.loader import dump_spec
from fairaudit.spec.schema import Spec


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def write_pack(
    result: AuditResult,
    spec: Spec,
    draft: Path,
    final: Path,
    manifest: Manifest,
    press: Press,
    step: Callable[[str], AbstractContextManager[None]],
) -> None:
    """Everything but the manifest. The files go in `draft`, and their paths lead from `final`."""
    inputs = [{"name": PurePosixPath(path).name, "sha256": sha} for path, sha in manifest.inputs.items()]
    provenance = {"version": manifest.version, "libraries": manifest.libraries, "inputs": inputs}
    with step("documents"):
        _write(press.documents(result, provenance), draft)
    with step("tables"):  # while the PDF is laid out
        files = {
            RESULTS: as_json(result, spec),
            "spec.yaml": dump_spec(spec, final).encode(),
            "tables.xlsx": as_workbook(result.tables, spec.as_of),
            **{f"tables/{name}.csv": as_csv(rows) for name, rows in result.tables.items()},
        }
        _write(files, draft)
    if press.makes_pdf:
        with step("pdf"):
            _write({"evidence.pdf": press.pdf(result)}, draft)
