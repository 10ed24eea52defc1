"""The intervals, tests and rules, against R, other libraries and brute force."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from afml.stats import signflip
from afml.stats.conclusion import holm, within_margin
from afml.stats.means import Tally, exceeds, interval, tally
from afml.stats.signflip import mcnemar_p, normal_p, sign_flip_p

PAIRED = list(pd.read_csv(Path(__file__).parents[1] / "reference" / "paired.csv").itertuples())
seeded = settings(derandomize=True, deadline=None, database=None)
differences = st.lists(st.fractions(-1, 1, max_denominator=6), min_size=1, max_size=10)


def pairs(only_a, only_b, n):
    return tally(np.repeat([1.0, -1.0, 0.0], [only_a, only_b, n - only_a - only_b]), -1, 1)


@pytest.mark.parametrize("row", PAIRED, ids=lambda row: f"{row.only_a}-{row.only_b}-{row.n_queries}")
def test_one_sample_gives_the_exact_mcnemar_test_and_tango_interval_of_r(row):
    units = pairs(row.only_a, row.only_b, row.n_queries)
    assert sign_flip_p(units) == pytest.approx(row.p_exact, rel=1e-8, abs=0)
    assert interval(units, 0.05) == pytest.approx((row.estimate, row.ci95_low, row.ci95_high), abs=1e-5)
    assert interval(units, 0.10) == pytest.approx((row.estimate, row.ci90_low, row.ci90_high), abs=1e-5)


@pytest.mark.parametrize("n", [1, 7, 100, 10_000])
def test_one_sample_gives_the_wilson_interval(n):
    for count in {0, 1, n // 3, n}:
        rate = interval(tally((np.arange(n) < count).astype(float), 0, 1), 0.05)
        assert rate[1:] == pytest.approx(proportion_confint(count, n, method="wilson"), abs=1e-9)


@seeded
@given(differences)
def test_the_sign_flip_test_equals_trying_every_assignment_of_signs(values):
    whole = np.array([int(value * 60) for value in values])
    sums = np.array(list(product([1, -1], repeat=len(whole)))) @ whole
    expected = np.mean(abs(sums) >= abs(whole.sum()))
    assert sign_flip_p(tally(np.array(values, float), -1, 1)) == pytest.approx(expected)


def test_differences_without_a_common_denominator_are_tested_almost_exactly():
    values = np.random.default_rng(0).uniform(-0.5, 1, 14)
    sums = np.array(list(product([1, -1], repeat=14))) @ values
    expected = np.mean(abs(sums) >= abs(values.sum()) - 1e-9)
    assert sign_flip_p(tally(values, -1, 1)) == pytest.approx(expected, rel=0.03)


def test_the_normal_approximation_is_close_where_it_takes_over(monkeypatch):
    units = Tally(np.array([-1, -0.5, 0.5, 1]), np.array([400, 1000, 1090, 430]), -1, 1)
    approximate = sign_flip_p(units)
    monkeypatch.setattr(signflip, "MAX_ADDITIONS", 10**9)
    assert approximate != sign_flip_p(units) == pytest.approx(approximate, rel=0.01)


@seeded
@given(differences, st.floats(-0.999, 0.999))
def test_the_interval_holds_exactly_the_means_that_the_score_test_accepts(values, null):
    units = tally(np.array(values, float), -1, 1)
    estimate, low, high = interval(units, 0.05)
    assert -1 <= low <= estimate <= high <= 1
    assert exceeds(units, null, 0.025) == (null < low)
    assert exceeds(units.mirrored(), -null, 0.025) == (null > high)


def test_queries_that_all_agree_still_leave_room_for_a_rare_opposite_one():
    assert interval(tally(np.full(100, 0.02), -1, 1), 0.05).ci_low < 0


def test_holm_matches_statsmodels_and_ignores_missing_p_values():
    p = np.array([0.04, np.nan, 0.001, 0.6, 0.04, 0.03, 0.9])
    known = ~np.isnan(p)
    assert holm(p)[known] == pytest.approx(multipletests(p[known], method="holm")[1])
    assert np.isnan(holm(p)[1])


def test_equivalence_is_stricter_than_the_tango_interval_at_52_queries():
    assert interval(pairs(0, 0, 52), 0.10).ci_high < 0.05
    assert not within_margin(pairs(0, 0, 52), pairs(0, 0, 52), 0.05, 0.05)
    assert within_margin(pairs(1, 0, 100), pairs(1, 0, 100), 0.05, 0.05)


@pytest.mark.parametrize(("margin", "alpha", "limit"), [(0.05, 0.05, 0.05), (0.1, 0.1, 0.103)])
def test_the_exact_chance_of_a_false_equivalence_is_alpha_at_every_size(margin, alpha, limit):
    for n in range(20, 521):
        only_a, only_b = np.indices((70, 70)).reshape(2, -1)
        inside = (abs(only_a - only_b) < margin * n) & (only_a + only_b <= n)
        only_a, only_b = only_a[inside], only_b[inside]
        units = Tally(np.array([-1.0, 0, 1]), np.column_stack([only_b, n - only_a - only_b, only_a]), -1, 1)
        declared = within_margin(units, units, margin, alpha)
        a, discordant = only_a[declared], (only_a + only_b)[declared]
        reverse = np.array([[0], [0.005], [0.02]])
        chance = margin + 2 * reverse
        chances = binom.pmf(discordant, n, chance) * binom.pmf(a, discordant, (margin + reverse) / chance)
        assert chances.sum(axis=1).max() <= limit, n


def test_the_normal_approximation_follows_the_exact_tail():
    approximate = normal_p(np.array([1, -1]), np.array([68, 32]))
    assert approximate == pytest.approx(mcnemar_p(np.array(68), np.array(32)), rel=0.03)
