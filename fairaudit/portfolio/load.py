"""From a file to the Portfolio: read, order, join the claims, set aside, add geography, encode."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.attributes import OneGroup, make_attribute
from fairaudit.portfolio.book import Attribute, Coding, Factor, Portfolio
from fairaudit.portfolio.claims import CLAIMS, Claims, claim_facts, read_claims, refuse_credits
from fairaudit.portfolio.columns import AUTHORITY, Role, added_columns, needed_columns, segment_columns
from fairaudit.portfolio.copies import refuse_copies
from fairaudit.portfolio.cut_points import with_safe_cuts
from fairaudit.portfolio.encode import make_factor, period_factor
from fairaudit.portfolio.extract import extract
from fairaudit.portfolio.left_out import left_out
from fairaudit.portfolio.number_or_label import codes_among
from fairaudit.portfolio.offered import offered, refuse_tenure_unit, tenure_years
from fairaudit.portfolio.order import hashed_order
from fairaudit.portfolio.placeholders import refuse_placeholders
from fairaudit.portfolio.pooling import pool_attributes, pool_dates, pool_segments
from fairaudit.portfolio.reconcile import Rows, by_group, by_reason
from fairaudit.portfolio.row_filter import filter_columns
from fairaudit.portfolio.set_aside import AUDITED, exposure_years, possible_exposure, row_reasons
from fairaudit.portfolio.terms import day_numbers, period_covered, policy_terms, years_held
from fairaudit.reading.header import absent_column, find_column
from fairaudit.reading.levels import distinct, tidy_levels, to_levels
from fairaudit.reading.table import Table, frame_table, open_table
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Codes, Flags, Floats

ENCODERS = 2  # each holds a few copies of a column, so more would cost memory


def book_columns(spec: Spec, frame: Any = None) -> list[str]:
    """The book's header, spelt as the spec spells it, with the columns that geography adds."""
    columns = open_book(spec, frame).columns
    spelt = {find_column(name, columns): name for name in needed_columns(spec, {})}
    return list(dict.fromkeys([*(spelt.get(column, column) for column in columns), *added_columns(spec)]))


def load_portfolio(
    spec: Spec, model_inputs: Mapping[str, Sequence[str]] | None = None, frame: Any = None
) -> Portfolio:
    """`model_inputs` holds the columns that each model reads. A polars or pandas `frame` is the book."""
    book, inputs = spec.portfolio, model_inputs or {}
    rows, source_row, source_ids, claims = _file_rows(spec, inputs, frame)
    source_rows, kept = len(source_row), rows.reasons == AUDITED
    claims = claims.of_rows(kept)
    facts: dict[str, Any] = {"source": book.path.name if book.path else None, **claims.facts}
    tables = {"reconciliation": by_reason(rows)}
    if spec.geography:
        rows, matches, found = _with_geography(rows, kept, spec)
        tables, facts = {**tables, **matches}, {**facts, **found}
        spec = _clustered_by_census_area(spec, found["geography"]["by_msoa"])
    others, audited = rows.where(~kept), rows.where(kept)
    if spec.renewal:
        refuse_tenure_unit(audited.frame[spec.renewal.tenure], spec)
    offers = offered(rows, source_row, spec)
    del rows

    typed, facts["merged_levels"] = _tidied(
        audited.frame, {name for names in inputs.values() for name in names}
    )
    policy = _renumbered(audited.policy)
    measures = {
        each.name: each.fill_null(0.0).to_numpy(writable=each.name != "premium") for each in audited.measures
    }
    facts["development"] = {
        role: float(v.sum() - measures[role].sum()) for role, v in claims.ultimate.items()
    }
    measures |= claims.ultimate

    attributes, codings = _attributes(typed, others.frame, measures["exposure"], policy, spec)
    facts["fixed_by_filter"] = [name for name in spec.protected if name not in attributes]
    facts["unseen"] = left_out(audited, others, attributes, codings, spec)
    attributes, facts["pooled"] = pool_attributes(attributes, policy)
    tables["reconciliation_groups"] = by_group(audited, others, attributes, codings)
    dirt = claim_facts(audited.measures, policy)
    facts |= dirt | {"null_claims": facts["null_claims"] + dirt["null_claims"]}
    facts["repeated_ids"] = 0 if policy is None else int(np.count_nonzero(np.bincount(policy) > 1))
    del audited, others

    with ThreadPoolExecutor(ENCODERS) as pool:
        factors = dict(zip(book.factors, pool.map(_factor, map(typed.get_column, book.factors)), strict=True))
    facts["read_as_labels"] = codes_among(typed, factors, attributes, policy, spec)
    factors |= {name: make_factor(to_levels(typed[name])) for name in facts["read_as_labels"]}
    factors = {name: with_safe_cuts(factor, typed[name], policy) for name, factor in factors.items()}
    renewal, segments = spec.renewal, _segments(typed, factors, policy, spec)
    breakdowns = {name: segments[name] for key, name in segment_columns(spec) if key[-1] != "controls"}
    breakdowns, twins = pool_segments(breakdowns, attributes, policy)
    facts["pooled"] += twins
    portfolio = Portfolio(
        frame=typed,
        source_row=source_row[kept],
        source_rows=source_rows,
        policy=policy,
        exposure=measures["exposure"],
        factors=factors,
        attributes=attributes,
        claim_count=measures.get("claim_count"),
        claim_amount=measures.get("claim_amount"),
        premium=measures.get("premium"),
        holdout=typed[book.holdout].cast(pl.Boolean).to_numpy(writable=True) if book.holdout else None,
        tenure=tenure_years(typed[renewal.tenure]) if renewal else None,
        offered=offers,
        peril_claims=claims.perils,
        segments=segments | breakdowns,
        source_ids=source_ids,
        tables=tables,
        facts=facts,
    )
    return _in_time(portfolio, spec)


def _in_time(portfolio: Portfolio, spec: Spec) -> Portfolio:
    """With each row's term and period, and the length of the book."""
    start, exposure, policy = None, portfolio.exposure, portfolio.policy
    if spec.portfolio.date:
        dates = portfolio.frame[spec.portfolio.date]
        start, period = day_numbers(dates), spec.renewal.period if spec.renewal else "quarter"
        pooled = pool_dates(dates, period, policy)
        portfolio = replace(
            portfolio,
            period=period_factor(pooled, period),
            year=period_factor(pooled, "year"),
            facts={**portfolio.facts, "pooled_dates": not pooled.equals(dates)},
        )
    term = policy_terms(policy, start, portfolio.tenure)
    years = years_held(exposure, policy, term, start)
    facts = {**portfolio.facts, "years": years, "period": period_covered(exposure, start)}
    return replace(portfolio, term=term, years=years, facts=facts)


def load_policies(
    path: Path, numeric: Sequence[str], labels: Sequence[str], optional: Sequence[str] = ()
) -> pl.DataFrame:
    """New policies in the file's order, typed as the audit types them. Labels keep their letter case.

    A column named in `optional` may be absent. If it is in neither other list, it is typed as an id.
    """
    table = open_table(path)
    roles: dict[str, Role] = {
        **dict.fromkeys(optional, "id"),
        **dict.fromkeys(labels, "label"),
        **dict.fromkeys(numeric, "number"),
    }
    absent = {name for name in optional if find_column(name, table.columns) is None}
    typed, ids, _ = extract(table, {name: role for name, role in roles.items() if name not in absent})
    return typed if ids is None else typed.with_columns(ids)


def open_book(spec: Spec, frame: Any) -> Table:
    """`frame` may be a book that is open already: a workbook is parsed whole just to find its header."""
    if frame is not None:
        return frame if isinstance(frame, Table) else frame_table(frame)
    if spec.portfolio.path is None:
        remedy = "Add portfolio.path, or pass a frame."
        raise InputError(Problem(spec.where("portfolio"), "No book is given.", remedy))
    return open_table(spec.portfolio.path, spec.portfolio.sheet)


def _roles(table: Table, spec: Spec, inputs: Mapping[str, Sequence[str]]) -> dict[str, Role]:
    """The role of each column to read. Raises every column that the book lacks."""
    columns, added = table.columns, added_columns(spec)
    if spec.geography and find_column("msoa", columns) is None:
        added.append("msoa")
    read_first = {*filter_columns(spec), spec.geography.lsoa if spec.geography else None}
    needed = needed_columns(spec, inputs)
    needed = {name: need for name, need in needed.items() if name not in added or name in read_first}
    if absent := [name for name in needed if find_column(name, columns) is None]:
        raise InputError(*(absent_column(spec.where(*needed[n].key), n, "The book", columns) for n in absent))
    return {name: need.role for name, need in needed.items()}


def _file_rows(
    spec: Spec, inputs: Mapping[str, Sequence[str]], given: Any
) -> tuple[Rows, Codes, pl.Series | None, Claims]:
    """Every row of the file, in hashed order. Ordering first makes each later sum the same to the bit."""
    book, table = spec.portfolio, open_book(spec, given)
    frame, source_ids, decimal = extract(table, _roles(table, spec, inputs), book.decimal, book.date_format)
    del table
    # Prices are left out, so that a new model leaves the folds as they were.
    content = {*book.factors, *spec.protected, book.exposure, book.claim_count, book.claim_amount}
    order, policy = hashed_order(frame, book.id, [n for n in frame.columns if n in content], spec.seed)
    places = pl.Series(order)
    for n in range(frame.width):  # in place, to hold one copy of the book
        frame.replace_column(n, frame.to_series(n).rechunk().gather(places))

    years = exposure_years(frame, spec)
    reasons = row_reasons(frame, years, order, spec)
    refuse_placeholders(frame, reasons, order, spec)
    if policy is not None:
        refuse_copies(frame, reasons == AUDITED, order, spec)
    claims = read_claims(frame, policy, np.where(possible_exposure(years, spec), years, 0.0), spec, decimal)
    measures = {
        "exposure": pl.Series(years, nan_to_null=True),
        **{n: claims.reported[n] for n in CLAIMS if n in claims.reported},
    }
    if "claim_amount" in measures:
        refuse_credits(measures["claim_amount"], spec)
    if book.premium:
        measures["premium"] = frame[book.premium]
    return Rows(frame, pl.DataFrame(measures), policy, reasons), order, source_ids, claims


def _with_geography(
    rows: Rows, audited: Flags, spec: Spec
) -> tuple[Rows, dict[str, pl.DataFrame], dict[str, Any]]:
    from fairaudit.portfolio.geography import join_geography

    joined, tables, facts = join_geography(rows.frame, spec, pl.Series(audited))
    areas = [name for name in ("lsoa", "msoa", AUTHORITY) if joined.schema.get(name) == pl.String]
    joined = joined.with_columns(to_levels(joined[name]) for name in areas)
    if (need := needed_columns(spec, {}).get("msoa")) and "msoa" not in joined.columns:
        raise InputError(absent_column(spec.where(*need.key), "msoa", "The book", joined.columns))
    return replace(rows, frame=joined), tables, facts


def _clustered_by_census_area(spec: Spec, by_msoa: Sequence[str]) -> Spec:
    """With a table by MSOA, an MSOA's LSOAs have one share between them and are not independent."""
    wider = {
        name: spec.protected[name].model_copy(update={"cluster": "msoa"})
        for name in by_msoa
        if spec.protected[name].cluster == "lsoa"
    }
    return spec.model_copy(update={"protected": spec.protected | wider})


def _tidied(frame: pl.DataFrame, model_inputs: set[str]) -> tuple[pl.DataFrame, dict[str, int]]:
    """The frame with only the levels that it has, and by column how many spellings count as another."""
    merged = {}
    for series in [each for each in frame if isinstance(each.dtype, pl.Enum)]:
        spelt = tidy_levels(series, merge_case=False)
        levels = distinct(spelt.clear())[0]
        if variants := len(levels) - levels.str.to_lowercase().n_unique():
            merged[series.name] = variants
            spelt = spelt if series.name in model_inputs else tidy_levels(spelt, merge_case=True)
        frame = frame.with_columns(spelt)
    return frame, merged


def _renumbered(policy: Codes | None) -> Codes | None:
    if policy is None:
        return None
    starts = np.r_[True, policy[1:] != policy[:-1]]
    return None if starts.all() else np.cumsum(starts, dtype=np.int32) - 1


def _attributes(
    frame: pl.DataFrame, others: pl.DataFrame, exposure: Floats, policy: Codes | None, spec: Spec
) -> tuple[dict[str, Attribute], dict[str, Coding]]:
    """A filter may pick one group of an attribute, as a segment's rule does, if there is another to audit."""
    attributes, codings = {}, {}
    problems: list[Problem] = []
    fixed: list[Problem] = []
    for name in spec.protected:
        cut = others[name] if name in filter_columns(spec) else None
        try:
            attributes[name], codings[name] = make_attribute(frame, name, exposure, policy, spec, cut)
        except InputError as error:
            (fixed if cut is not None and isinstance(error, OneGroup) else problems).extend(error.problems)
    if problems or (fixed and not attributes):
        raise InputError(*(problems or fixed))
    return attributes, codings


def _factor(series: pl.Series) -> Factor:
    """A column typed for another role, such as the holdout flag or the date, is coded by its labels."""
    return make_factor(series if series.dtype in (pl.Float64, pl.Enum) else to_levels(series))


def _segments(
    frame: pl.DataFrame, factors: dict[str, Factor], policy: Codes | None, spec: Spec
) -> dict[str, Factor]:
    segments: dict[str, Factor] = {}
    for key, name in segment_columns(spec):
        segments[name] = factors.get(name) or with_safe_cuts(_factor(frame[name]), frame[name], policy)
        levels = segments[name].coding.size - 1
        control = key[-1] == "controls"
        most, use = (limits.CONTROL_LEVELS, "control") if control else (limits.SEGMENT_LEVELS, "breakdown")
        if levels > most:
            cause = f"'{name}' has {levels:,} levels, past the limit of {most} for a {use}."
            raise InputError(Problem(spec.where(*key), cause, "Name a coarser column."))
    return segments
