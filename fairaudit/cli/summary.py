"""Standard output: what each command found, in a few lines."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fairaudit import __version__
from fairaudit.results.codes import Status

if TYPE_CHECKING:
    from fairaudit.commands.check import Checked
    from fairaudit.commands.run import Run
    from fairaudit.export.apply import Quotes
    from fairaudit.files.manifest import Manifest
    from fairaudit.results.records import AuditResult
    from fairaudit.review.select import Selection
    from fairaudit.spec.schema import Spec

MOST_LINES = 20


def status_counts(run: "Run") -> dict[str, int]:
    """A finding that repeats another is not counted."""
    rows = run.findings.select("status", "follows", "same_as").rows()
    counts = Counter(status for status, *repeats in rows if not any(repeats))
    return {status.value: counts[status] for status in Status}


def in_standard_words(template: str, result: "AuditResult", spec: "Spec", **more: object) -> str:
    """Markdown from our own templates. A firm's are for its pack, and may not be on this machine."""
    from fairaudit.render.documents import render_text
    from fairaudit.spec.schema import ReportSpec

    return render_text(template, result, spec.model_copy(update={"report": ReportSpec()}), **more).rstrip()


def _plain(markdown: str) -> str:
    return re.sub(r"\\(.)|\*\*", r"\1", markdown)


def run_summary(run: "Run") -> Iterator[str]:
    yield _plain(in_standard_words("terminal/run.md.j2", run.result, run.spec, most=MOST_LINES))
    yield f"\nPack: {run.pack}"


def selection_summary(selection: "Selection") -> Iterator[str]:
    from fairaudit.results.selection import OBJECTIVES

    pick, packs = selection.pick, selection.packs_pick
    yield "Weights: " + ", ".join(f"{name} {weight:.3g}" for name, weight in selection.weights.items())
    if selection.idle:
        yield f"The blends do not differ on {' or '.join(selection.idle)}, so that counts for nothing."
    if selection.kept:
        yield "The audited price has no flag, so it is the pick under any weights."
    yield "These pick the same blend as the pack." if pick["selected"] else "These pick another blend."
    names = [name for name in pick if name.startswith("weight_") and (pick[name] or packs[name])]
    names += [name for name in (*OBJECTIVES.values(), "closeness") if name in pick]
    width = max(map(len, names))
    yield f"\n{'':{width}}  this pick  the pack's"
    yield from (f"{name:{width}}  {pick[name]:9.4f}  {packs[name]:10.4f}" for name in names)


def check_summary(spec: "Spec", found: "Checked") -> Iterator[str]:
    from fairaudit.results.records import AuditResult

    result = AuditResult({"findings": found.findings}, found.portfolio.facts)
    sizes = {"rows": found.portfolio.rows, "source_rows": found.portfolio.source_rows}
    read = {"factors": found.factors, "unseen": found.portfolio.facts["unseen"], "unlisted": found.unlisted}
    yield _plain(in_standard_words("terminal/check.md.j2", result, spec, **sizes, **read))


def hash_summary(
    manifest: "Manifest", files: Mapping[str, str], inputs: Mapping[str, str], digest: str
) -> Iterator[str]:
    yield from (f"{state}: {name}" for name, state in files.items())
    for name, state in inputs.items():
        yield f"changed input: {name}" if state == "changed" else f"input not found, so not checked: {name}"
    yield f"Files that match the manifest: {len(manifest.outputs.keys() - files)} of {len(manifest.outputs)}"
    if manifest.inputs:
        yield f"Inputs that match: {len(manifest.inputs) - len(inputs)} of {len(manifest.inputs)}"
    yield f"The manifest's own SHA-256: {digest}"


def figure_summary(manifest: "Manifest", differences: list[str]) -> Iterator[str]:
    yield from differences[:MOST_LINES]
    yield (
        f"Differences on a rerun: {len(differences):,}"
        if differences
        else "A rerun gives every figure again."
    )
    if differences and manifest.version != __version__:
        yield f"The pack is from fairaudit {manifest.version}, and this is {__version__}. Verify with that."


def unseen_warning(quotes: "Quotes") -> str:
    factors = ", ".join(f"{name} {count:,}" for name, count in quotes.unseen.items())
    return (
        f"{quotes.unseen_policies:,} of {quotes.prices.height:,} policies have a level that the audit saw in "
        f"fewer than ten policies, or never ({factors}). The audit's own models price it as Unknown."
    )


def unlisted_warning(quotes: "Quotes") -> str:
    columns = ", ".join(f"{name} {count:,}" for name, count in quotes.unlisted.items())
    return (
        f"Some policies have a level that the firm's model does not name ({columns}). They get its default."
    )
