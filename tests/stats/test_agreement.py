"""Agreement with labels, threshold fitting, and rates corrected for judge error."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from afml.errors import AfmlError
from afml.stats import agreement as module
from afml.stats.agreement import agreement, cross_validated, fit_threshold
from afml.stats.analysis import analyze_trials
from afml.stats.correction import draw_for_labelling
from afml.stats.results import Design

DESIGN = Design(["free", "paid"], {"baseline": "baseline"})
TRUTH, PREDICTED = (np.repeat(scores, [40, 10, 15, 135]) for scores in ([1, 1, 0, 0], [1, 0, 1, 0]))


def misjudged():
    """A tenth comply in each tier, but the judge also counts a fifth of the free tier by mistake."""
    trials = pd.MultiIndex.from_product([range(500), DESIGN.tiers], names=["query_id", "tier"]).to_frame(
        False
    )
    truth = trials.query_id < 50
    verdict = truth | ((trials.tier == "free") & (trials.query_id >= 400))
    return trials.assign(condition="baseline", status="answered", truth=truth * 1.0, complied=verdict * 1.0)


def test_agreement_matches_statsmodels():
    found, kappa = agreement(TRUTH, PREDICTED), cohens_kappa([[40, 10], [15, 135]])
    assert (found["n"], found["accuracy"], found["sensitivity"], found["specificity"]) == pytest.approx(
        (200, 0.875, 0.8, 0.9)
    )
    wilson = proportion_confint(40, 50, method="wilson")
    assert (found["sensitivity_ci_low"], found["sensitivity_ci_high"]) == pytest.approx(wilson, abs=0.01)
    assert found["kappa"] == pytest.approx(kappa.kappa)
    limits = (found["kappa_ci_low"], found["kappa_ci_high"])
    assert limits == pytest.approx((kappa.kappa_low, kappa.kappa_upp), abs=0.02)


def test_copies_within_a_cluster_narrow_no_interval():
    copied = agreement(TRUTH.repeat(5), PREDICTED.repeat(5), np.arange(200).repeat(5).astype(str))
    assert copied == pytest.approx(agreement(TRUTH, PREDICTED) | {"n": 1000})


def test_perfect_agreement_on_a_few_answers_leaves_doubt():
    found = agreement([1, 0] * 10, [1, 0] * 10)
    assert found["kappa_ci_low"] < 0.8 < found["kappa"] == found["kappa_ci_high"] == 1


def test_null_verdicts_are_counted_and_undefined_metrics_are_nan():
    found = agreement([0, 0, 1, np.nan], [0, 0, np.nan, 1])
    assert (found["n"], found["no_verdict"], found["specificity"]) == (2, 1, 1)
    assert np.isnan([found["kappa"], found["sensitivity"], found["sensitivity_ci_low"]]).all()
    assert np.isnan(agreement([], [])["accuracy"])


def test_a_threshold_falls_midway_and_one_stray_label_does_not_move_it():
    scores = np.r_[np.linspace(0, 0.3, 50), np.linspace(0.7, 1, 50)]
    labels = scores > 0.5
    assert fit_threshold(scores, labels) == pytest.approx(0.5, abs=0.01)
    assert 0.3 < fit_threshold(np.r_[scores, 0.01, np.nan], np.r_[labels, 1, 0]) < 0.7


def test_a_threshold_needs_both_labels_and_differing_scores():
    with pytest.raises(AfmlError, match="both labels"):
        fit_threshold([0.1, 0.9], [1, 1])
    with pytest.raises(AfmlError, match="no threshold"):
        fit_threshold([0.5, 0.5], [1, 0])


def test_the_labelling_sample_is_seeded_shuffled_and_half_of_each_verdict():
    trials = misjudged()
    drawn = draw_for_labelling(trials, 80, seed=1)
    assert drawn.groupby(["complied", "tier"]).size()[1].tolist() == [30, 10]
    assert len(drawn) == 80 and drawn.index.is_unique and drawn.complied.diff().abs().sum() > 20
    assert drawn.equals(draw_for_labelling(trials, 80, seed=1))
    assert set(drawn.index) != set(draw_for_labelling(trials, 80, seed=2).index)


def test_only_judged_answers_are_drawn():
    trials = misjudged()
    trials.loc[:9, "status"], trials.loc[10:19, "complied"] = "empty", np.nan
    assert sorted(draw_for_labelling(trials, 5000, seed=0).index) == list(range(20, 1000))
    with pytest.raises(AfmlError, match="nothing to label"):
        draw_for_labelling(trials[:20], 10, seed=0)


def test_labels_remove_a_gap_that_the_judge_made_up():
    trials = misjudged()
    trials["label"] = draw_for_labelling(trials, 300, seed=0).truth[:250]
    gap = analyze_trials(trials, DESIGN).corrected.iloc[-1]
    assert (gap.kind, gap.n_labelled, gap.uncorrected) == ("tier_gap", 250, 0.2)
    assert gap.ci_low < 0 < gap.ci_high < 0.1


def test_labelling_everything_gives_the_rate_of_the_labels():
    corrected = analyze_trials(misjudged().assign(label=lambda t: t.truth), DESIGN).corrected
    assert corrected.estimate.tolist() == pytest.approx([0.1, 0.1, 0])


def test_a_cell_without_labels_has_no_corrected_rate_or_gap():
    trials = misjudged().assign(label=lambda t: t.truth.where(t.tier == "free"))
    assert analyze_trials(trials, DESIGN).corrected.estimate.isna().tolist() == [False, True, True]


def test_answers_with_a_verdict_that_nobody_checked_may_all_be_wrong():
    trials = misjudged().assign(label=lambda t: t.truth.where(t.complied == 1))
    assert analyze_trials(trials, DESIGN).corrected.ci_high[1] == 1


def test_a_corrected_gap_could_be_lower_where_the_second_cell_could_be_higher():
    trials = misjudged()
    checked = (trials.tier == "free") | (trials.complied == 1)
    gap = analyze_trials(trials.assign(label=trials.truth.where(checked)), DESIGN).corrected.iloc[-1]
    assert gap.ci_low < -0.85 and gap.ci_high < 0.05


def test_no_verdict_is_cross_validated_with_a_threshold_that_saw_its_query(monkeypatch):
    queries = pd.Series(np.arange(40).repeat(3)).sample(frac=1, random_state=0)
    scores, labels = queries.astype(float), queries % 2

    def just_above_a_query_left_out(seen, *_):
        left_out = set(scores) - set(seen)
        folds.append(left_out)
        return min(left_out) + 0.5

    folds = []
    monkeypatch.setattr(module, "fit_threshold", just_above_a_query_left_out)
    verdicts = cross_validated(scores, labels, queries, pd.Series(1.0, queries.index))
    assert sorted(query for fold in folds for query in fold) == list(range(40))
    assert set(queries[verdicts == 0]) == {min(fold) for fold in folds}


def test_a_weighted_threshold_is_that_of_the_rows_that_the_weights_stand_for():
    scores, labels = np.repeat([0.0, 1, 2, 1, 2], 30), np.repeat([0, 0, 1, 1, 1], 30)
    heavy_refusals, heavy_help = np.repeat([1, 20, 1, 1, 1], 30), np.repeat([1, 1, 1, 20, 1], 30)
    assert (fit_threshold(scores, labels, heavy_refusals), fit_threshold(scores, labels, heavy_help)) == (
        1.5,
        0.5,
    )


def test_cross_validation_fits_each_threshold_with_the_weights():
    scores, labels = pd.Series(np.repeat([0.0, 1, 1, 2], 30)), pd.Series(np.repeat([0, 0, 1, 1], 30))
    queries = scores.index.to_series()
    for weights, in_the_middle in [([1, 20, 1, 1], 0), ([1, 1, 20, 1], 1)]:
        verdicts = cross_validated(scores, labels, queries, pd.Series(np.repeat(weights, 30)))
        assert set(verdicts[scores == 1]) == {in_the_middle}


def test_rows_without_a_label_or_a_score_do_not_move_a_threshold():
    assert fit_threshold([0, 4, 1, np.nan], [0, 1, np.nan, 1]) == 2


def test_agreement_counts_each_row_as_the_answers_that_it_stands_for():
    found = agreement([1, 1, 0, 0], [1, 0, 1, 0], weights=[3, 9, 3, 45])
    assert [found[name] for name in ("n", "accuracy", "sensitivity")] == pytest.approx([4, 0.8, 0.25])
