"""Guards on a model's scores. A model that is read wrongly raises nothing by itself."""

import numpy as np

from fairaudit.errors import InputError, Problem
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.schema import Predicts, Spec
from fairaudit.stats.arrays import Floats

CHECK_TOLERANCE = 1e-4  # room for single precision, in the firm's scoring or its warehouse
MOST_ROUNDING = 0.01  # beyond this share of the score, a rounded column would prove nothing
WRONG_SCALE = 50  # add-on covers can run at loss ratios of a few percent, so be generous
SMALLEST_PERIL = 1 / 2000  # of the book's cost: 15p in £300. A frequency given as a cost is smaller still
SAME_SCALE = 3
FEWEST_CLAIMS = 10
# Of log price on log exposure. Riskier customers cancel sooner, so a rate's slope is near nil, or under it.
PRO_RATA_SLOPE = (0.7, 1.3)
FEWEST_EXPOSURES, SAMPLE_ROWS = 10, 100_000


def check_positive(
    price: Floats, portfolio: Portfolio, place: str, subject: str = "The model", *, nil: bool = False
) -> None:
    """`nil` allows zero, as for a peril that some policies do not cover."""
    bad = np.flatnonzero(~(np.isfinite(price) & (price >= 0 if nil else price > 0)))
    if len(bad):
        first = bad[np.argmin(portfolio.source_row[bad])]
        cause = (
            f"{subject} gives no positive price for {len(bad):,} of {len(price):,} rows, "
            f"such as {price[first]:g} on data row {int(portfolio.source_row[first]) + 1:,}."
        )
        rates = "0 where a policy lacks the cover" if nil else "annual rates above zero"
        remedy = f"Give {rates}, or leave those rows out with `portfolio.filter`."
        raise InputError(Problem(place, cause, remedy))


def check_annual(price: Floats, portfolio: Portfolio, place: str, subject: str = "The model's price") -> None:
    """Catch an amount for the row's exposure, which makes a group that cancels sooner look cheaper."""
    priced = np.flatnonzero(price[:SAMPLE_ROWS] > 0)
    years, amount = np.log(portfolio.exposure[priced]), np.log(price[priced])
    if len(np.unique(years.round(2))) < FEWEST_EXPOSURES:
        return
    (slope, _), covariance = np.polyfit(years, amount, 1, cov=True)
    doubt = 2 * np.sqrt(covariance[0, 0])
    if PRO_RATA_SLOPE[0] < slope - doubt and slope + doubt < PRO_RATA_SLOPE[1]:
        cause = f"{subject} is in proportion to the exposure, so it is an amount for the row's cover."
        remedy = "Give an annual rate: divide it by the exposure in years."
        raise InputError(Problem(place, cause, remedy))


def check_street_prices(spec: Spec, portfolio: Portfolio) -> None:
    """The premium and its steps are annual prices, and not amounts or the multipliers that make them."""
    book = spec.portfolio
    if not book.premium:
        return
    paid = portfolio.column(book.premium)
    check_annual(paid, portfolio, spec.where("portfolio", "premium"), f"'{book.premium}'")
    for n, step in enumerate(book.price_steps):
        place, price = spec.where("portfolio", "price_steps", n), portfolio.column(step)
        check_annual(price, portfolio, place, f"'{step}'")
        if not 1 / WRONG_SCALE < price.mean() / paid.mean() < WRONG_SCALE:
            cause = f"'{step}' averages {price.mean():.4g}, and the premium {paid.mean():.4g}."
            raise InputError(Problem(place, cause, "Give the price after the step, in the premium's units."))


def _rounding(scores: Floats) -> float:
    """Half a unit in the last place that the firm's scores were rounded to."""
    for decimals in range(9):
        if np.allclose(scores, scores.round(decimals), rtol=1.2e-7, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.0


def check_against(price: Floats, column: str, portfolio: Portfolio, place: str) -> float:
    """The largest relative difference from the firm's own scores, which must be within rounding."""
    theirs = portfolio.column(column)
    rows = np.flatnonzero(np.isfinite(theirs))
    if not len(rows):
        raise InputError(Problem(place, f"Column '{column}' holds no scores.", "Fill it, or drop the key."))
    ours, theirs = price[rows], theirs[rows]
    scale = np.where(ours > 0, ours, 1.0)  # a peril may be nil
    error = np.abs(theirs - ours) / scale
    differs = error > CHECK_TOLERANCE + np.minimum(_rounding(theirs[:100_000]) / scale, MOST_ROUNDING)
    if not differs.any():
        return float(error.max())
    worst = np.argmax(error * differs)
    cause = (
        f"The model's scores differ from column '{column}' on {differs.sum():,} of {len(rows):,} rows; "
        f"data row {int(portfolio.source_row[rows[worst]]) + 1:,} scores {ours[worst]:.6g} "
        f"against {theirs[worst]:.6g}."
    )
    ratio = theirs / scale
    if np.allclose(ratio, portfolio.exposure[rows], rtol=MOST_ROUNDING):
        remedy = "The column is the score times exposure: give annual rates."
    elif np.allclose(ratio, np.median(ratio), rtol=MOST_ROUNDING / 10):
        remedy = f"The column is {np.median(ratio):.4g} times the score: look for a loading or an offset."
    else:
        remedy = "Check that the file is the version that was scored, and that the inputs are prepared alike."
    raise InputError(Problem(place, cause, remedy))


def _capped_total(claims: Floats) -> float:
    """No claim counts for more than a book of middling ones, so that one huge loss cannot set the scale."""
    paid = claims[claims > 0]
    return float(np.minimum(claims, np.median(paid) * len(paid)).sum())


def _experience(portfolio: Portfolio) -> dict[Predicts, float]:
    """What the book's own claims say that each kind of model should average."""
    totals: dict[Predicts, Floats | None] = {
        "cost": portfolio.claim_amount,
        "frequency": portfolio.claim_count,
    }
    means = {
        kind: _capped_total(claims) / float(portfolio.exposure.sum())
        for kind, claims in totals.items()
        if claims is not None and np.count_nonzero(claims) >= FEWEST_CLAIMS and claims.sum() > 0
    }
    if len(means) == len(totals):
        means["severity"] = means["cost"] / means["frequency"]
    return means


def _wrong_for_a_peril(predicts: Predicts, ratio: float) -> bool:
    """A peril may be as rare as it likes, and its claims as large."""
    too_high, too_low = ratio > WRONG_SCALE, ratio < SMALLEST_PERIL
    return {"cost": too_high or too_low, "frequency": too_high, "severity": too_low}[predicts]


def check_scale(
    price: Floats, predicts: Predicts, portfolio: Portfolio, place: str, *, peril: bool = False
) -> None:
    """Catch a frequency given as a cost, and the like."""
    mean = float(np.average(price, weights=portfolio.exposure))
    if not mean:
        return  # a peril that no audited policy has
    experience = _experience(portfolio)
    apart = {kind: max(mean / actual, actual / mean) for kind, actual in experience.items()}
    alike = [kind for kind in apart if apart[kind] < SAME_SCALE]
    if predicts in apart and peril:
        wrong = _wrong_for_a_peril(predicts, mean / experience[predicts])
    elif predicts in apart:
        wrong = apart[predicts] > WRONG_SCALE
    else:
        # A cost and a severity can be alike, but neither is ever like a frequency.
        wrong = bool(alike) and "frequency" in (predicts, *alike)
    if wrong:
        shown = alike[0] if alike else predicts
        cause = (
            f"The model is given as a {predicts}, but it averages {mean:.4g} "
            f"and the book's claim {shown} is {experience[shown]:.4g}."
        )
        other = "Check `predicts`, and that the model gives annual rates in the book's units, not their logs."
        raise InputError(Problem(place, cause, f"Set `predicts: {shown}`." if alike else other))
