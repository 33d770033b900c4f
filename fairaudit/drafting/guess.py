"""Guesses each column's role from its name and its values, and keeps the reason."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from fairaudit import limits
from fairaudit.drafting.names import (
    ANY_ID,
    AVERAGE,
    CHARACTERISTICS,
    CLAIM,
    COUNT,
    ENBP,
    EXPOSURE,
    HISTORY,
    LABEL,
    LAPSE,
    LICENCE,
    MODELLED,
    OUTCOME,
    PAYMENT,
    PERIL,
    PERSON,
    PERSONAL,
    POLICY_ID,
    PRICE_PART,
    PROPERTY,
    QUANTITY,
    SPLIT,
    STEP,
    TENURE,
    UK_POSTCODE,
)
from fairaudit.drafting.prices import (
    follows,
    is_annual_price,
    is_cost,
    is_money,
    is_peril,
    is_price,
    parts_of,
    steps_between,
    summed,
    whole_price,
)
from fairaudit.drafting.profile import Column
from fairaudit.portfolio.set_aside import likely_unit

AGE_BANDS = (25, 35, 50, 65)


class Guess(NamedTuple):
    column: Column
    reason: str


@dataclass
class Roles:
    """Each column is in one of these, except that age and payment method are factors as well as audited."""

    single: dict[str, Guess] = field(default_factory=dict)  # by spec key, such as exposure or tenure
    other_costs: list[Guess] = field(default_factory=list)
    perils: list[Guess] = field(default_factory=list)  # whose sum is the price to audit
    steps: list[Guess] = field(default_factory=list)
    markers: list[Guess] = field(default_factory=list)
    protected: list[tuple[str, Guess]] = field(default_factory=list)  # with the characteristic
    shares: list[tuple[str | None, Guess]] = field(default_factory=list)  # None for a marker
    factors: list[Guess] = field(default_factory=list)
    left_out: list[Guess] = field(default_factory=list)

    def column(self, role: str) -> Column | None:
        return self.single[role].column if role in self.single else None


def guess_roles(columns: list[Column]) -> Roles:
    roles = Roles()
    free = [column for column in columns if len(column.levels)]
    for role, reason, fits, preferred in _SINGLE_ROLES:
        if role in ("tenure", "enbp") and "premium" not in roles.single:
            continue
        candidates = [column for column in free if fits(column)]
        if len(candidates) > 1:  # a lone one is the price or the claims of a product with one peril
            candidates = [column for column in candidates if not column.named(PERIL)]
        if candidates:
            best = next((column for column in candidates if column.named(preferred)), candidates[0])
            best = whole_price(candidates) if role == "premium" else best
            roles.single[role] = Guess(best, reason)
            free.remove(best)
    roles.left_out += [
        Guess(column, "holds no usable values") for column in columns if not len(column.levels)
    ]
    _stack(roles, free)
    stacked = [guess.column for guess in (*roles.perils, *roles.steps)]
    for column in free:
        if column not in stacked:
            _place(column, roles)
    return roles


def _stack(roles: Roles, free: list[Column]) -> None:
    """The perils under the price to audit, and the steps from it to the premium."""
    cost, premium = roles.column("expected_cost"), roles.column("premium")
    if total := cost or premium:
        roles.perils = [Guess(part, f"these sum to {total.words}") for part in parts_of(total, free)]
    if not (cost or roles.perils):
        perils = [
            column
            for column in free
            if is_peril(column) and (column.named(rf"{MODELLED}|costs?") or not premium)
        ]
        perils = [column for column in perils if column.quantile(0.7) > 0]  # the rest are claims
        roles.perils = [Guess(column, "named like one peril's price") for column in perils if len(perils) > 1]
        cost = summed([guess.column for guess in roles.perils]) if roles.perils else None
    if cost and premium:
        steps = steps_between(cost, premium, [c for c in free if c not in dict(roles.perils)])
        roles.steps = [
            Guess(step, "a price between the cost and the premium; check the order") for step in steps
        ]


def _is_experience(column: Column) -> bool:
    return column.mostly_zero and not column.named(f"{HISTORY}|{MODELLED}|{AVERAGE}|id|ref")


_SINGLE_ROLES: tuple[tuple[str, str, Callable[[Column], bool], str], ...] = (
    # role, reason, test, and the words that settle a tie
    (
        "id",
        "named like a policy id, with many distinct values",
        lambda c: c.named(f"{POLICY_ID}|^policy$") and c.distinct_share > 0.05 and len(c.levels) > 12,
        r"\w*pol\w*",
    ),
    (
        "exposure",
        "named like time on risk",
        lambda c: c.named(EXPOSURE) and c.within(0, 1100) and c.quantile(0.5) > 0,
        "earned",
    ),
    (
        "claim_count",
        "named like a claim count; small whole numbers, often zero",
        lambda c: c.named(CLAIM) and c.named(COUNT) and _is_experience(c) and c.whole and c.within(0, 20),
        "total",
    ),
    (
        "claim_amount",
        "named like a claim amount, and often zero",
        lambda c: c.named(f"{CLAIM}|^(amount|paid)$") and _is_experience(c) and c.quantile(1) > 50,
        "total|incurred",
    ),
    ("expected_cost", "named like a modelled cost, and positive", is_cost, rf"tot|total|{MODELLED}"),
    (
        "premium",
        "named like a price charged, and positive",
        lambda c: is_annual_price(c) and not is_cost(c),
        "premium",
    ),
    ("enbp", "named like a new business price", lambda c: c.named(ENBP) and c.quantile(0.5) > 0, "enbp"),
    (
        "tenure",
        "named like years with the firm",
        lambda c: c.named(TENURE) and not c.named(f"months?|days?|{LICENCE}") and c.within(0, 60),
        "tenure",
    ),
    (
        "holdout",
        "named like a test flag, with yes or no values",
        lambda c: (
            c.named(r"hold ?out|test") and len(c.levels) == 2 and c.looks_like("0|1|true|false|y|n|yes|no")
        ),
        "holdout",
    ),
    (
        "date",
        "holds dates, and is named like the start of cover",
        lambda c: (
            c.named(r"start|incep\w*|effective|renewal|written|from|^date$|policy date") and c.plainly_dated
        ),
        r"start|incep\w*|effective",
    ),
    ("postcode", "holds full UK postcodes", lambda c: c.looks_like(UK_POSTCODE), "risk"),
    (
        "area",
        "holds small area codes",
        lambda c: c.looks_like(r"[ew]0[12]\d{6}") or c.named(r"[lm]soa\w*"),
        r"lsoa\w*",
    ),
)


def _place(column: Column, roles: Roles) -> None:
    if len(column.levels) == 1 and not column.labels.has_nulls():
        roles.left_out.append(Guess(column, "the same on every row"))
    elif is_peril(column):
        roles.left_out.append(Guess(column, "one peril's price; with all the perils, list it under a sum"))
    elif is_cost(column):
        roles.other_costs.append(Guess(column, "named like another model's cost"))
    elif _is_minority_share(column) and column.within(0, 1):
        roles.shares.append(("race", Guess(column, "named like an area's ethnic share; from 0 to 1")))
    elif column.named(r"depriv\w*|imd") and column.within(0, 1) and len(column.levels) > 2:
        roles.shares.append((None, Guess(column, "named like a deprivation percentile; from 0 to 1")))
    elif _is_age(column) and "age" not in dict(roles.protected):
        roles.protected.append(("age", Guess(column, "named like a person's age")))
        roles.factors.append(Guess(column, "age is usually rated; remove it if it is not"))
    elif found := _characteristic(column):
        roles.protected.append(found)
    elif reason := _why_not_a_factor(column, roles):
        roles.left_out.append(Guess(column, reason))
    else:
        kind = "levels" if column.numbers is None or is_numeric_label(column) else "numeric values"
        roles.factors.append(Guess(column, f"{len(column.levels):,} {kind}"))
        if column.named(PAYMENT) and 1 < len(column.levels) <= 4:
            roles.markers.append(Guess(column, "named like a payment method"))


def _is_minority_share(column: Column) -> bool:
    group = column.named(r"minority|ethnic\w*|bame|bme|non ?white|asian|black")
    return (
        group and column.numbers is not None and (not column.whole or column.named(r"share|pct|percent\w*|%"))
    )


def _is_age(column: Column) -> bool:
    if not column.named(rf"age|age(ph|band|group|cat)|({PERSON})age") or column.named(
        f"{PROPERTY}|{LICENCE}"
    ):
        return False
    if column.within(14, 110):
        return True
    # Ready-made bands, as text or as numbered classes.
    of_person = column.named(rf"({PERSON})(age)?|^age( ?(band|group|cat\w*|range))?$")
    return of_person and len(column.levels) <= 20


def _characteristic(column: Column) -> tuple[str, Guess] | None:
    if len(column.levels) > limits.GROUPS:
        return None
    for characteristic, pattern in CHARACTERISTICS.items():
        if column.named(pattern):
            return characteristic, Guess(
                column, f"named like {characteristic}, with {len(column.levels)} groups"
            )
    if column.looks_like("m|f|male|female|man|woman|men|women") and len(column.levels) > 1:
        return "sex", Guess(column, "its values read as male and female")
    return None


def _why_not_a_factor(column: Column, roles: Roles) -> str | None:
    nearly_unique = column.distinct_share > 0.5 and len(column.levels) > 20
    serial = column.whole and column.distinct_share == 1 and nearly_unique and not column.named(QUANTITY)
    history = column.named(f"{HISTORY}|no claims") and not column.named(LAPSE)
    scored = column.named(r"expected|pred\w*|fitted|modelled") and not column.named(QUANTITY)
    if _is_minority_share(column):
        return "looks like a share in per cent; divide it by 100 and list it under protected"
    if column.named("|".join(CHARACTERISTICS.values())):
        return "looks protected, but has too many groups to compare"
    if column.dated or column.named(r"date|dob|birth|timestamp"):
        return (
            "a date; turn a date of birth into an age to audit it" if column.named("dob|birth") else "a date"
        )
    if column.named(OUTCOME) and not history and not scored:
        return "an outcome, not known when the price is set"
    staged = is_money(column) and column.named(STEP)
    if is_price(column) or staged or (column.numbers is not None and (scored or column.named(PRICE_PART))):
        return "a price, a part of one or a model's output"
    if column.named(f"{POLICY_ID}|{ANY_ID}") and (nearly_unique or len(column.levels) > 100):
        return "an id"
    if column.named(PERSONAL):
        return "a personal detail"
    if column.named(SPLIT):
        return "marks a sample of the rows"
    if column.named(EXPOSURE):
        return "another measure of exposure"
    if column.named(TENURE) and not column.named(LICENCE):
        return "belongs to the renewal section, which needs a premium and tenure in years"
    if serial or (nearly_unique and column.numbers is None) or column.looks_like(UK_POSTCODE):
        return "names a row or an address, like an id"
    if _follows_claims(column, roles):
        return "changes only where there is a claim, so an outcome"
    if _follows_price(column, roles):
        return "moves with the price, in pence or at its size, so a price"
    return None


def _follows_claims(column: Column, roles: Roles) -> bool:
    claims = roles.column("claim_count") or roles.column("claim_amount")
    if claims is None or not claims.nonzero.any():
        return False
    labels = column.labels.fill_null("")
    quiet, claiming = labels.filter(~claims.nonzero), labels.filter(claims.nonzero)
    usual = quiet.mode().min()
    return (quiet == usual).sum() > 0.995 * len(quiet) and (claiming == usual).sum() < 0.9 * len(claiming)


def _follows_price(column: Column, roles: Roles) -> bool:
    prices = [price for price in map(roles.column, ("expected_cost", "premium")) if price]
    size = column.quantile(0.5)
    return not column.named(QUANTITY) and any(
        (0.5 < size / price.quantile(0.5) < 2 or (is_money(column) and size > 5)) and follows(column, price)
        for price in prices
    )


def is_numeric_label(column: Column) -> bool:
    """Whether the numbers are names, whose order means nothing."""
    return (
        column.whole
        and (column.named(LABEL) or bool(column.levels.str.contains(r"^0\d").any()))
        and not (column.named(f"{QUANTITY}|floor|size"))
    )


def exposure_unit(exposure: Column) -> tuple[str, str]:
    for unit in ("days", "months", "years"):
        if exposure.named(f"{unit}?"):
            return unit, "the name says so"
    longest = exposure.quantile(0.99)
    return likely_unit(exposure.quantile(0.5), longest), f"values run up to about {longest:.3g}"


def age_bands(age: Column) -> list[int] | None:
    """The usual edges, less any that would leave a band all but empty. None if already banded."""
    if not age.within(14, 110):
        return None
    inside = [edge for edge in AGE_BANDS if age.quantile(0.005) < edge <= age.quantile(0.995)]
    return inside or [int(age.quantile(0.5)) + 1]


def new_business_tenure(tenure: Column, columns: list[Column]) -> tuple[int | None, str]:
    """A row with a previous premium was up for renewal, whatever its tenure."""
    assert tenure.numbers is not None
    first = (tenure.numbers < 1).fill_null(False)
    if not first.any():
        return None, "no row has tenure 0, so renewals only; write 1 if new business counts as year 1"
    for column in columns:
        previous = is_price(column) and column.named(r"last|prev\w*|prior|expiring")
        if previous and column.nonzero.filter(first).sum() > 0.5 * int(first.sum()):
            return None, f"rows at tenure 0 have a previous premium ({column.words}), so renewals only"
    if any(column.named(LAPSE) for column in columns):
        return (
            0,
            "UNSURE, as a lapse flag suggests renewal offers; write null if tenure 0 is not new business",
        )
    return 0, "tenure starts at 0; write null if the book holds renewals only"


def share_cluster(share: Column, roles: Roles) -> Column | None:
    """The area that a share describes: the coarsest area column within which it does not vary."""
    areas = [guess.column for guess in roles.factors if guess.column.named(LABEL)]
    areas += filter(None, [roles.column("area"), roles.column("postcode")])
    for area in sorted(areas, key=lambda column: len(column.levels)):
        pairs = area.labels.to_frame("area").with_columns(share=share.labels).drop_nulls().unique()
        if not pairs["area"].is_duplicated().any():
            return area
    return roles.column("area")
