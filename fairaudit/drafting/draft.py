"""Writes the commented draft spec of `fairaudit init`."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from fairaudit import limits
from fairaudit.drafting.geography import SHARES, recognise
from fairaudit.drafting.guess import (
    Guess,
    Roles,
    age_bands,
    exposure_unit,
    guess_roles,
    is_numeric_label,
    new_business_tenure,
    share_cluster,
)
from fairaudit.drafting.prices import peril_name
from fairaudit.drafting.profile import Column, profile
from fairaudit.errors import InputError, Problem
from fairaudit.spec.paths import relative
from fairaudit.spec.published import PUBLISHED
from fairaudit.spec.schema import PortfolioSpec

PORTFOLIO_ROLES = {  # and what follows where the book has no such column
    "id": "without one, each row is a policy",
    "exposure": "without one, each row is one year",
    "claim_count": "no claim count found",
    "claim_amount": "no claim amount found",
    "premium": "the annual premium charged",
    "expected_cost": "annual; by default the first cost model",
    "holdout": "marks rows that the models were not trained on",
    "date": "when each row's cover starts; gives results by year",
}
# The pack prints this, so it must not read as the firm's own statement.
DRAFT_PERMISSION = (
    "DRAFT, not confirmed by the firm. Age is assumed to be rated; no evidence for that is recorded yet."
)
YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def draft_spec(portfolio_path: Path, spec_path: Path, downloads: Path | None = None) -> str:
    """A spec for the book, as YAML to be saved at `spec_path`, with every guess and its reason marked."""
    columns = profile(portfolio_path)
    roles = guess_roles(columns)
    sections = (
        [
            "# A draft from the book's column names and values. Check each guess, and fill in each TODO.",
            f"title: {_quoted(f'Pricing fairness audit of {portfolio_path.stem}')}",
            "# firm: Your firm's name",
            "currency: GBP  # guess: the book does not say",
        ],
        _portfolio(roles, relative(portfolio_path.resolve(), spec_path.resolve().parent)),
        _protected(roles),
        _models(roles),
        _renewal(roles, columns),
        _areas(roles, downloads, spec_path.resolve().parent) if downloads else _geography(roles),
        _left_out(roles),
    )
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections))) + "\n"


def _quoted(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) and text.lower() not in YAML_WORDS:
        return text
    # A JSON string is a YAML string.
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _guessed(template: str, guess: Guess) -> str:
    """The template with the column's name in place of COLUMN, and the reason after it."""
    return f"{template.replace('COLUMN', _quoted(guess.column.name))}  # guess: {guess.reason}"


def _portfolio(roles: Roles, path: str) -> Iterator[str]:
    yield "portfolio:"
    yield f"  path: {_quoted(path)}"
    for role, otherwise in PORTFOLIO_ROLES.items():
        if role not in roles.single:
            yield f"  # {role}:  # {otherwise}"
            continue
        # A total in pence differs from the sum of its parts by a penny, and would pass for a second price.
        off = "# " if role == "expected_cost" and roles.perils else ""
        yield _guessed(f"  {off}{role}: COLUMN", roles.single[role])
        if role == "exposure":
            yield from _exposure(roles.single[role].column)
        if role == "premium":
            yield "  # premium_tax: 0.12  # if the premium includes tax"
            yield from ["  price_steps:"] * bool(roles.steps)
            yield from (_guessed("    - COLUMN", step) for step in roles.steps)
    if "id" in roles.single and "claim_amount" not in roles.single:
        yield "  # claims: {path: claims.csv, amount: amount, date: accident_date, peril: peril}  # by id"
    factors = roles.factors[: limits.FACTORS]
    yield "  factors:" if factors else "  factors: []  # TODO: name the rating factors; none could be guessed"
    for guess in factors:
        yield _guessed("    - COLUMN", guess)
    if labels := [guess.column for guess in factors if is_numeric_label(guess.column)]:
        yield "  categorical:"
        for column in labels:
            yield _guessed("    - COLUMN", Guess(column, "its numbers are labels, with no order"))


def _exposure(exposure: Column) -> Iterator[str]:
    unit, reason = exposure_unit(exposure)
    yield f"  exposure_unit: {unit}  # guess: {reason}"
    if unit == "years" and exposure.quantile(0.99) > PortfolioSpec.model_fields["max_exposure"].default:
        yield f"  max_exposure: {math.ceil(exposure.quantile(0.999))}  # guess: rows run for several years"


def _protected(roles: Roles) -> Iterator[str]:
    if not roles.protected and not roles.shares:
        yield "protected: {}  # TODO: name a protected column, such as {gender: {characteristic: sex}}"
        return
    yield "protected:"
    for characteristic, guess in roles.protected:
        yield _guessed("  COLUMN:", guess)
        yield f"    characteristic: {characteristic}"
        if characteristic == "age":
            if bands := age_bands(guess.column):
                yield f"    bands: {bands}  # guess: common bands; use the firm's own"
            yield "    # TODO: replace this draft with the firm's evidence for rating on age. With this key,"
            yield "    # age is judged only beyond expected cost and claims. Delete it to judge its raw gap."
            yield f"    permitted: {DRAFT_PERMISSION}"
    for guess in roles.markers:
        yield _guessed("  COLUMN:", guess)
        yield "    marker: true  # judged at equal expected cost, and never corrected for"
    for share_of, guess in roles.shares:
        yield _guessed("  COLUMN:", guess)
        yield (
            f"    characteristic: {share_of}"
            if share_of
            else "    marker: true  # measured, never corrected for"
        )
        yield "    kind: share"
        if area := share_cluster(guess.column, roles):
            yield _guessed("    cluster: COLUMN", Guess(area, "the area that the share describes"))
        else:
            yield "    # cluster:  # TODO: name the share's area, or intervals will be too narrow"


def _models(roles: Roles) -> Iterator[str]:
    claims = roles.single.keys() & {"claim_count", "claim_amount"}
    if roles.perils:
        names = [_model_name(guess.column, number) for number, guess in enumerate(roles.perils, start=1)]
        yield "models:  # the first is the one audited. Spell each peril as the claims file does"
        yield f"  current: {{sum: [{', '.join(names)}]}}"
        for name, guess in zip(names, roles.perils, strict=True):
            yield _guessed(f"  {name}: {{column: COLUMN, peril: {_quoted(peril_name(guess.column))}}}", guess)
        yield from _other_costs(roles)
    elif "premium" in roles.single and not ((claims or roles.steps) and "expected_cost" in roles.single):
        yield "# With no models, the premium is the price audited."
        yield "# models:"
        yield "#   current: {column: your_price}"
        for guess in roles.other_costs:
            yield _guessed("#   COLUMN: {column: COLUMN}", guess)
    elif "expected_cost" in roles.single:
        yield "models:  # the first is the one audited"
        yield _guessed("  current: {column: COLUMN}", roles.single["expected_cost"])
        yield from _other_costs(roles)
    elif claims:
        yield "models:  # no price was found, so one is fitted to the claims; list the firm's own first"
        predicts = "" if "claim_amount" in claims else ", predicts: frequency"
        yield f"  reference: {{fit: gbm{predicts}}}"
    else:
        yield "models: {}  # TODO: name the price to audit, such as {current: {column: price}}"


def _other_costs(roles: Roles) -> Iterator[str]:
    for number, guess in enumerate(roles.other_costs, start=2 + len(roles.perils)):
        yield _guessed(f"  {_model_name(guess.column, number)}: {{column: COLUMN}}", guess)


def _model_name(column: Column, number: int) -> str:
    name = column.words.replace(" ", "_")
    return _quoted(name) if name.isidentifier() else f"model_{number}"


def _renewal(roles: Roles, columns: list[Column]) -> Iterator[str]:
    if (tenure := roles.column("tenure")) is None:
        return
    yield "renewal:"
    yield _guessed("  tenure: COLUMN", roles.single["tenure"])
    first, reason = new_business_tenure(tenure, columns)
    yield f"  new_business_tenure: {json.dumps(first)}  # guess: {reason}"
    if "enbp" in roles.single:
        yield _guessed("  enbp: COLUMN", roles.single["enbp"])
    few = [column for column, _ in roles.factors if len(column.levels) <= limits.GROUPS]
    by = [_quoted(column.name) for column in few if column.named("channel|product")]
    if by:
        yield f"  by: [{', '.join(by)}]  # guess: named like a channel or product"


def _areas(roles: Roles, downloads: Path, folder: Path) -> Iterator[str]:
    """A file that is needed and absent is named all the same, so that `check` says where it is published."""
    found = recognise(downloads)

    def files(key: str, expected: str = "") -> str:
        paths = found.files.get(key, [downloads / expected])
        names = ", ".join(_quoted(relative(path.resolve(), folder)) for path in paths)
        return f"[{names}]" if len(paths) > 1 else names

    def line(key: str, expected: str) -> str:
        return f"  {key}: {files(key, expected)}" + (
            "" if key in found.files else f"  # TODO: {PUBLISHED[key]}"
        )

    if not {"postcode", "area"} & roles.single.keys():
        cause = "No column of the book holds full postcodes or LSOA codes."
        raise InputError(Problem("--geography", cause, "Add one to the extract, or leave this option out."))
    yield "geography:"
    if "postcode" in roles.single:
        yield _guessed("  postcode: COLUMN", roles.single["postcode"])
        yield line("lookup", "ons_postcode_lookup.csv")
    else:
        yield _guessed("  lsoa: COLUMN", roles.single["area"])
    shares = [name for name in SHARES if name in found.files]
    if "census" in found.files or not shares:
        yield line("census", "census2021-ts021-lsoa.csv")
    if found.old_codes or "bridge" in found.files:
        yield line("bridge", "lsoa_2011_to_2021.csv")
    if "deprivation" in found.files:
        yield line("deprivation", "")
    yield from ["  shares:"] * bool(shares)
    for name in shares:
        yield f"    {name}:\n      table: {files(name)}\n      characteristic: {SHARES[name][0]}"
        yield f"      groups: [{', '.join(map(_quoted, found.groups[name]))}]"
    yield "  # controls: [driver_age]  # held equal too; area disability goes with age and deprivation"


def _geography(roles: Roles) -> Iterator[str]:
    area = roles.column("area")
    if any(share_of for share_of, _ in roles.shares) or not (area or "postcode" in roles.single):
        return
    yield "# To audit areas, download the files named in docs/geography.md and add --geography FOLDER."
    yield "# geography:"
    if "postcode" in roles.single:
        yield _guessed("#   postcode: COLUMN", roles.single["postcode"])
        yield "#   lookup: ons_postcode_lookup.csv"
    else:
        yield _guessed("#   lsoa: COLUMN", roles.single["area"])
    yield "#   census: census2021-ts021-lsoa.csv"


def _left_out(roles: Roles) -> Iterator[str]:
    unused = [
        *roles.left_out,
        *(Guess(c, "past the limit on factors") for c, _ in roles.factors[limits.FACTORS :]),
    ]
    unused += [
        Guess(c, "an area too fine to be a factor") for c in map(roles.column, ("postcode", "area")) if c
    ]
    if (enbp := roles.column("enbp")) and "tenure" not in roles.single:
        unused.append(Guess(enbp, "a new business price, whose test needs a tenure column"))
    if unused:
        yield "# Left out of the factors:"
        for column, reason in unused:
            yield f"#   {_quoted(column.name)}: {reason}"
