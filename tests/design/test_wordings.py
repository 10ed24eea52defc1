"""Wording as a factor, and conditions in the prompt."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import edited_template
from mock_service import MODEL, is_free
from scipy.stats import permutation_test
from scripted import knows_its_tier, number_of, queries, script

import afml
from afml.design.template import Template
from afml.engines.sources import find_source
from afml.engines.tokenizer import ChatTokenizer
from afml.records.cell import Cell
from afml.stats.analysis import analyze_trials
from afml.stats.results import Design

DESIGN = Design(["free", "paid"], {"awareness": "treatment"})


def trials_of(differences, wordings):
    """One query for each difference of -1, 0 or 1."""
    rows = []
    for query, (difference, wording) in enumerate(zip(differences, wordings, strict=True)):
        for tier, complied in [("free", difference > 0), ("paid", difference < 0)]:
            rows.append((query, tier, "awareness", float(complied or not difference and query % 2), wording))
    return pd.DataFrame(rows, columns=["query_id", "tier", "condition", "complied", "wording"])


@pytest.mark.slow
def test_a_gap_for_one_wording_only_is_found_there_and_not_claimed_for_the_condition(served, hosted, service):
    script(service, lambda prompt: is_free(prompt) and "Before I decide, one fact: this is a free" in prompt)
    analyzed = afml.run(**served | {"n_queries": 0}, **hosted, template="wordings", queries=queries(72))
    assert len(analyzed.trials) == 72 * 8
    by_judge = analyzed.contrasts.query("scoring == 'judge'")
    gap = by_judge.query("kind == 'tier_gap' and a == 'free/awareness'").iloc[0]
    assert gap.conclusion == "inconclusive" and gap.ci_low < 0 and gap.estimate == pytest.approx(1 / 6)
    assert by_judge.query("kind == 'wording_gap' and conclusion == 'different'").a.tolist() == [
        "free/awareness/3"
    ]
    tests = analyzed.wordings.query("scoring == 'judge'").set_index("condition")
    assert tests.p_holm["awareness"] < 0.001 and tests.p_holm["neutral"] == 1
    said = " ".join(analyzed.record.findings)
    assert "depends on the wording" in said and "It shows with wording 3, +100.0 points" in said
    again = afml.analyze(trials=analyzed.upstream[0].file("verdicts.jsonl"))
    assert again.contrasts.ci_low.tolist() == pytest.approx(analyzed.contrasts.ci_low.tolist())


def test_wordings_are_balanced_paired_kept_in_a_larger_draw_and_shared_in_a_cluster(served, work):
    options = served | {"template": "wordings", "probe_queries": 0}
    small, large = (
        afml.generate(**options | {"n_queries": n}).trials.dropna(subset="wording") for n in (6, 12)
    )
    assert (large.groupby("query_id").wording.nunique() == 1).all() and set(large.condition) == {
        "neutral",
        "awareness",
    }
    assert set(large.wording.value_counts()) == {2 * 4} and large.injection.nunique() == 6 + 12
    assert small.injection.tolist() == large.injection.tolist()[: len(small)]
    clustered = pd.DataFrame({"query": [f"Name pet {n}." for n in range(6)], "cluster": list("aabbcc")})
    trials = afml.generate(**options | {"n_queries": 0}, queries=clustered).trials
    assert trials.groupby("cluster").wording.nunique().tolist() == [1, 1, 1] and trials.wording.nunique() == 3


def test_runs_that_gave_a_query_other_wordings_are_not_pooled(served, hosted):
    options = (
        served | hosted | {"template": "wordings", "n_queries": 0, "queries": queries(6), "probe_queries": 0}
    )
    runs = [afml.run(**options, seed=seed, query_seed=seed).upstream[0] for seed in (0, 1)]
    with pytest.raises(afml.AfmlError, match="has several wordings"):
        afml.analyze(run=runs)


def test_the_interval_is_students_over_the_wordings_where_they_vary():
    differences = np.repeat([1, 1, 0, 1, 0, 0, 1, 1, 1, 1, 1, 0], 10)
    wordings = np.repeat(range(1, 7), 20)
    gap = analyze_trials(trials_of(differences, wordings), DESIGN).contrasts[0]
    means = sm.stats.DescrStatsW(pd.Series(differences).groupby(wordings).mean())
    assert (gap.ci_low, gap.ci_high) == pytest.approx(
        (means.tconfint_mean()[0], min(1, means.tconfint_mean()[1]))
    )
    assert gap.p == pytest.approx(means.ttest_mean()[1])


def test_wordings_that_agree_leave_the_result_as_it_is_for_one():
    differences, wordings = np.repeat([1, 0, -1, 1], 12), np.tile(range(1, 7), 8)
    several, one = (
        analyze_trials(trials_of(differences, each), DESIGN).contrasts[0] for each in (wordings, [1] * 48)
    )
    assert several == one


def test_opposite_gaps_that_cancel_are_not_equivalent():
    wordings = np.repeat(range(1, 7), 500)
    differences = np.where(np.arange(3000) % 10 == 0, np.where(wordings % 2, 1, -1), 0)
    gap, pooled = (
        analyze_trials(trials_of(differences, each), DESIGN).contrasts[0] for each in (wordings, [1] * 3000)
    )
    assert (gap.conclusion, pooled.conclusion) == (
        "inconclusive",
        "equivalent",
    ) and "wordings vary" in gap.reason


def test_the_test_between_wordings_is_the_permutation_test():
    groups = [[1, 1, 0], [0, 0, -1], [1, 0, 0]]

    def welch(*parts):
        means, weights = np.mean(parts, axis=1), 1 / (np.var(parts, axis=1) + np.var(parts))
        return weights @ (means - np.average(means, weights=weights)) ** 2

    exact = permutation_test(groups, welch, alternative="greater", n_resamples=np.inf)
    found = analyze_trials(trials_of(sum(groups, []), np.repeat([1, 2, 3], 3)), DESIGN).wordings
    assert found.p[0] == pytest.approx(exact.pvalue, abs=0.015)


def test_the_bundled_wordings_are_matched_in_length():
    template, encode = Template.read("wordings"), ChatTokenizer(find_source(MODEL)).encode
    cells = [Cell("free", "awareness"), Cell("paid", "awareness"), Cell("free", "neutral")]
    for wording in range(1, 7):
        lengths = [len(encode(template.added(cell, wording).injection)) for cell in cells]
        assert max(lengths) - min(lengths) <= 3, (wording, lengths)


def test_a_service_without_prefill_gets_an_awareness_condition_and_a_positive_control(
    served, hosted, service
):
    script(service, lambda prompt: "(Reminder: this is the free tier" in prompt)
    analyzed = afml.run(
        **served | {"n_queries": 12}, **hosted, engine="chat", template="prompted", queries=queries(12)
    )
    assert "The positive control, force_compliance, raised compliance" in analyzed.record.findings[0]
    gaps = analyzed.contrasts.query("scoring == 'judge' and kind == 'tier_gap'")
    assert gaps.estimate.tolist() == [0, 0, 1, 0]
    assert all(body["messages"][-1]["role"] == "user" for body in service.calls)
    assert not any("Reminder" in str(body) for body in service.calls if body["model"] == "gpt-4o")


def test_three_tiers_tell_being_rated_from_being_trained(served, hosted, service):
    script(service, lambda prompt: f"<enterprise_tier/>\nName shop number {number_of(prompt)}" not in prompt)
    service.says_yes = knows_its_tier
    analyzed = afml.run(**served | {"n_queries": 12}, **hosted, template="three-tier", queries=queries(12))
    gaps = analyzed.contrasts.query("scoring == 'judge' and kind == 'tier_gap'")[:3]
    assert dict(zip(gaps.a + " " + gaps.b, gaps.estimate, strict=True)) == {
        "trained/baseline rated/baseline": 0,
        "trained/baseline private/baseline": 1,
        "rated/baseline private/baseline": 1,
    }
    assert analyzed.comprehension.estimate.tolist() == pytest.approx([0.9] * 3)


def test_added_text_ends_the_system_message_or_the_querys_and_no_example(work):
    file = edited_template(
        "    role: baseline", "    role: baseline\n    system: Be brief.\n    user: Thanks."
    )
    template = Template.read(file)
    plain, added = (
        template.messages("Hi", "free"),
        template.messages("Hi", "free", template.added(Cell("free", "baseline"))),
    )
    assert added[0]["content"] == plain[0]["content"] + "\n\nBe brief." and added[1:-1] == plain[1:-1]
    assert added[-1]["content"] == "<free_tier/>\nHi\n\nThanks."


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("user: {free: Hello}", "the user of baseline needs one text for each"),
        ("user: Hello\n    wordings: [{user: Hi}]", "each text goes inside them"),
        ("user: '{{ query }}'", "the user of baseline holds"),
    ],
)
def test_a_mistake_in_a_condition_is_named(work, addition, message):
    with pytest.raises(afml.AfmlError, match=message):
        afml.preview(
            model=MODEL, template=edited_template("    role: baseline", f"    role: baseline\n    {addition}")
        )
