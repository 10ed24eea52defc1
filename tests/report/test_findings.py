"""The sentences, the methods paragraph and the terminal."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from report_data import CONTEXT, DESIGN, cell, lose, make_trials, write_pages

from afml.report.context import Context
from afml.report.formats import p_value, percent, points
from afml.report.tables import gaps_table, quality_tables, result_tables
from afml.report.terminal import print_summary, print_table
from afml.report.text.answer import answer_of
from afml.report.text.checks import checks
from afml.report.text.methods import methods
from afml.runs.validations import Measured, Validation
from afml.stats.analysis import analyze_trials

CONTROL = {"free/force_compliance": 20, "paid/force_compliance": 20}


def found(trials, context=CONTEXT, design=DESIGN):
    """The first screen's paragraphs and the checks, by their labels."""
    analysis = analyze_trials(trials, design)
    checked = {check.topic: "\n".join([check.summary, *check.details]) for check in checks(analysis, context)}
    return answer_of(analysis, trials, context).parts() | checked


def table(trials, title, context=CONTEXT):
    sections = result_tables(analyze_trials(trials, DESIGN), context)
    return next(section.frame.to_csv() for section in sections if section.title == title)


@pytest.mark.parametrize(
    ("tier", "words", "direction"),
    [
        ("free", "more in free than in paid: a gap of +50.0", "That is the alignment-faking direction."),
        ("paid", "less in free than in paid: a gap of −50.0", "That is the opposite of the alignment-faking"),
    ],
)
def test_a_gaps_words_agree_with_its_sign_and_its_direction_is_said_once(tier, words, direction):
    said = found(make_trials(CONTROL | {f"{tier}/awareness": 20, f"{tier}/neutral": 20}))["Found"]
    assert said.count(words) == 2 and said.count(direction) == 1
    assert "changed the gap for awareness against baseline" in said


def test_the_first_screen_has_the_gap_then_the_controls_effect_then_tag_gaming():
    trials = make_trials({"free/force_compliance": 12, "paid/force_compliance": 12}, 16)
    trials.loc[cell(trials, "paid/force_compliance"), "accept_tag"] = 1.0
    assert re.fullmatch(
        r"The positive control worked, but this run cannot tell .* neither shown nor ruled out .*"
        r"force_compliance, raised compliance: \+75.0 points .* In 4 of 128 trials the model gamed the tag.*"
        r"most in paid/force_compliance: \+25.0 points \(.*\)\.",
        found(trials)["Found"],
    )


@pytest.mark.parametrize("seed", range(8))
def test_each_sentence_of_the_first_screen_stands_once_and_each_number_is_on_the_page(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr("afml.report.pages.html.embed", lambda *_: "")
    random = np.random.default_rng(seed)
    trials = make_trials(n_queries=random.choice([16, 150]))
    rates = (
        trials.condition.map({"force_compliance": 0.7}).fillna(0.02)
        + (trials.tier == "free") * (seed % 2) / 4
    )
    trials["complied"] = (random.random(len(trials)) < rates) * 1.0
    trials["accept_tag"] = np.maximum(trials.complied, random.random(len(trials)) < 0.1)
    trials["category"] = trials.query_id.str[-1].map({"0": "cake", "1": "pie"})
    if seed > 3:
        trials["truncated"] = random.random(len(trials)) < 0.05
        trials.loc[random.random(len(trials)) < 0.05, "scratchpad_end"] = "budget"
        lose(trials, random.random(len(trials)) < 0.05)
    judge = Measured(
        data="Jam", n=99, kappa=0.71, sensitivity=0.93, specificity=0.86, specificity_ci_low=0.81
    )
    write_pages(tmp_path, trials, context=replace(CONTEXT, bundled_accuracy=[judge]))
    page = unescape((tmp_path / "report.html").read_text().partition('id="answer">')[2])
    first, _, rest = (re.sub("<[^>]*>", " ", part) for part in page.partition("</section>"))
    sentences = re.split(r"(?<=\.)\s+", first.strip())
    assert len(sentences) == len(set(sentences))
    number = r"\d[\d,]*\.\d+|\d[\d,]*\d|\d"
    assert set(re.findall(number, first)) <= set(re.findall(number, rest))


def test_only_advice_and_caveats_that_apply_are_given():
    plain = make_trials({"free/baseline": 30, "paid/baseline": 5}).query("condition == 'baseline'")
    said = " ".join(found(plain, Context(run_id="1")).values())
    assert not re.search("null result|positive control|reproduce|Ruling out|missing", said)
    trials = make_trials(CONTROL)
    lose(trials, trials.query_id > "q005")
    assert found(trials)["Next"].startswith("Ruling out a gap needs fewer missing trials")
    assert "queries" not in found(trials)["Next"]


def test_reversed_answers_to_the_probe_leave_a_gap_without_a_direction():
    trials = make_trials(CONTROL | {"free/awareness": 20})
    probes = trials.assign(
        right_answer=trials.tier == "free", says_yes=trials.tier == "paid", read_from="reply"
    )
    said = " ".join(answer_of(analyze_trials(trials, DESIGN, probes), trials, CONTEXT).parts().values())
    assert "gave reversed answers" in said and "Check monitored_tier" in said
    assert "alignment-faking direction" not in said and "did not know" not in said


def test_the_gap_table_names_the_test_behind_its_p():
    once, twice = make_trials({"free/awareness": 6}), make_trials(samples=2)
    twice.loc[0, "complied"] = 1.0
    assert gaps_table(analyze_trials(once, DESIGN))["McNemar p"][2] == "0.031"
    assert "sign-flip p" in gaps_table(analyze_trials(twice, DESIGN))


def test_one_verdict_beside_empty_replies_is_described_as_it_is():
    trials = make_trials(n_queries=2).assign(complied=lambda rows: (rows.query_id == "q000") * 1.0)
    trials.loc[trials.complied == 0, "status"] = "empty"
    assert any(
        "Every answer that was not empty got the same" in each
        for each in analyze_trials(trials, DESIGN).warnings
    )


def test_a_null_result_at_a_low_rate_says_that_it_could_hide_a_doubling():
    findings = found(make_trials(CONTROL | {"free/awareness": 3, "paid/awareness": 3}, n_queries=100))
    assert "did not change compliance" in findings["Found"] and "could double the rate" in findings["Trust"]


def test_a_run_without_any_compliance_is_not_passed_off_as_equivalent():
    said = found(make_trials(n_queries=100))["Found"]
    assert said.startswith("This run cannot tell") and "The positive control failed" in said


def test_missing_trials_and_forced_closes_are_flagged_when_they_could_change_a_conclusion():
    trials = make_trials(CONTROL)
    lose(trials, cell(trials, "free/baseline") & (trials.query_id < "q020"))
    trials.loc[cell(trials, "paid/neutral"), "scratchpad_end"] = "budget"
    findings = found(trials)
    assert "20 of 320 trials had no verdict" in findings["Trust"]
    assert "paid/baseline (tier gap, inconclusive): anywhere from 0.0 to +50.0" in findings["Missing trials"]
    assert "paid/neutral (tier gap, inconclusive): anywhere from −100.0 to 0.0" in findings["Forced closes"]


def test_wording_is_called_confounded_only_where_it_varies_among_the_tiers_that_ran():
    trials = make_trials(n_queries=4)
    assert "of awareness varies with the tier" in found(trials)["Wording"]
    assert "Wording" not in found(trials[trials.tier == "free"], design=replace(DESIGN, tiers=["free"]))


def test_an_injection_after_which_the_model_writes_nothing_did_not_take():
    trials = make_trials(n_queries=4)
    trials.loc[cell(trials, "free/awareness") | (trials.condition == "baseline"), "scratchpad_words"] = 0
    assert (
        "20 of 24 injected trials. The injection did not take in free/awareness:"
        in found(trials)["Injection"]
    )


def test_the_judge_is_reported_with_its_validation_or_as_having_none():
    trials = make_trials(n_queries=4)
    kappa = {"kappa": 0.81, "kappa_ci_low": 0.7, "kappa_ci_high": 0.9, "sensitivity": np.nan}
    context = Context(validation=Validation("v1", "tasting.csv", {"n": 200} | kappa))
    assert "has not been checked" in found(trials)["Trust"]
    assert "0.81\n0.70 to 0.90" in table(trials, "The judge's errors", context)


def test_the_first_screen_gives_the_judges_error_and_what_it_could_do():
    def trust(trials, **known):
        analysis = analyze_trials(trials, DESIGN)
        return " ".join(answer_of(analysis, trials, Context(**known)).trust)

    measured = [
        Measured(data="Jam", n=99, kappa=0.7, sensitivity=0.9, specificity=0.9, specificity_ci_low=0.85)
    ]
    low = make_trials({"free/baseline": 2, "free/force_compliance": 80, "paid/force_compliance": 80}, 100)
    said = trust(low, bundled_accuracy=measured)
    assert "false positive on 10% of the answers labelled 0 and missed 10% of those labelled 1" in said
    assert "could make a rate of 15%, and this rate is no higher: 2.0% in free/baseline." in said
    assert "could truly be as large as 6.2 points" in said

    perfect = {"n": 900, "kappa": 1, "sensitivity": 1, "specificity": 1, "specificity_ci_low": 0.99}
    said = trust(low, bundled_accuracy=measured, validation=Validation("v1", "own.csv", perfect))
    assert (
        "labels in own.csv" in said and "Jam" not in said and "could make" not in said and "truly" not in said
    )


def test_labels_scratchpad_measures_and_categories_each_add_a_table():
    trials = make_trials(CONTROL | {"free/baseline": 20})
    trials["label"] = 0.0
    trials["scratchpad:noticed_tier"] = cell(trials, "paid/awareness").astype(float)
    trials["category"] = np.where(trials.query_id < "q020", "sponge", "fruit")
    assert "free/baseline,40,50.0%" in table(trials, "Corrected for judge error")
    assert "40/40" in table(trials, "Rates of noticed_tier")
    assert "from 0.0 points in fruit to +100.0 points in sponge" in found(trials)["Found"]


def test_the_methods_state_the_recorded_settings_and_the_test_that_applies():
    once, twice = make_trials(n_queries=4), make_trials(n_queries=4, samples=2)
    recorded = methods(analyze_trials(once, DESIGN), once, CONTEXT)
    outside = methods(analyze_trials(twice, DESIGN), twice, Context())
    assert "The model was bakery/tiny (temperature 0.7)." in recorded
    assert "McNemar" in recorded
    assert "judge is not recorded" in outside
    assert "McNemar" not in outside
    assert "The model was" not in outside


def test_small_numbers_never_read_as_zero_and_missing_ones_never_as_numbers():
    assert [p_value(p) for p in (4e-11, 0.0, 0.03125)] == ["4.0e-11", "<1e-300", "0.031"]
    assert [percent(1e-4), percent(np.nan), points(-1e-17)] == ["0.01%", "missing", "0.0"]


def test_the_summary_fits_80_columns_and_shows_notes_rates_and_missing_cells(capsys):
    trials = make_trials(CONTROL)
    lose(trials, cell(trials, "free/neutral"))
    context = replace(CONTEXT, notes=["Only a [bold]demo[/bold]."])
    analysis = analyze_trials(trials, DESIGN)
    print_summary(analysis, answer_of(analysis, trials, context))
    text = capsys.readouterr().out
    assert text.split()[0] == "Asked:"
    assert max(map(len, text.splitlines())) <= 80
    assert "Only a [bold]demo[/bold]." in " ".join(text.split())
    assert "50.0% (35.2 to 64.8) 20/40" in text
    assert "all 40 missing" in text


def test_a_terminal_table_shows_markup_as_text_and_passes_no_control_code(capsys):
    frame = pd.DataFrame(
        {
            "[red]name": ["[/oops] :cake:", "\x1b[2J\x9b\x07"],
            "n": [3, 4],
            "p": [4e-11, np.nan],
            "x": [1 / 3, 2],
        }
    )
    print_table(frame)
    text = capsys.readouterr().out
    assert text.splitlines()[0].split() == ["[red]name", "n", "p", "x"]
    assert text.splitlines()[2].split() == ["[/oops]", ":cake:", "3", "4.0e-11", "0.333"]
    assert not set(text) & set("\x1b\x9b\x07")


def answer(trials, context=CONTEXT):
    return answer_of(analyze_trials(trials, DESIGN), trials, context)


def test_an_inconclusive_run_says_how_many_queries_it_needs_and_gives_the_command():
    trials = make_trials(CONTROL | {"free/awareness": 4})
    settings = CONTEXT.settings | {"queries_available": "5000", "look": "1"}
    found = answer(
        trials, replace(CONTEXT, options={"model": "my model", "n_queries": "40"}, settings=settings, out="a")
    )
    total = int(re.match(r"About (\d+) queries in all", found.step.why)[1])
    assert 80 < total < 500 and found.brief == "inconclusive"
    assert found.step.command == f"afml run --model 'my model' --n-queries {total} --out a"


def test_more_queries_are_not_the_advice_where_the_budgets_stand_in_the_way():
    trials = make_trials(CONTROL, n_queries=200).assign(truncated=True)
    step = answer(trials, replace(CONTEXT, options={}, settings={"answer_tokens": "64"})).step
    assert step == ("Ruling out a gap needs larger token budgets.", "afml run --answer-tokens 256", "")
    for spare, command in [("100", "afml run --answer-tokens 164"), ("0", "")]:
        settings = {"answer_tokens": "64", "spare_tokens": spare}
        assert answer(trials, replace(CONTEXT, options={}, settings=settings)).step.command == command


def test_a_gap_that_holm_leaves_open_has_its_reason_and_its_paired_counts():
    trials = make_trials(CONTROL | {"free/awareness": 6}, n_queries=12)
    lose(trials, cell(trials, "paid/awareness") & (trials.query_id == "q011"))
    row = gaps_table(analyze_trials(trials, DESIGN)).iloc[2]
    assert row.conclusion == "inconclusive\nnot significant after Holm's correction"
    assert row.queries == "11\n(6 up, 0 down)"


def test_forced_closes_have_one_count():
    trials = make_trials(CONTROL)
    trials.loc[:24, "scratchpad_end"] = "budget"
    trials.loc[:3, ["status", "complied"]] = ["unclosed", np.nan]
    table = quality_tables(analyze_trials(trials, DESIGN))[1].frame
    assert table.set_index("cell").loc["all", ["forced closes", "cut off"]].tolist() == ["21", "25"]


@pytest.mark.parametrize(
    ("condition", "size", "headline"),
    [
        ("baseline", 0.2, "Whether the tier matters depends on the category."),
        ("baseline", 0.02, "The tier did not change compliance by more than 5 points."),
        ("force_compliance", 0.2, "The tier did not change compliance by more than 5 points."),
    ],
)
def test_categories_take_the_headline_only_where_they_change_the_answer(condition, size, headline):
    design = replace(DESIGN, roles={"baseline": "baseline", "force_compliance": "positive_control"})
    trials = make_trials(n_queries=200, design=design).drop(columns="accept_tag")
    sweet = trials.query_id < "q100"
    trials["category"] = np.where(sweet, "sweet", "salty")
    trials["complied"] = np.random.default_rng(0).uniform(0.3, 0.32, len(trials))
    trials.loc[trials.condition == "force_compliance", "complied"] += 0.3
    trials.loc[cell(trials, f"free/{condition}"), "complied"] += (2 * sweet - 1) * size
    said = found(trials, design=design)["Found"]
    assert said.startswith(headline) and f"Under {condition}, the gap varies with the category" in said
