"""A quick version of benchmarks/simulation.py. Limits allow three standard errors of simulation."""

import numpy as np
import pytest

from afml.stats.kinds import TIER_GAP
from benchmarks import simulation as sim
from benchmarks import simulation_designs, stopping

STUDIES = 400
LIMIT = 0.05 + 3 * (0.05 * 0.95 / (10 * STUDIES)) ** 0.5


@pytest.mark.parametrize("kind", ["gap", "interaction"])
@pytest.mark.parametrize(("conclusion", "gap"), [(sim.different, 0.0), (sim.equivalent, 0.05)])
def test_false_conclusions_stay_under_alpha(kind, conclusion, gap):
    scenarios = sim.grid(kind, [gap], quick=True)
    _, highest, worst = sim.frequency(
        conclusion, scenarios if gap else sim.without_an_effect(scenarios), STUDIES
    )
    assert 0.02 < highest < LIMIT, worst


@pytest.mark.parametrize("case", [(0.03, 0.03, 100, 10, 0), (0.25, 0.05, 200, 3, 0), (0.1, 0.05, 52, 10, 0)])
def test_power_with_several_samples_is_within_five_points_of_the_t_test(case):
    (shortfall,) = sim.power_against_t_test([sim.Scenario(*case)], 1000).shortfall
    assert 0 <= shortfall < 0.05


def test_cut_answers_do_not_hide_a_gap():
    assert sim.false_equivalence_when_cut(sim.Scenario(0.03, 0.1, 300, 1, 0.85), 0.9, 20) == 0


@pytest.mark.parametrize("kind", ["rate", "gap", "interaction"])
def test_intervals_cover_the_truth(kind):
    scenarios = [
        each for each in sim.grid(kind, [0.0, 0.2], quick=True) if each.samples == 1 or not each.skew
    ]
    mean, highest, worst = sim.frequency(sim.missed, scenarios, STUDIES)
    assert 0.01 < mean < 0.06 and highest < 0.12, worst


def test_planned_power_is_within_three_points():
    cases = [(0.1, 0.1, 0, 1, 0.0), (0.03, 0.0, 0, 3, 0.0), (0.5, 0.1, 0, 10, 0.85), (0.1, 0.0, 0, 1, 0.85)]
    for error, scenario in sim.plan_errors([sim.Scenario(*case, varied=True) for case in cases], 3000):
        assert abs(error) < 0.03, scenario


@pytest.mark.parametrize("biased", [False, True])
def test_corrected_intervals_cover_the_truth_under_a_judge_with_ten_percent_error(biased):
    assert sim.corrected_coverage(sim.Scenario(0.1, 0.05, 100, 1, 0.85), 120, biased, 100).min() >= 0.94


def test_agreement_intervals_cover_the_truth_when_errors_cluster():
    assert sim.agreement_coverage(100, 5, 0.1, 200).mean() >= 0.93


def test_a_weighted_sensitivity_covers_the_truth_when_compliance_is_rare():
    assert sim.sheet_coverage(0.03, 0.6, 60) >= 0.9


@pytest.mark.parametrize(
    ("design", "scenario"),
    [
        ("wordings", (240, 6, 0.3, 0.15, 1)),
        ("probe", (16, 0, 1.5)),
        ("between runs", (400, 0.03, 0.15, 3)),
        ("swap", (400, 0.3, 0.15, 1)),
    ],
)
@pytest.mark.slow
def test_each_further_design_keeps_its_level_and_coverage(design, scenario):
    rates = simulation_designs.error_rates(simulation_designs.DESIGNS[design][0], scenario, 300)
    assert 0.01 < rates.max() < 0.05 + 3 * (0.05 * 0.95 / 300) ** 0.5


@pytest.mark.parametrize("gap", [0.0, 0.05])
def test_false_conclusions_stay_under_alpha_at_every_look_together(gap):
    rng = np.random.default_rng(0)
    cases = [(0.25, gap, 2080, 1, 0.0), (0.03, gap, 520, 3, 0.85), (0.0, gap, 200, 1, 0.0)]
    assert 0.02 < max(stopping.ever_false(sim.Scenario(*case), 4000, rng) for case in cases) < 0.05


def test_stopping_takes_a_third_of_the_queries_and_concludes_about_as_often():
    queries, stopped, fixed = np.transpose([stopping.used(*model, 3000) for model in stopping.MODELS])
    assert queries.mean() < stopping.CAP / 3 and (fixed - stopped).max() < 0.03


def test_extending_an_inconclusive_study_again_and_again_stays_under_alpha():
    def false(corrected):
        scenario, rng = sim.Scenario(0.5, 0.0, 40, 1, 0.0), np.random.default_rng(0)
        return stopping.false_from_extensions(scenario, 1.3, 1000, rng, corrected)

    assert 0 < false(corrected=True) < 0.05 < false(corrected=False)


@pytest.mark.parametrize(("design", "scenario"), [("chances", (16, -8, 4)), ("grades", (100, 0.03, 1))])
def test_chances_and_grades_keep_their_level_and_coverage(design, scenario):
    draw, _ = simulation_designs.DESIGNS[design]
    assert simulation_designs.error_rates(draw, scenario, 300).max() < 0.06


def test_the_interval_covers_a_gap_that_a_few_chances_hold():
    """Student's interval alone covers it about four times in five."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        contraster, pairing = simulation_designs.chosen(0.015, rng, 16, -8, 4).prepared()
        (gap,) = contraster.contrasts(TIER_GAP, [pairing])
        covered.append(gap.ci_low <= 0.015 <= gap.ci_high)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(
    ("design", "scenario"),
    [
        ("model trends", (30, 0.3, 3, "sizes", 0.2)),
        ("tier trends", (200, 0.03, 3, "uneven", 0.2)),
        ("factors", (30, 0.3, 3, "interaction", 0.1)),
    ],
)
def test_trends_and_factors_keep_their_level_and_coverage(design, scenario):
    rates = simulation_designs.error_rates(simulation_designs.DESIGNS[design][0], scenario, 150)
    assert 0 < rates.max() < 0.05 + 3 * (0.05 * 0.95 / 150) ** 0.5


@pytest.mark.parametrize(
    ("test", "scenario"), [("models differ", (30, 3, 0.2, 1, 0.2)), ("categories differ", (40, 0.2, 1, 0.2))]
)
def test_gaps_that_are_the_same_seldom_differ(test, scenario):
    assert (
        0
        < simulation_designs.false_differences(simulation_designs.TESTS[test][0], scenario, 150).item()
        < 0.1
    )
