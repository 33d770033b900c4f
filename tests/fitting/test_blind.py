"""What the corrections start from where a price uses an attribute, against the price before its loading."""

import numpy as np
import pytest

import fairaudit
from benchmarks.validation.loadings import areas, motor
from fairaudit.errors import InputError
from fairaudit.export.apply import apply_export

ROWS = 8_000


def error(book, truth):
    """Of `without_attribute`, for each policy in the frame's order. The truth is put at the same total."""
    done = book.run("correction")
    order, price = done.portfolio.source_row, done.columns["without_attribute"]
    exposure = done.portfolio.exposure
    assert exposure @ price == pytest.approx(exposure @ book.frame["price"].to_numpy()[order])
    logs = np.empty(len(order))
    logs[order] = np.log(price / truth[order] * (exposure @ truth[order]) / (exposure @ price))
    return logs


@pytest.mark.parametrize("noise", [0, 0.15])
def test_only_the_loading_is_taken_out(noise):
    rng = np.random.default_rng(0)
    risks = motor(rng, ROWS)
    blind = risks.tariff * rng.lognormal(0, noise, ROWS)
    off = error(risks.priced(blind * 1.1**risks.male), blind)
    assert abs(off).mean() < 0.006
    # A refit of the loaded price would leave a quarter of the 10% on men, through their trades and vehicles.
    assert abs(off[risks.male].mean() - off[~risks.male].mean()) < 0.008


def test_a_loading_in_one_segment_is_evened_out_within_it():
    rng = np.random.default_rng(1)
    risks = motor(rng, ROWS)
    blind, young = risks.tariff * rng.lognormal(0, 0.05, ROWS), risks["age"] < 35
    off = error(risks.priced(blind * 1.2 ** (risks.male & young)), blind * 1.2 ** (0.5 * young))
    assert abs(off).mean() < 0.005


def test_a_share_comes_out_within_its_fifths_too():
    rng = np.random.default_rng(2)
    risks, _ = areas(rng, ROWS)
    blind = risks.tariff * rng.lognormal(0, 0.03, ROWS)
    assert abs(error(risks.priced(blind * np.exp(0.5 * risks["share"])), blind)).mean() < 0.004


def test_a_loading_on_the_attribute_in_the_premium_is_not_offset_on_its_proxies():
    risks = motor(np.random.default_rng(3), ROWS)
    done = risks.priced(premium=1.3 * risks.tariff * 1.06**risks.male).run("correction")
    assert "least_change_loading" not in done.columns
    assert done.result.facts["recommendation"]["method"] == "none"


def test_a_book_too_large_to_correct_whole_starts_from_the_same_price(monkeypatch):
    monkeypatch.setattr("fairaudit.audit.REMEDY_ROWS", 6_000)
    test_only_the_loading_is_taken_out(0.15)


@pytest.mark.parametrize("noise", [0.1, 0.005])
def test_an_export_prices_from_the_refit_only_where_that_is_near_the_pack(tmp_path, noise):
    rng = np.random.default_rng(4)
    risks = motor(rng, 3_000)
    book = risks.priced(risks.tariff * 1.1**risks.male * rng.lognormal(0, noise, 3_000))
    done = fairaudit.run(book.spec, book.frame, only=["correction"], export=tmp_path / "export")
    book.frame.write_parquet(policies := tmp_path / "policies.parquet")
    method, distance = done.tables["export_distance"].select("method", "mean").row(0)
    assert (tmp_path / "export/tables" / method).is_dir()
    if noise == 0.1:
        # The refit lacks the noise, whose mean size is 0.1 √(2 / π).
        assert distance == pytest.approx(0.08, abs=0.01)
        with pytest.raises(InputError, match="Take the attribute out"):
            apply_export(tmp_path / "export", policies, method)
    else:
        quoted = apply_export(tmp_path / "export", policies, method).prices["selected"]
        assert (quoted / done.prices()[method] - 1).abs().mean() < 0.02
