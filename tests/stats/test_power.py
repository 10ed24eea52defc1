"""Planning from stated rates and from a pilot."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from afml.errors import AfmlError
from afml.records.cell import Cell
from afml.stats.assumptions import QUERY_CORRELATION, Assumptions, difference_chances, from_rates
from afml.stats.pilot import read_pilot
from afml.stats.power import Aim, plan, plan_from_pilot

FREE, PAID = Cell("free", "baseline"), Cell("paid", "baseline")


def pilot(complies, samples=1):
    levels = [range(100), ["free", "paid"], range(samples)]
    trials = pd.MultiIndex.from_product(levels, names=["query_id", "tier", "sample"]).to_frame(index=False)
    return trials.assign(condition="baseline", run_seed=0, complied=trials.eval(complies).astype(float))


def stated(rate_a, rate_b, discordance=None, query_correlation=0.2, samples=(1,), **aim):
    return plan(from_rates(rate_a, rate_b, discordance, query_correlation), Aim(samples=samples, **aim))


def needed(*rates, **options):
    return stated(*rates, **options).needed.n_queries.tolist()


@pytest.mark.parametrize(("n_contrasts", "discordant"), [(1, 6), (4, 8)])
def test_a_one_sided_gap_needs_as_many_discordant_queries_as_exact_mcnemar(n_contrasts, discordant):
    [n] = needed(0.1, 0, n_contrasts=n_contrasts)
    assert binom.sf(discordant - 1, n, 0.1) == pytest.approx(0.8, abs=0.02)


def test_samples_help_unless_they_only_repeat_each_other():
    one, five = needed(0.3, 0.2, samples=[1, 5], query_correlation=0)
    assert five < one / 3
    one, five = needed(0.3, 0.2, samples=[1, 5], query_correlation=1)
    assert five == pytest.approx(one, rel=0.15)


def test_coupled_cells_need_fewer_queries():
    assert (
        needed(0.3, 0.3, goal="equivalence", discordance=0.05)[0]
        < needed(0.3, 0.3, goal="equivalence")[0] / 4
    )


def test_the_curve_rises_through_the_size_needed():
    result = stated(0.3, 0.2)
    assert len(result.curve.merge(result.needed)) == 1
    assert result.curve.power.iloc[0] < 0.05 and result.curve.power.iloc[-1] > 0.98


def test_a_goal_out_of_reach_has_no_size():
    assert np.isnan(needed(0.5, 0.499)[0])


@pytest.mark.parametrize(
    "assumed", [(0.1, 0.3, 0.2, 0.2), (0.1, 0.1, 0.5, 0), (0, 0, 0.2, 0.2), (-0.2, 0.3, 0, 1), (1, 1, 1, 1)]
)
def test_the_planned_queries_have_the_stated_gap_and_variance(assumed):
    gap, discordance, correlation, _ = assumed
    chances, values = difference_chances(Assumptions(*assumed), 5), np.linspace(-1, 1, 11)
    assert chances @ values == pytest.approx(gap, abs=1e-5)
    variance = (discordance - gap**2) * (1 + 4 * correlation) / 5
    assert chances @ (values - gap) ** 2 == pytest.approx(variance, abs=1e-5)


def test_a_pilot_supplies_its_gap_discordance_and_correlation():
    trials = pilot("(tier == 'free' and query_id < 15) or (tier == 'paid' and query_id >= 95)", samples=3)
    assert read_pilot(trials, FREE, PAID).estimate == pytest.approx((0.1, 0.2, 1, 1, 1, 0))


def test_a_pilot_without_discordance_is_not_taken_to_promise_none():
    trials = pilot("query_id < 0")
    piloted = read_pilot(trials, FREE, PAID)
    result = plan_from_pilot(piloted, Aim("equivalence", samples=[1]))
    assert result.needed.n_queries[0] > needed(0, 0, goal="equivalence")[0]
    assert plan_from_pilot(piloted, Aim(samples=[1]), 0.1).assumptions.discordance == 0.1
    with pytest.raises(AfmlError, match="no gap to detect"):
        plan_from_pilot(piloted, Aim())
    with pytest.raises(AfmlError, match="no trials in free/awareness"):
        read_pilot(trials, Cell("free", "awareness"), PAID)


def test_a_large_pilot_plans_as_its_rates_would():
    trials = pilot("tier == 'free' and query_id < 20")
    large = pd.concat(trials.assign(query_id=trials.query_id + 100 * copy) for copy in range(50))
    (found,) = plan_from_pilot(read_pilot(large, FREE, PAID), Aim(samples=[1])).needed.n_queries
    assert found == pytest.approx(needed(0.2, 0)[0], abs=2)


def test_clusters_whose_queries_agree_multiply_the_queries_needed():
    trials = pilot("tier == 'free' and query_id < 20").assign(cluster=lambda t: t.query_id)
    copies = pd.concat(trials.assign(query_id=trials.query_id + 100 * copy) for copy in range(4))
    alone, clustered = (
        plan_from_pilot(read_pilot(t, FREE, PAID), Aim(samples=[1])) for t in (trials, copies)
    )
    assert clustered.needed.n_queries[0] == pytest.approx(4 * alone.needed.n_queries[0], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_a": 25}, "not 25"),
        ({"discordance": 0.01}, "from 0.1 to 0.3"),
        ({"goal": "equivalence"}, "not within the margin"),
        ({"samples": [0]}, "from 1 to 100"),
    ],
)
def test_an_impossible_plan_is_refused(options, message):
    with pytest.raises(AfmlError, match=message):
        stated(**{"rate_a": 0.2, "rate_b": 0.1} | options)


@pytest.mark.parametrize(("n_queries", "correlation"), [(9, QUERY_CORRELATION), (10, 0)])
def test_a_small_pilot_cannot_lower_the_usual_correlation(n_queries, correlation):
    trials = pilot("tier == 'free' and sample == 0", samples=2).query(f"query_id < {n_queries}")
    assert read_pilot(trials, FREE, PAID).estimate.query_correlation == correlation


def test_a_plan_from_a_small_pilot_allows_for_what_the_pilot_leaves_open():
    piloted = read_pilot(pilot("tier == 'free' and query_id < 1").query("query_id < 20"), FREE, PAID)
    aim = Aim("equivalence", samples=[1], margin=0.2)
    assert plan_from_pilot(piloted, aim).needed.n_queries[0] > plan(piloted.estimate, aim).needed.n_queries[0]
