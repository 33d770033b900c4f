"""Each row's claims, from the book's own columns or from a file with one row a claim."""

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.reading.header import absent_column, find_column
from fairaudit.reading.table import open_table, reading
from fairaudit.reading.values import to_id, to_number
from fairaudit.spec.schema import ClaimsSpec, Spec
from fairaudit.stats.arrays import Codes, Floats

CLAIMS = ("claim_count", "claim_amount")


def read_claims(
    frame: pl.DataFrame, policy: Codes | None, exposure: Floats, spec: Spec, decimal: str | None
) -> tuple[dict[str, pl.Series], dict[str, float]]:
    """The counts and amounts that the spec gives, by row, and what the claims file left unmatched."""
    book = spec.portfolio
    claims = {role: frame[column] for role in CLAIMS if (column := getattr(book, role))}
    facts: dict[str, float] = {"orphan_claims": 0, "orphan_amount": 0.0, "null_claims": 0}
    if book.claims is None or book.id is None:
        return claims, facts

    listed = _read(book.claims, book.claims.id or book.id, spec, decimal)
    policy = np.arange(frame.height, dtype=np.int32) if policy is None else policy
    owners = pl.DataFrame({"id": frame[book.id], "policy": policy}).filter(np.r_[True, np.diff(policy) > 0])
    if owners["id"].dtype != listed["id"].dtype:
        owners, listed = owners.cast({"id": pl.String}), listed.cast({"id": pl.String})
    # Sorted, so that the sums do not depend on the order of the claims file.
    listed = listed.join(owners, on="id", how="left").sort("amount")
    matched, orphans = (
        listed.filter(pl.col("policy").is_not_null()),
        listed.filter(pl.col("policy").is_null()),
    )
    if matched.is_empty():
        cause = (
            f"None of its {listed.height:,} claims belongs to a policy: its ids look like "
            f"'{listed['id'].min()!s}' and the book's like '{owners['id'].min()!s}'."
        )
        raise InputError(
            Problem(spec.where("portfolio", "claims"), cause, "Name columns that hold the same ids.")
        )

    share = _shares(policy, exposure)
    owner, amounts = matched["policy"].to_numpy(), matched["amount"].fill_null(0.0).to_numpy()
    if "claim_count" not in claims:
        claims["claim_count"] = pl.Series(np.bincount(owner, minlength=owners.height)[policy] * share)
    if book.claims.amount:
        claims["claim_amount"] = pl.Series(np.bincount(owner, amounts, owners.height)[policy] * share)
    return claims, {
        "orphan_claims": orphans.height,
        "orphan_amount": float(orphans["amount"].drop_nulls().to_numpy().sum()),
        "null_claims": matched["amount"].null_count(),
    }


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


def _read(claims: ClaimsSpec, id_column: str, spec: Spec, decimal: str | None) -> pl.DataFrame:
    table = open_table(claims.path)
    named = {"id": id_column, **({"amount": claims.amount} if claims.amount else {})}
    if absent := {key: name for key, name in named.items() if find_column(name, table.columns) is None}:
        places = {spec.where("portfolio", "claims", key): name for key, name in absent.items()}
        raise InputError(
            *(absent_column(at, name, claims.path.name, table.columns) for at, name in places.items())
        )
    with reading(table.place):
        raw = table.scan(list(named.values())).collect()
        amounts = to_number(raw[claims.amount], table.place, decimal=decimal) if claims.amount else 0.0
        return to_id(raw[id_column], table.place).to_frame("id").with_columns(amount=amounts)


def _shares(policy: Codes, exposure: Floats) -> Floats:
    """Each row's part of its policy, by exposure; equal parts where the policy has none."""
    weight = np.where(exposure > 0, exposure, 0.0)
    weight[np.bincount(policy, weight)[policy] == 0] = 1.0
    return weight / np.bincount(policy, weight)[policy]
