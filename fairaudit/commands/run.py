"""One run, from a spec to its outputs. The command line and notebooks both come through here.

The numerical libraries take seconds to import, so they wait until the spec and the outputs are checked.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairaudit import __version__
from fairaudit.clock import Clock
from fairaudit.errors import InputError, MachineError, Problem
from fairaudit.render.press import open_press
from fairaudit.results.checks import STAGES
from fairaudit.spec.loader import input_files, load_spec, parse_spec
from fairaudit.spec.paths import input_paths
from fairaudit.spec.schema import Spec
from fairaudit.spec.stages import with_prerequisites

if TYPE_CHECKING:
    import polars as pl

    from fairaudit.audit import Audit
    from fairaudit.files.manifest import Kind, Manifest
    from fairaudit.pack.stored import Review
    from fairaudit.results.records import AuditResult

__all__ = ["InputError", "MachineError", "Run", "run"]

Location = str | PathLike[str]
# The libraries whose version can move a figure or a page.
LIBRARIES = "numpy scipy numba polars pyarrow lightgbm pymoo jinja2 markdown-it-py weasyprint xlsxwriter"
MODEL_LIBRARIES = {
    "xgboost": ("xgboost", "xgboost-cpu"),
    "catboost": ("catboost",),
    "sklearn": ("scikit-learn", "shap", "skops"),
}


@dataclass(frozen=True)
class Run:
    pack: Path | None
    spec: Spec = field(repr=False)
    result: "AuditResult" = field(repr=False)
    seconds: Mapping[str, float] = field(repr=False)
    warnings: tuple[str, ...] = field(repr=False)
    _audit: "Audit" = field(repr=False)

    @property
    def findings(self) -> "pl.DataFrame":
        return self.result.findings

    @property
    def tables(self) -> Mapping[str, "pl.DataFrame"]:
        return self.result.tables

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.result.facts

    def prices(self) -> "pl.DataFrame":
        """Each policy's prices, in the book's row order."""
        import polars as pl

        from fairaudit.export.rows import policy_prices

        return pl.concat(policy_prices(self._audit.portfolio, self._audit.columns))


def run(
    spec: Location | Mapping[str, Any],
    frame: Any = None,
    out: Location | None = None,
    *,
    only: Collection[str] = STAGES,
    pdf: bool = True,
    prices: Location | None = None,
    export: Location | None = None,
    overwrite: bool = False,
    allow_pickle: bool = False,
    on_step: Callable[[str], None] = lambda step: None,
) -> Run:
    """Audit a book. With no `out`, no pack is written.

    `spec` is a YAML file, or a dictionary whose paths lead from the current folder. A polars or pandas
    `frame` takes the place of `portfolio.path`. `on_step` is told the name of each step as it starts.
    """
    source = None if isinstance(spec, Mapping) else Path(spec)
    settings = _settings(spec, frame is not None)
    stages = with_prerequisites([only] if isinstance(only, str) else only)
    named = {"--out": out, "--export": export, "--prices": prices}
    places = {option: Path(expanduser(path)).resolve() for option, path in named.items() if path is not None}

    with ExitStack() as outputs:
        drafts = _reserve(outputs, places, settings, source, overwrite)
        on_step("start")
        press = outputs.enter_context(open_press(settings, pdf and out is not None))
        if out is not None:
            press.compile_ahead()
        from fairaudit.audit import run_audit
        from fairaudit.files.manifest import seal
        from fairaudit.pack.write import write_pack
        from fairaudit.stats.convergence import failures_to_converge

        if export is not None:
            from fairaudit.export.write import check_export

            check_export(settings, stages)
        if out is not None:
            press.check()
        clock, previous = Clock(on_step), previous_review(settings)
        with clock.step("inputs"):
            manifest = _manifest(settings, source, stages, places.get("--out"))
        with failures_to_converge() as warnings:
            audit = run_audit(settings, frame, stages, allow_pickle, clock, press.check_fonts)
        result = finished(audit, previous)
        if warnings:
            result = replace(result, facts={**result.facts, "unconverged": [*warnings]})
        if out is not None:
            write_pack(result, settings, drafts["--out"], places["--out"], manifest, press, clock.step)
        if export is not None and audit.tariff:
            from fairaudit.export.apply import refusal
            from fairaudit.export.write import write_export

            with clock.step("export"):
                draft = drafts["--export"]
                exported = write_export(settings, audit.portfolio, audit.scored, audit.tariff, draft)
                seal(draft, replace(manifest, kind="export", inputs={}))
            if problem := refusal(exported, "selected"):
                warnings.append(f"The export has no selected price. {problem.cause} {problem.remedy}")
        if prices is not None:
            from fairaudit.export.rows import policy_prices, write_rows

            with clock.step("prices"):
                write_rows(policy_prices(audit.portfolio, audit.columns), drafts["--prices"])
        if out is not None:
            seal(
                drafts["--out"], replace(manifest, seconds={s: round(t, 4) for s, t in clock.seconds.items()})
            )
    return Run(places.get("--out"), settings, result, clock.seconds, tuple(warnings), audit)


def previous_review(spec: Spec) -> "Review | None":
    from fairaudit.pack.stored import read_review

    try:
        return read_review(spec.previous) if spec.previous else None
    except InputError as error:
        place = spec.where("previous")
        raise InputError(
            *(Problem(place, f"{p.place}: {p.cause}", p.remedy) for p in error.problems)
        ) from None


def finished(audit: "Audit", previous: "Review | None") -> "AuditResult":
    """The audit's results as a pack holds them."""
    from fairaudit.pack.stored import tidy
    from fairaudit.review.compare import with_changes

    result = tidy(audit.result)
    return tidy(with_changes(previous, result)) if previous else result


def _settings(spec: Location | Mapping[str, Any], has_frame: bool) -> Spec:
    if isinstance(spec, Mapping):
        settings = parse_spec(spec, Path.cwd())
    else:
        settings = load_spec(Path(spec), need_files=not has_frame)
    if not has_frame:
        return settings
    # The pack must not name, or hash, a file that was not audited.
    return settings.model_copy(update={"portfolio": settings.portfolio.model_copy(update={"path": None})})


def _reserve(
    outputs: ExitStack, places: Mapping[str, Path], spec: Spec, source: Path | None, overwrite: bool
) -> dict[str, Path]:
    """A draft for each output. The pack's is entered first, and so is the last to take its place."""
    from fairaudit.files.destinations import refuse_clashes, refuse_occupied
    from fairaudit.files.staging import staged_folder, staged_prices

    kinds: dict[str, Kind] = {"--out": "pack", "--export": "export"}
    folders = {option: path for option, path in places.items() if option in kinds}
    files = {option: path for option, path in places.items() if option not in kinds}
    named = [path for _, path in input_paths(spec)]
    refuse_clashes(files, folders, [*named, *input_files(spec), *filter(None, (source, spec.previous))])
    stagings = {
        option: staged_folder(path, partial(refuse_occupied, path, kinds[option], overwrite))
        for option, path in folders.items()
    } | {option: staged_prices(path, option, overwrite) for option, path in files.items()}
    return {option: outputs.enter_context(staging) for option, staging in stagings.items()}


def _manifest(spec: Spec, source: Path | None, stages: Collection[str], pack: Path | None) -> "Manifest":
    from importlib.metadata import distributions
    from platform import python_version

    from fairaudit.files.manifest import Manifest, sha256
    from fairaudit.pack.stored import RESULTS
    from fairaudit.spec.paths import relative

    formats = [key for key in MODEL_LIBRARIES if any(getattr(model, key) for model in spec.models.values())]
    names = [*LIBRARIES.split(), *(name for key in formats for name in MODEL_LIBRARIES[key])]
    versions = {name: found.version for name in sorted(names) for found in distributions(name=name)}
    files = [*input_files(spec), *([spec.previous / RESULTS] if spec.previous else [])]
    return Manifest(
        kind="pack",
        version=__version__,
        libraries={"python": python_version(), **versions},
        seed=spec.seed,
        stages=[stage for stage in STAGES if stage in stages],
        frame=spec.portfolio.path is None,
        spec_sha256=sha256(source) if source else None,
        inputs={relative(file, pack): sha256(file) for file in files} if pack else {},
    )
