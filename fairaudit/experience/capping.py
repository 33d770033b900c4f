"""From the book's claims to those that the tests use: the cap, the large-loss load and the periods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairaudit.experience.losses import ERROR_ROWS, Losses
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.spec.schema import Predicts
from fairaudit.stats.arrays import Codes, Floats, chunks, divide, totals
from fairaudit.stats.claims import CAP_QUANTILE, claim_scales
from fairaudit.stats.large_losses import group_load, large_loss_load


def losses_for(portfolio: Portfolio, predicts: Predicts, price: Floats | None = None) -> Losses | None:
    """None where the book has no claims of the kind that the price predicts.

    With no `price`, the losses are those to fit one to, and owe nothing to the attributes.
    """
    count, amount, volume = portfolio.claim_count, portfolio.claim_amount, portfolio.exposure
    attributes = [] if price is None else list(portfolio.attributes.values())
    if predicts == "severity":
        if count is None or amount is None:
            return None
        amount, volume = np.where(count > 0, amount, 0), np.maximum(count, 0)
    claims = count if predicts == "frequency" else amount
    if claims is None or not claims.sum() > 0:
        return None
    losses = Losses(claims, claims, volume, None)
    if predicts != "frequency":
        losses = _capped(portfolio, losses, np.ones(portfolio.rows) if price is None else price, attributes)
    if price is None or portfolio.period is None or not np.ptp(portfolio.period.codes):
        return losses
    return replace(losses, period=portfolio.period.codes).levelled(price, attributes)


def _capped(portfolio: Portfolio, losses: Losses, price: Floats, attributes: Sequence[Attribute]) -> Losses:
    """One cap for all would take more from a group with larger claims, and so make a right price look wrong.

    So the cap follows each group's typical claim, and the load allows for what it still takes unevenly.
    """
    amount, policy = losses.actual, portfolio.policy
    whole = amount if policy is None else totals(policy, amount)
    claimed = np.flatnonzero(whole > 0)
    rows = claimed if policy is None else np.searchsorted(policy, claimed)
    size = _sizes(attributes, rows, whole[claimed], price * losses.volume)
    claims = whole[claimed] / (1 if size is None else size[rows])
    cap = float(f"{np.quantile(claims, CAP_QUANTILE):.2g}")  # rounded, so that it is no one policy's amount
    whole = whole if policy is None else whole[policy]
    kept = np.minimum(divide(cap if size is None else cap * size, abs(whole), 1), 1)
    losses = replace(losses, limited=amount * kept, cap=cap, size=size)

    columns = [f.codes for f in portfolio.factors.values()] + [a.codes for a in attributes]
    shapes = [(f.coding.size, f.coding.ordered) for f in portfolio.factors.values()]
    shapes += [(a.size, False) for a in attributes]
    least = price.mean() / 1000  # one peril's price may be nil

    def at(part: Codes | slice) -> tuple[Floats, list[Codes]]:
        return np.log(np.maximum(price[part], least)), [codes[part] for codes in columns]

    fit = large_loss_load(claims, cap, *at(rows), shapes)
    if fit is None:
        return losses
    load = np.concatenate([fit.factor(*at(part)) for part in chunks(portfolio.rows)])
    own = {a.name: group_load(claims, cap, load[rows], a.codes[rows], a.size) for a in attributes}
    load *= losses.limited.sum() / (losses.limited @ load)
    return replace(losses, load=load, load_errors=fit.errors(*at(slice(ERROR_ROWS))), group_loads=own)


def _sizes(attributes: Sequence[Attribute], rows: Codes, claims: Floats, expected: Floats) -> Floats | None:
    """The product of each row's groups' scales, from the `claims` at `rows`; None where no group has one."""
    size = None
    for attribute in attributes:
        due = totals(attribute.codes, expected if size is None else expected / size, attribute.size)
        scales = claim_scales(claims, attribute.codes[rows], due)
        if (scales != 1).any():
            claims = claims / scales.take(attribute.codes[rows])
            size = scales.take(attribute.codes) * (1 if size is None else size)
    return size
