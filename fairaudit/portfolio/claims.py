"""Each row's claims, from the book's own columns or from a file with one row a claim."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.cover import Placed, after_cover, by_date, by_weight, pairs
from fairaudit.portfolio.encode import make_factor
from fairaudit.portfolio.terms import day_numbers
from fairaudit.reading.header import absent_column, find_column
from fairaudit.reading.levels import to_levels
from fairaudit.reading.table import open_table, reading
from fairaudit.reading.values import to_date, to_id, to_number
from fairaudit.spec.schema import ClaimsSpec, Spec
from fairaudit.spec.suggest import listing
from fairaudit.stats.arrays import Codes, Flags, Floats, totals

CLAIMS = ("claim_count", "claim_amount")
# A claims file may rightly hold other products and years. These many, lost in one way, show a mix-up.
FEWEST_LOST, LEAST_SHARE_LOST = 10, 0.01


@dataclass(frozen=True)
class Claims:
    reported: dict[str, pl.Series]  # by row: the counts and amounts that the spec gives
    facts: dict[str, Any]  # what the claims file left unmatched
    ultimate: dict[str, Floats] = field(default_factory=dict)  # by row: the measure that is developed
    perils: pl.DataFrame | None = None  # as `Portfolio.peril_claims`

    def of_rows(self, kept: Flags) -> "Claims":
        """What the Portfolio takes, for the rows that are audited."""
        perils = self.perils
        if perils is not None:
            rows = perils["row"].to_numpy()
            perils = perils.with_columns(row=np.cumsum(kept)[rows] - 1).filter(kept[rows])
        ultimate = {role: values[kept] for role, values in self.ultimate.items()}
        return replace(self, reported={}, ultimate=ultimate, perils=perils)


def read_claims(
    frame: pl.DataFrame, policy: Codes | None, exposure: Floats, spec: Spec, decimal: str | None
) -> Claims:
    """Development applies to amounts, or to counts where the book has no amounts."""
    book = spec.portfolio
    reported = {role: frame[column] for role in CLAIMS if (column := getattr(book, role))}
    developed = CLAIMS[book.has_amounts]
    starts = frame[book.date] if book.date else pl.repeat(None, frame.height, dtype=pl.Date, eager=True)
    ultimate = {}
    if book.development and developed in reported:
        ultimate[developed] = reported[developed].fill_null(0.0).to_numpy() * _to_ultimate(starts, spec)
    if book.claims is None or book.id is None:
        return Claims(reported, {"orphan_claims": 0, "orphan_amount": 0.0, "null_claims": 0}, ultimate)

    listed = _read(book.claims, book.claims.id or book.id, spec, decimal)
    if listed.is_empty():
        raise _refusal(spec, "The file has a header and no claims.", "Check the extract.")
    matched, orphans = _with_policies(listed, frame[book.id], policy, spec)
    placed = _place(matched, frame, day_numbers(starts), exposure, spec)
    own = matched[placed.claim]
    factor = _to_ultimate(own["date"].fill_null(starts.gather(placed.row)), spec)
    parts = {"claim_count": placed.share}
    if book.claims.amount:
        parts["claim_amount"] = placed.share * own["amount"].fill_null(0.0).to_numpy()
    if book.development and developed not in reported:
        ultimate[developed] = totals(placed.row, parts[developed] * factor, frame.height)
    reported = {role: pl.Series(totals(placed.row, v, frame.height)) for role, v in parts.items()} | reported
    perils = None
    if book.claims.peril and book.claims.amount:
        named = make_factor(to_levels(own["peril"]))
        names = pl.Series(named.coding.labels).gather(named.codes)
        perils = pl.DataFrame({"row": placed.row, "peril": names, "amount": parts["claim_amount"] * factor})
    rows_of_claim = np.bincount(placed.claim, minlength=matched.height)
    uncovered = matched.filter(rows_of_claim == 0)
    facts = {
        "orphan_claims": orphans.height,
        "orphan_amount": _total(orphans),
        "uncovered_claims": uncovered.height,
        "uncovered_amount": _total(uncovered),
        "shared_claims": int(np.count_nonzero(rows_of_claim > 1)) if book.claims.date else 0,
        "listed_claims": listed.height,
        "null_claims": matched["amount"].null_count(),
    }
    return Claims(reported, facts, ultimate, perils)


def claim_facts(measures: pl.DataFrame, policy: Codes | None) -> dict[str, int]:
    """Counts of the dirt that the audit keeps: rows with null or negative claims, policies with no amount."""
    claims = measures.select(role for role in CLAIMS if role in measures.columns)
    if not claims.width:
        return {"null_claims": 0, "negative_claims": 0, "claims_without_amount": 0}
    unpaid = 0
    if claims.width == len(CLAIMS):
        count, amount = (claims[role].fill_null(0.0).to_numpy() for role in CLAIMS)
        if policy is not None:
            count, amount = np.bincount(policy, count), np.bincount(policy, amount != 0)
        unpaid = int(np.count_nonzero((count > 0) & (amount == 0)))
    return {
        "null_claims": claims.select(pl.any_horizontal(pl.all().is_null()).sum()).item(),
        "negative_claims": claims.select(pl.any_horizontal(pl.all() < 0).sum()).item(),
        "claims_without_amount": unpaid,
    }


def refuse_credits(amounts: pl.Series, spec: Spec) -> None:
    """A ledger shows what it pays out as negative."""
    negative, positive = int((amounts < 0).sum()), int((amounts > 0).sum())
    if negative >= max(FEWEST_LOST, 2 * positive):
        place = spec.where("portfolio", "claim_amount" if spec.portfolio.claim_amount else "claims")
        cause = f"The claims are negative on {negative:,} rows, and positive on {positive:,}."
        raise InputError(Problem(place, cause, "Give costs as positive amounts, and recoveries as negative."))


def _read(claims: ClaimsSpec, id_column: str, spec: Spec, decimal: str | None) -> pl.DataFrame:
    """Sorted, so that the sums do not depend on the order of the claims file."""
    table = open_table(claims.path)
    named = {"id": id_column, "amount": claims.amount, "date": claims.date, "peril": claims.peril}
    wanted = {key: name for key, name in named.items() if name}
    if absent := {key: name for key, name in wanted.items() if find_column(name, table.columns) is None}:
        places = {spec.where("portfolio", "claims", key): name for key, name in absent.items()}
        raise InputError(
            *(absent_column(at, name, claims.path.name, table.columns) for at, name in places.items())
        )
    with reading(table.place):
        raw, place = table.scan(list(dict.fromkeys(wanted.values()))).collect(), table.place
        written = spec.portfolio.date_format
        listed = to_id(raw[id_column], place).to_frame("id")
        listed = listed.with_columns(
            amount=to_number(raw[claims.amount], place, decimal=decimal) if claims.amount else 0.0,
            date=_dates(raw[claims.date], place, written) if claims.date else pl.lit(None, pl.Date),
            peril=to_levels(raw[claims.peril], place) if claims.peril else None,
        )
    return listed.sort("amount", "date")


def _dates(raw: pl.Series, place: str, written: str | None) -> pl.Series:
    """Claims come from another system than the book, so its date format only settles what is in doubt."""
    try:
        return to_date(raw, place)
    except InputError:
        return to_date(raw, place, written)


def _with_policies(
    listed: pl.DataFrame, ids: pl.Series, policy: Codes | None, spec: Spec
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The claims with their policy's first row and number of rows; and the claims with no policy."""
    first = np.arange(len(ids)) if policy is None else np.flatnonzero(np.r_[True, np.diff(policy) > 0])
    owners = pl.DataFrame({"id": ids.gather(first), "first": first, "rows": np.diff(first, append=len(ids))})
    if owners["id"].dtype != listed["id"].dtype:
        owners, listed = owners.cast({"id": pl.String}), listed.cast({"id": pl.String})
    listed = listed.join(owners, on="id", how="left", maintain_order="left")
    found = listed["first"].is_not_null()
    if not found.any():
        cause = (
            f"None of its {listed.height:,} claims belongs to a policy: its ids look like "
            f"'{listed['id'].min()!s}' and the book's like '{owners['id'].min()!s}'."
        )
        raise _refusal(spec, cause, "Name columns that hold the same ids.")
    _refuse_respelt_ids(listed["id"].filter(~found), owners["id"], listed.height, spec)
    return listed.filter(found), listed.filter(~found)


def _is_many(lost: int, claims: int) -> bool:
    return lost >= max(FEWEST_LOST, LEAST_SHARE_LOST * claims)


def _refuse_respelt_ids(orphans: pl.Series, ids: pl.Series, claims: int, spec: Spec) -> None:
    """Claims that miss their policy only by letter case, punctuation or leading zeros."""
    if orphans.dtype != pl.String or not _is_many(len(orphans), claims):
        return
    bare = pl.first().str.to_lowercase().str.replace_all(r"^[\W_0]+|[\W_]", "")
    policies = ids.to_frame("policy").with_columns(bare=bare).unique("bare", keep="first")
    alike = orphans.to_frame("claim").with_columns(bare=bare).join(policies, on="bare")
    if _is_many(alike.height, claims):
        claim, policy = alike.select("claim", "policy").sort("claim").row(0)
        cause = (
            f"{alike.height:,} of its {claims:,} claims miss their policy by the way that the id is "
            f"written, as '{claim}' misses '{policy}'."
        )
        raise _refusal(spec, cause, "Write the ids alike in both files.")


def _place(claims: pl.DataFrame, frame: pl.DataFrame, start: Floats, exposure: Floats, spec: Spec) -> Placed:
    book = spec.portfolio
    if claims["rows"].sum() > limits.CLAIM_PAIRS:
        cause = f"Its claims times their policies' rows come to over the limit of {limits.CLAIM_PAIRS:,}."
        raise _refusal(spec, cause, "Give each vehicle or risk of a fleet an id of its own.")
    claim, row = pairs(claims["first"].to_numpy(), claims["rows"].to_numpy())
    if book.date and book.claims and book.claims.date:
        happened = day_numbers(claims["date"])
        placed = by_date(claim, row, happened, start, exposure)
        lost = (np.bincount(placed.claim, minlength=claims.height) == 0)[claim]
        _refuse_shared_starts(*after_cover(claim[lost], row[lost], happened, start, exposure), claims, spec)
        if not len(placed.row):
            cause = (
                f"No claim falls within its policy's cover. The claims run from {claims['date'].min()!s} to "
                f"{claims['date'].max()!s}, and the rows start from {frame[book.date].min()!s} to "
                f"{frame[book.date].max()!s}."
            )
            raise _refusal(spec, cause, "Name the accident date, and the date on which each row starts.")
        return placed
    # The book's own counts say which rows claimed. Failing that, exposure does; failing that, nothing.
    counts = frame[book.claim_count].fill_null(0.0).to_numpy()[row] if book.claim_count else 0.0 * row
    weight = np.maximum(counts, 0)
    for fallback in (exposure[row], 1.0):
        weight = np.where(totals(claim, weight)[claim] > 0, weight, fallback)
    placed = by_weight(claim, row, weight)
    if book.claims and (book.claims.amount or not book.claim_count):
        _refuse_guesswork(placed, frame, spec)
    return placed


def _refuse_shared_starts(later: int, reached: int, claims: pl.DataFrame, spec: Spec) -> None:
    """Mid-term rows and renewals that carry their policy's first date would lose their own claims."""
    if _is_many(reached, claims.height) and 2 * reached > later:
        cause = (
            f"{reached:,} of {claims.height:,} claims fall in no row's cover, on policies whose rows share "
            f"one '{spec.portfolio.date}'. It looks like the date of the policy or the term, not of the row."
        )
        remedy = (
            "Name the column of each row's own start. If those rows do run together, take the claims "
            "of later terms out of the claims file."
        )
        raise InputError(Problem(spec.where("portfolio", "date"), cause, remedy))


def _refuse_guesswork(placed: Placed, frame: pl.DataFrame, spec: Spec) -> None:
    """Sharing an undated claim is harmless only between rows that the audit cannot tell apart."""
    book = spec.portfolio
    again = np.flatnonzero(placed.claim[1:] == placed.claim[:-1])
    compared = frame.drop(name for name in (book.exposure, book.claim_count) if name)
    first, second = compared[placed.row[again]], compared[placed.row[again + 1]]
    differ = pl.DataFrame([first[name].ne_missing(second[name]) for name in compared.columns])
    doubtful = differ.select(pl.any_horizontal(pl.all())).to_series().to_numpy()
    if doubtful.any():
        count = len(np.unique(placed.claim[again[doubtful]]))
        cause = (
            f"The row is not known for {count:,} of its claims: their policies have several rows, which "
            f"differ in {listing([column.name for column in differ if column.any()])}."
        )
        lacking = ["portfolio.claims.date (the accident date)"] * (not (book.claims and book.claims.date))
        lacking += ["portfolio.date (when each row starts)"] * (not book.date)
        remedy = f"Add {' and '.join(lacking)}, or give each row's claims in the book's own columns."
        raise _refusal(spec, cause, remedy)


def _to_ultimate(dates: pl.Series, spec: Spec) -> Floats:
    factors = spec.portfolio.development
    return np.asarray(dates.dt.year().replace_strict(factors, default=1.0, return_dtype=pl.Float64))


def _total(claims: pl.DataFrame) -> float:
    return float(claims["amount"].drop_nulls().to_numpy().sum())


def _refusal(spec: Spec, cause: str, remedy: str) -> InputError:
    return InputError(Problem(spec.where("portfolio", "claims"), cause, remedy))
