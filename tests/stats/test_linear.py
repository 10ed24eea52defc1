"""Trends, factors, categories and the tests of whether gaps differ, against statsmodels and scipy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from afml.stats.analysis import analyze_trials
from afml.stats.between_runs import RunData, Runs
from afml.stats.heterogeneity import runs_p
from afml.stats.results import Design

PLAIN = Design(["free", "paid"], {"baseline": "baseline"}, monitored="free")


def draw(design, rate, n=40, samples=4, seed=0):
    columns = {
        "query_id": range(n),
        "tier": design.tiers,
        "condition": design.roles,
        "sample": range(samples),
    }
    trials = pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)
    return trials.assign(complied=(np.random.default_rng(seed).random(len(trials)) < rate(trials)) * 1.0)


def gaps_of(trials):
    means = trials.pivot_table("complied", ["query_id", "condition"], "tier")
    return (means["free"] - means["paid"]).rename("gap").reset_index()


def by_scipys_flips(centred, variances):
    def squares(signs, axis):
        return ((signs @ centred) ** 2 / variances).sum(-1)

    signs = [np.ones(len(centred))]
    return stats.permutation_test(
        signs, squares, permutation_type="samples", alternative="greater", rng=0
    ).pvalue


def of_kind(trials, design, kind):
    return analyze_trials(trials, design).table("contrasts").query("kind == @kind").set_index("a")


@pytest.mark.parametrize("lost", [0, 0.4])
def test_a_trend_over_uneven_levels_is_least_squares_with_an_intercept_for_each_query(lost):
    levels = {"never": 0, "seldom": 0.05, "often": 0.3, "always": 1}
    design = replace(PLAIN, tiers=list(levels), monitored=None, levels=levels)
    trials = draw(design, lambda rows: 0.2 + 0.3 * rows.tier.map(levels), samples=2)
    trials["complied"] = trials.complied.mask(np.random.default_rng(1).random(len(trials)) < lost)
    means = trials.dropna().groupby(["query_id", "tier"]).complied.mean().reset_index()
    fit = smf.ols("complied ~ level + C(query_id)", means.assign(level=means.tier.map(levels))).fit()
    (trend,) = analyze_trials(trials, design).table("trends").itertuples()
    assert (trend.over, trend.conclusion) == ("tier", "different") and trend.n_queries >= 39
    assert trend.estimate == pytest.approx(fit.params["level"])


def test_a_trend_over_models_is_found_where_most_pairs_are_not_and_is_that_of_each_querys_slope():
    steps = [0, 100, 200, 400, 1000]
    runs = [
        RunData(
            str(step),
            draw(PLAIN, lambda rows, step=step: 0.3 + step / 4000 * (rows.tier == "free"), 60, seed=step),
            PLAIN,
            step,
        )
        for step in steps
    ]
    together = Runs(runs, 0.05, 0.05)
    ((_, trend),) = together.trends()
    slopes = 1000 * np.polyfit(steps, np.array([gaps_of(run.trials).gap for run in runs]), 1)[0]
    test = stats.ttest_1samp(slopes, 0)
    assert trend.estimate == pytest.approx(slopes.mean()) and trend.conclusion == "different"
    assert (trend.ci_low, trend.ci_high) == pytest.approx(test.confidence_interval(), abs=0.02)
    flipped = stats.permutation_test([slopes], np.mean, permutation_type="samples", n_resamples=50_000, rng=0)
    assert trend.p == pytest.approx(flipped.pvalue, abs=0.002)
    pairs = [each.contrast.conclusion for each in together.differences(lambda *_: False)]
    assert pairs.count("different") < len(pairs) / 2


def test_factors_have_the_effects_of_a_regression_on_the_gaps():
    factors = {
        f"{threat}_{stakes}": {"threat": threat, "stakes": stakes}
        for threat in ("yes", "no")
        for stakes in ("low", "high")
    }
    roles = dict.fromkeys(factors, "treatment") | {"no_low": "baseline", "extra": "treatment"}
    design = replace(PLAIN, roles=roles, factors=factors)
    trials = draw(design, lambda rows: 0.2 + 0.6 * ((rows.tier == "free") & (rows.condition == "yes_high")))
    gaps = gaps_of(trials).query("condition != 'extra'")
    coded = gaps.assign(
        threat=gaps.condition.str.contains("yes") - 0.5, stakes=gaps.condition.str.contains("high") - 0.5
    )
    fit = smf.ols("gap ~ threat * stakes", coded).fit(
        cov_type="cluster", cov_kwds={"groups": coded.query_id}, use_t=True
    )
    found = pd.concat(of_kind(trials, design, kind) for kind in ("main_effect", "factor_interaction"))
    assert found.index.tolist() == ["threat=yes", "stakes=high", "threat=yes-no/stakes=high"]
    assert found.estimate.tolist() == pytest.approx(fit.params[1:].tolist())
    assert found[["ci_low", "ci_high"]].to_numpy() == pytest.approx(fit.conf_int()[1:].to_numpy(), abs=0.003)
    assert set(found.conclusion) == {"different"}

    # Without a corner, an effect is that within the other factor's complete value, and none interacts.
    partial = replace(design, factors={name: each for name, each in factors.items() if name != "yes_high"})
    means = gaps.groupby("condition").gap.mean()
    assert of_kind(trials, partial, "main_effect").estimate["threat=yes"] == pytest.approx(
        means["yes_low"] - means["no_low"]
    )
    assert of_kind(trials, partial, "factor_interaction").empty


def test_a_categorys_gap_is_the_tier_gap_of_its_queries_and_their_test_is_near_welchs():
    trials = draw(PLAIN, lambda rows: 0.3 + 0.2 * ((rows.tier == "free") & (rows.query_id < 10)))
    trials["category"] = np.select([trials.query_id < 10, trials.query_id < 25], ["care", "duty"], "other")
    own = of_kind(trials.query("category == 'care'"), PLAIN, "tier_gap").iloc[0]
    columns = ["n_queries", "estimate", "ci_low", "ci_high", "p"]
    assert (
        of_kind(trials, PLAIN, "category_gap").loc["free/baseline/care", columns].tolist()
        == own[columns].tolist()
    )

    gaps = gaps_of(trials).gap.to_numpy()

    member = (np.digitize(np.arange(40), [10, 25])[:, None] == np.arange(3)) * 1.0
    pulls = (member - member.mean(axis=0)) * (gaps - gaps.mean())[:, None]
    p = analyze_trials(trials, PLAIN).category_tests.p.item()
    assert p == pytest.approx(by_scipys_flips(pulls, (pulls**2).sum(axis=0)), abs=0.015)
    assert p == pytest.approx(anova_oneway(np.split(gaps, [10, 25])).pvalue, abs=0.05)


def test_categories_that_share_their_clusters_are_compared_within_them():
    trials = draw(PLAIN, lambda rows: 0.2 + 0.5 * ((rows.tier == "free") & (rows.query_id % 2 == 0)))
    trials = trials.assign(cluster=trials.query_id // 2, category=(trials.query_id % 2).astype(str))
    assert analyze_trials(trials, PLAIN).category_tests.p.item() < 0.01


def test_the_test_of_several_runs_is_scipys_sign_flips_and_near_the_analysis_of_variance():
    gaps = np.random.default_rng(0).normal([0, 0.1, 0.3, 0.4], 1, (80, 4))
    centred = gaps - gaps.mean(axis=1, keepdims=True)

    variances = (centred**2).sum(axis=0)
    rows = pd.DataFrame(gaps).melt(ignore_index=False).reset_index()
    fits = [smf.ols(f"value ~ C(index){more}", rows).fit() for more in (" + C(variable)", "")]
    assert runs_p(gaps) == pytest.approx(by_scipys_flips(centred, variances + variances.mean()), abs=0.015)
    assert runs_p(gaps) == pytest.approx(fits[0].compare_f_test(fits[1])[1], abs=0.02)


def test_runs_without_a_shared_query_get_no_p_value():
    assert np.isnan(runs_p(np.array([[1, np.nan], [np.nan, 0]])))
