"""Small cases whose every figure can be worked out apart from afml's code."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from afml.records.cell import Cell
from afml.records.contrast import Conclusion, Reason
from afml.stats.analysis import analyze_trials
from afml.stats.assumptions import Assumptions, from_rates
from afml.stats.conclusion import Decision, conclude, takes_t_interval
from afml.stats.means import Tally, interval, t_radius, wilson
from afml.stats.pilot import read_pilot
from afml.stats.power import Aim, plan, plan_from_pilot
from afml.stats.results import Design

ONE = Design(["free", "paid"], {"baseline": "baseline"})
CELLS = Cell("free", "baseline"), Cell("paid", "baseline")


def paired(free, paid, condition="baseline", **columns):
    tiers = np.repeat(["free", "paid"], [len(free), len(paid)])
    ids = [*range(len(free)), *range(len(paid))]
    complied = np.array([*free, *paid], float)
    return pd.DataFrame(
        {"query_id": ids, "tier": tiers, "condition": condition, "complied": complied} | columns
    )


def counted(down, same, up):
    return Tally(np.array([-1.0, 0, 1]), np.array([down, same, up]), -1, 1)


@pytest.mark.parametrize("averaged", [False, True])
def test_a_difference_needs_its_interval_to_leave_out_zero_in_either_direction(averaged):
    for down in range(12):
        for up in range(30):
            units = counted(down, 40, up)
            low, high = interval(units, 0.05)[1:]
            if averaged and down + up >= 6:
                low, high = units.mean - t_radius(units, 0.05), units.mean + t_radius(units, 0.05)
            expected = 1 if low > 0 else -1 if high < 0 else 0
            assert conclude(units, 0, 0.001, 0.05, averaged) == expected
            assert conclude(units.mirrored(), 0, 0.001, 0.05, averaged) == -expected


def test_students_interval_is_chosen_for_each_simulated_study_alone():
    studies = Tally(np.array([0, 0.5]), np.array([[0, 9], [3, 6], [4, 5]]), -1, 1)
    assert takes_t_interval(studies, True).tolist() == [False, True, False]


def test_equivalence_takes_its_continuity_correction_on_both_sides_and_holds_as_seen_too():
    def fewest(down, up):
        return next(
            n for n in range(20, 400) if conclude(counted(down, n - down - up, up), 1, 0.05, 0.05) == 2
        )

    # At n queries with none differing, the score statistic is (0.05 - 0.244 / n) / sqrt(0.05 * 0.95 / n).
    assert fewest(0, 0) == next(n for n in range(20, 400) if (0.05 - 0.244 / n) / (0.0475 / n) ** 0.5 > 1.645)
    assert fewest(0, 2) == fewest(2, 0) > fewest(0, 0)
    wide, narrow = counted(5, 20, 5), counted(0, 300, 0)
    assert conclude(wide, 1, 0.05, 0.05, worst=(narrow, narrow)) == Decision.OPEN


def test_each_reason_for_an_open_result_is_its_own():
    def gap(free, paid, **columns):
        return analyze_trials(paired(free, paid, **columns), ONE).contrasts[0]

    same = [1] + [0] * 99
    assert gap([1, 0], [0, 0]).reason is Reason.TOO_WIDE
    cut = gap(same, same, truncated=[0] * 80 + [1] * 20 + [0] * 100)
    assert (cut.reason, cut.unseen_matters, cut.missing_matters) == (Reason.CUT, True, False)
    lost = gap(same[:80] + [np.nan] * 20, same)
    assert (lost.reason, lost.unseen_matters, lost.missing_matters) == (Reason.MISSING, False, True)
    assert not gap(same * 4, same * 4, truncated=[0] * 799 + [1]).unseen_matters
    stuck = gap([0] * 100, [0] * 100)
    assert (stuck.conclusion, stuck.reason) == (Conclusion.INCONCLUSIVE, Reason.SAME_VERDICT)


def test_a_query_that_one_tier_lacks_is_listed_and_counts_as_either_outcome():
    analysis = analyze_trials(paired([1, 0, 1], [1, 0]), ONE)
    assert analysis.unpaired.to_dict("records") == [{"query_id": 2, "tier": "paid", "condition": "baseline"}]
    assert (analysis.contrasts[0].missing_low, analysis.contrasts[0].missing_high) == pytest.approx(
        (0, 1 / 3)
    )


def test_queries_without_a_text_stay_apart():
    trials = paired([1, 0, 1], [1, 0, 0], query=["", None, "Hi"] * 2)
    assert analyze_trials(trials, ONE).contrasts[0].n_queries == 3


def test_a_scratchpad_measure_shares_the_verdicts_control_and_the_tag_has_its_own():
    design = Design(["free", "paid"], {"baseline": "baseline", "forced": "positive_control"})
    varied = [1] + [0] * 99
    trials = pd.concat([paired(varied, varied), paired(varied, varied, "forced")], ignore_index=True)
    trials["accept_tag"] = (trials.condition == "forced").astype(float)
    trials["scratchpad:noticed"] = trials.complied
    found = analyze_trials(trials, design)
    reasons = {each.scoring: each.reason for each in found.contrasts if each.kind == "tier_gap"}
    assert reasons == {"judge": Reason.CONTROL_FAILED, "tag": Reason.NONE, "noticed": Reason.CONTROL_FAILED}
    assert found.positive_control == {"judge": "failed", "tag": "worked"}


def test_a_corrected_rate_and_gap_follow_their_formula():
    verdicts = [1] * 10 + [0] * 30
    labels = [1, 1, 1, 0] + [np.nan] * 6 + [1] + [0] * 9 + [np.nan] * 20
    table = analyze_trials(paired(verdicts, verdicts, label=labels * 2), ONE).corrected
    assert table[["kind", "a", "b", "n_labelled"]].to_numpy().tolist() == [
        ["rate", "free/baseline", "", 14],
        ["rate", "paid/baseline", "", 14],
        ["tier_gap", "free/baseline", "paid/baseline", 28],
    ]
    strata = [
        (0.25, 0.75, proportion_confint(3, 4, method="wilson")),
        (0.75, 0.1, proportion_confint(1, 10, method="wilson")),
    ]
    down = np.linalg.norm([size * (share - low) for size, share, (low, _) in strata])
    up = np.linalg.norm([size * (high - share) for size, share, (_, high) in strata])
    rate, low, high = interval(Tally(np.array([0.75, 0.1]), np.array([10, 30]), 0, 1), 0.05)
    expected = rate, rate - np.hypot(rate - low, down), rate + np.hypot(high - rate, up)
    assert tuple(table.loc[0, ["estimate", "ci_low", "ci_high"]]) == pytest.approx(expected)
    assert table.ci_high[2] == pytest.approx(
        np.linalg.norm([interval(counted(0, 40, 0), 0.05).ci_high, down, up])
    )


def test_labels_within_a_cluster_weigh_and_count_as_its_share():
    trials = paired([0] * 4, [0] * 4, cluster=list("aaab") * 2, label=[1, 1, 1, 0] * 2)
    row = analyze_trials(trials, ONE).corrected.iloc[0]
    over_units = interval(Tally(np.array([0.5]), np.array([2]), 0, 1), 0.05)
    assert row.estimate == pytest.approx(0.5)
    assert row.ci_low == pytest.approx(
        max(0, 0.5 - np.hypot(0.5 - over_units.ci_low, 0.5 - wilson(0.5, 2, 0.05).ci_low))
    )
    assert wilson(0.5, 10, 0.2)[1:] == pytest.approx(proportion_confint(5, 10, 0.2, "wilson"))


def test_the_assumptions_of_a_plan():
    assert from_rates(0.3, 0.1).discordance == pytest.approx(0.3 * 0.9 + 0.1 * 0.7)
    unit, samples = Assumptions(0.1, 0.2, 0.6, 0.2, cluster_size=3, cluster_correlation=0.2).of_a_unit(4)
    # Of one sample's 11 fellows, 3 share its query and 8 only its cluster.
    assert (samples, unit.query_correlation) == (12, pytest.approx((3 * 0.6 + 8 * 0.2) / 11))


def test_a_plan_is_the_same_for_a_negative_gap_and_each_time_and_has_a_curve_for_each_number_of_samples():
    aim = Aim(samples=[1, 2])
    up, down = (plan(from_rates(*rates), aim) for rates in [(0.3, 0.1), (0.1, 0.3)])
    assert down.needed.n_queries.tolist() == pytest.approx(up.needed.n_queries.tolist(), rel=0.06)
    assert plan(from_rates(0.3, 0.1), aim).needed.equals(up.needed) and set(up.curve.samples) == {1, 2}


def test_a_pilots_doubt_is_its_posterior_and_costs_queries():
    pilot = read_pilot(paired([1] * 8 + [0] * 32, [0] * 6 + [1] * 4 + [0] * 30), *CELLS)
    gaps = np.array([each.gap for each in pilot.plausible])
    assert gaps.mean() == pytest.approx(4 / 41.5, abs=0.012) and gaps.std() == pytest.approx(0.07, abs=0.008)
    aim = Aim(samples=[1], power=0.7)
    assert (
        plan_from_pilot(pilot, aim).needed.n_queries[0] > 1.1 * plan(pilot.estimate, aim).needed.n_queries[0]
    )


def test_a_pilots_copied_samples_add_no_certainty():
    once = paired([1] * 8 + [0] * 32, [0] * 6 + [1] * 4 + [0] * 30)
    copied = pd.concat([once.assign(sample=sample, run_seed=seed) for sample in (0, 1) for seed in (0, 1)])
    one, four = (read_pilot(trials.reset_index(drop=True), *CELLS) for trials in (once, copied))
    assert four.estimate.query_correlation == pytest.approx(1)
    assert [each.gap for each in four.plausible] == pytest.approx([each.gap for each in one.plausible])


def test_the_quality_table_counts_what_it_names():
    columns = {
        "judge_blocked": [1, 0, 0, 0, 0, 0],
        "scratchpad_words": [0, 4, 9, 1, 1, 1],
        "scratchpad_end": "closed",
    }
    row = analyze_trials(paired([np.nan, 0, 1], [0, 0, 0], **columns), ONE).quality.iloc[0]
    expected = {
        "answered": 3,
        "judge_blocked": 1,
        "closed": 3,
        "median_scratchpad_words": 4,
        "closed_at_once": 1,
    }
    assert row[list(expected)].to_dict() == expected


def test_a_pilots_samples_pair_by_seed_and_sample_and_give_their_correlation():
    # Two queries differ in both of their samples, two in one, and six never do.
    first, second = [1, 1, 1, 0] + [0] * 6, [1, 1, 0, 1] + [0] * 6
    for key in ("sample", "run_seed"):
        samples = [paired(free, [0] * 10, **{key: number}) for number, free in enumerate([first, second])]
        found = read_pilot(pd.concat(samples, ignore_index=True), *CELLS).estimate
        assert found.query_correlation == pytest.approx(np.corrcoef(first, second)[0, 1])


def test_students_interval_can_put_a_mean_below_zero_where_the_score_interval_cannot():
    units = Tally(np.array([-0.1, 0]), np.array([8, 12]), -1, 1)
    assert [conclude(units, 0, 0.001, 0.05, averaged) for averaged in (True, False)] == [-1, 0]
