"""The distribution of the noise e in Y = h e."""

import numpy as np
from pytest import approx

from fairaudit.experience.losses import Losses
from fairaudit.fitting.loss_distribution import noise


def test_it_has_the_books_chance_of_a_claim_and_the_tail_of_its_severity():
    rng, rows = np.random.default_rng(0), 400_000
    rate = rng.uniform(100, 300, rows)
    actual = rate * (rng.random(rows) < 0.1) * rng.exponential(10, rows)
    values, probabilities = noise(Losses(actual, actual, np.ones(rows), None), rate)
    assert (values[0], probabilities.sum(), values @ probabilities) == approx((0, 1, 1))
    assert probabilities[0] == approx(0.9, abs=0.002)
    # The exponential has no memory: beyond a quantile, its mean is that quantile plus its own mean.
    assert values[-1] == approx(10 * (1 - np.log(probabilities[-1] / (1 - probabilities[0]))), rel=0.03)
