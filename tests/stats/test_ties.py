"""Figures that rest on ranks, with the prices' last bits disturbed."""

import numpy as np
import pytest

from fairaudit.stats.partition import partition
from fairaudit.stats.ranks import band, band_edges, gini, mid_ranks, quantiles
from fairaudit.stats.regression import spline
from fairaudit.stats.transport import barycentre_prices

ROWS = 4000
RNG = np.random.default_rng(0)
TIED, CLAIMS, GROUP = RNG.integers(20, 28, ROWS) * 10.1, RNG.poisson(0.3, ROWS) * 1.0, np.arange(ROWS) % 2
FIGURES = {
    "gini": lambda price, weight: gini(price, weight, CLAIMS),
    "ranks": mid_ranks,
    "bands": lambda price, weight: band(price, band_edges(price, weight, 10)),
    "quantiles": lambda price, weight: quantiles(price + np.arange(ROWS), weight, np.arange(1, 10) / 10),
    "spline": lambda price, weight: spline(price, weight).position,
    "transport": lambda price, weight: barycentre_prices(price + 5 * GROUP, weight, GROUP),
    "cells": lambda price, weight: partition(np.array([price / 300, 1 - price / 300]), weight, 3)[1],
}


@pytest.mark.parametrize("name", FIGURES)
def test_last_bits_break_no_tie(name):
    exact = FIGURES[name](TIED, np.ones(ROWS))
    for seed in range(5):
        one, other = 1 + np.finfo(float).eps * np.random.default_rng(seed).integers(-2, 3, (2, ROWS))
        np.testing.assert_allclose(FIGURES[name](TIED * one, other), exact, rtol=1e-10, atol=1e-12)


def test_a_penny_is_not_a_tie():
    assert gini(np.array([99_999.98, 99_999.99]), np.ones(2), np.array([0.0, 1])) == 0.5
