"""Fills a pack's folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from fairaudit.files.manifest import Manifest
from fairaudit.pack.stored import RESULTS, as_json
from fairaudit.pack.tables import as_csv, as_workbook
from fairaudit.render.documents import render_documents
from fairaudit.results.records import AuditResult
from fairaudit.spec.loader import dump_spec
from fairaudit.spec.schema import Spec


def write_pack(
    result: AuditResult,
    spec: Spec,
    draft: Path,
    final: Path,
    manifest: Manifest,
    pdf: bool,
    step: Callable[[str], AbstractContextManager[None]],
) -> None:
    """Everything but the manifest. The files go in `draft`, and their paths lead from `final`."""
    with step("tables"):
        files = {
            RESULTS: as_json(result, spec),
            "spec.yaml": dump_spec(spec, final).encode(),
            "tables.xlsx": as_workbook(result.tables, spec.as_of),
            **{f"tables/{name}.csv": as_csv(rows) for name, rows in result.tables.items()},
        }
        (draft / "tables").mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
    inputs = [{"name": PurePosixPath(path).name, "sha256": sha} for path, sha in manifest.inputs.items()]
    provenance = {"version": manifest.version, "libraries": manifest.libraries, "inputs": inputs}
    render_documents(result, spec, draft, provenance, pdf, step)
