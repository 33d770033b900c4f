"""The commands and their options."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fairaudit import __version__
from fairaudit.cli import summary
from fairaudit.cli.imports import import_lean
from fairaudit.cli.log import TRIPPED, Log
from fairaudit.errors import InputError, Problem

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done; 1 a fault of fairaudit or of the machine; 2 a bad spec, book, model or "
    "usage; 3 --fail-on tripped, or verify found a difference.",
)


class Level(StrEnum):
    amber = "amber"
    red = "red"


class LogFormat(StrEnum):
    text = "text"
    json = "json"


class Book(StrEnum):
    motor = "motor"
    home = "home"
    street = "street"


SpecFile = Annotated[Path, Argument(metavar="SPEC", help="The audit's YAML spec.")]
Pack = Annotated[Path, Argument(metavar="PACK", help="A pack's folder.")]
NoPdf = Annotated[bool, Option("--no-pdf", help="Write everything but the PDF.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an earlier pack or export, if unedited, or a file of prices.")
]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Open a pickled model, which can run any code.")]


def _print(lines: Iterable[str]) -> None:
    typer.echo("\n".join(lines))


def _version(asked: bool) -> None:
    if asked:
        _print([f"fairaudit {__version__}"])
        raise typer.Exit


@app.callback()
def fairaudit(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Audit insurance prices for fairness, and write the evidence pack."""


@app.command()
def run(
    spec: SpecFile,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The pack's folder. Default: packs/<spec name>.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="STAGE,...", help="Of outcomes, proxies, sensitivity, correction, pareto and renewal."
        ),
    ] = None,
    no_pdf: NoPdf = False,
    prices: Annotated[Path | None, Option(metavar="FILE", help="Write each policy's prices here.")] = None,
    export: Annotated[Path | None, Option(metavar="DIR", help="Write what `apply` needs here.")] = None,
    fail_on: Annotated[Level | None, Option(help="Exit 3 if a finding reaches this level.")] = None,
    overwrite: Overwrite = False,
    allow_pickle: AllowPickle = False,
    log_format: Annotated[LogFormat, Option("--log", help="The form of standard error.")] = LogFormat.text,
) -> None:
    """Run the audit and write the pack."""
    log = Log(log_format == LogFormat.json)
    with log.exit_status():
        from fairaudit.cli.memory import reuse_freed_memory
        from fairaudit.commands import run as api
        from fairaudit.results.checks import STAGES
        from fairaudit.spec.loader import load_spec

        reuse_freed_memory()
        import_lean(load_spec(spec))
        with log.progress() as on_step:
            done = api.run(
                spec,
                out=out or Path("packs", spec.stem),
                only=[stage.strip() for stage in ",".join(only or STAGES).split(",")],
                pdf=not no_pdf,
                prices=prices,
                export=export,
                overwrite=overwrite,
                allow_pickle=allow_pickle,
                on_step=on_step,
            )
        _print(summary.run_summary(done))
        for warning in done.warnings:
            log.event("warning", warning, "warning")
        counts = summary.status_counts(done)
        reached = 0 if fail_on is None else counts["red"] + counts["amber"] * (fail_on == Level.amber)
        log.event("done", pack=str(done.pack), findings=counts, seconds=done.seconds, tripped=bool(reached))
        if reached:
            log.event("tripped", f"--fail-on {fail_on}: findings at that level or above: {reached}.", "error")
            raise typer.Exit(TRIPPED)


@app.command()
def init(
    portfolio: Annotated[Path, Argument(metavar="PORTFOLIO", help="The book: Parquet, CSV or xlsx.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the spec.")] = Path("spec.yaml"),
    geography: Annotated[
        Path | None, Option(metavar="FOLDER", help="A folder of downloaded postcode and Census files.")
    ] = None,
) -> None:
    """Write a commented draft spec from a book's columns."""
    with Log().exit_status():
        if out.exists():
            raise InputError(Problem(str(out), "A file is already here.", "Name another with --out."))
        from fairaudit.drafting.draft import draft_spec
        from fairaudit.files.staging import staged_file

        text = draft_spec(portfolio, out, geography)
        with staged_file(out) as draft:
            draft.write_bytes(text.encode())
        _print([f"Wrote {out}. Check each guess and TODO in it, and then: fairaudit check {out}"])


@app.command()
def check(spec: SpecFile, no_pdf: NoPdf = False, allow_pickle: AllowPickle = False) -> None:
    """Validate the spec, book and models without auditing."""
    with Log().exit_status():
        from fairaudit.render.press import open_press
        from fairaudit.spec.loader import load_spec

        settings = load_spec(spec)
        with open_press(settings, not no_pdf) as press:
            import_lean(settings)
            from fairaudit.commands.check import check_run

            checked = check_run(settings, press, allow_pickle)
        _print(summary.check_summary(settings, checked))


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to put the sample and its pack.")],
    book: Annotated[Book, Option(help="Which sample.")] = Book.motor,
    no_pdf: NoPdf = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a sample book and spec into a folder, and run them."""
    with Log().exit_status():
        from fairaudit.commands.demo import copy_sample

        spec = copy_sample(book, folder)
    run(spec, out=folder / "packs" / book, no_pdf=no_pdf, overwrite=overwrite)
    _print([f"Spec: {spec}"])


@app.command()
def verify(
    pack: Pack,
    recompute: Annotated[
        bool, Option("--recompute", help="Also rerun it, and compare every figure.")
    ] = False,
    allow_pickle: AllowPickle = False,
) -> None:
    """Check a pack's files and inputs against its manifest."""
    log = Log()
    with log.exit_status():
        from fairaudit.files.manifest import MANIFEST, differences, input_differences, read_manifest, sha256

        manifest = read_manifest(pack)
        files, inputs = differences(pack, manifest), input_differences(pack, manifest)
        _print(summary.hash_summary(manifest, files, inputs, sha256(pack / MANIFEST)))
        differs = bool(files) or "changed" in inputs.values()
        if recompute and differs:
            _print(["Not recomputed, since the files differ."])
        elif recompute:
            from fairaudit.spec.loader import load_spec

            if manifest.kind == "pack":
                import_lean(load_spec(pack / "spec.yaml", need_files=False))
            from fairaudit.commands.recompute import recompute as rerun

            with log.progress() as on_step:
                figures = rerun(pack, allow_pickle, on_step)
            _print(summary.figure_summary(manifest, figures))
            differs = bool(figures)
        if differs:
            raise typer.Exit(TRIPPED)


@app.command()
def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The earlier pack.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The later pack.")],
) -> None:
    """Report what changed between two packs."""
    with Log().exit_status():
        from fairaudit.pack.stored import read_review
        from fairaudit.review.compare import with_changes
        from fairaudit.spec.loader import load_spec

        result = with_changes(read_review(old), read_review(new).result)
        _print(
            [
                summary.in_standard_words(
                    "changes.md.j2", result, load_spec(new / "spec.yaml", need_files=False)
                )
            ]
        )


@app.command()
def select(
    pack: Pack,
    weights: Annotated[
        str,
        Option(
            metavar="A,G,C[,L]",
            help="On accuracy, group and counterfactual fairness, and any Lipschitz term.",
        ),
    ],
) -> None:
    """Pick again from a pack's front, with no refit."""
    with Log().exit_status():
        try:
            numbers = [float(weight) for weight in weights.split(",")]
        except ValueError:
            remedy = "Write them as 0.5,0.3,0.2."
            raise InputError(Problem("--weights", f"'{weights}' is not a list of numbers.", remedy)) from None
        from fairaudit.pack.stored import read_review
        from fairaudit.review.select import select as pick

        _print(summary.selection_summary(pick(read_review(pack).result, numbers, str(pack))))


@app.command()
def apply(
    export: Annotated[Path, Argument(metavar="EXPORT", help="The folder that `run --export` wrote.")],
    policies: Annotated[Path, Argument(metavar="POLICIES", help="The policies: Parquet, CSV or xlsx.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the prices: .parquet or .csv.")],
    method: Annotated[str, Option(metavar="NAME", help="A correction, in place of the blend.")] = "selected",
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that apply did not write.")
    ] = False,
) -> None:
    """Price new policies from an export."""
    log = Log()
    with log.exit_status():
        from fairaudit.files.destinations import refuse_clashes
        from fairaudit.files.staging import staged_prices
        from fairaudit.spec.paths import expand

        refuse_clashes({"--out": out.resolve()}, {}, [export, policies, *expand(policies)])
        from fairaudit.export.apply import apply_export
        from fairaudit.export.rows import write_rows

        with staged_prices(out.resolve(), "apply --out", overwrite) as draft:
            quotes = apply_export(export, policies, method)
            write_rows(iter([quotes.prices]), draft)
        if quotes.unseen:
            log.event("warning", summary.unseen_warning(quotes), "warning")
        if quotes.unlisted:
            log.event("warning", summary.unlisted_warning(quotes), "warning")
        _print([f"Priced {quotes.prices.height:,} policies with '{method}': {out}"])


@app.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    import json

    from fairaudit.spec.loader import spec_schema

    _print([json.dumps(spec_schema(), indent=2)])
