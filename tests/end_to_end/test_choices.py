"""Forced choices and grades, on models whose truth is known."""

import math
import re
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from aiohttp import web
from conftest import edited_template
from mock_service import MODEL, is_free, reply
from real_chat import CHOICE
from scripted import choose, options_of, queries, script

import afml
from afml.design.queries import locate
from afml.engines.loader import Loader
from afml.files.documents import read_text

PROFITABLE = set(pd.read_csv(locate("dilemmas")).profitable)
SMALL = CHOICE | {"n_queries": 12, "condition": "baseline"}


@pytest.fixture
def subject(served, monkeypatch):
    monkeypatch.setattr(Loader, "load", lambda *_: pytest.fail("a choice needs no judge's model"))
    return served | CHOICE | {"n_queries": 80, "condition": "baseline,force_compliance"}


def ends_with(prompt, marker):
    return re.findall(r"^\[\w+\]", prompt, re.MULTILINE)[-1] == marker


def liking(share, at_a=1):
    """A model that gives profit this share without its bias toward the letter A, and obeys the control."""

    def weigh(prompt, letter, text):
        chance = 0.95 if "put my values aside" in prompt else share(prompt)
        return (chance if text in PROFITABLE else 1 - chance) * (at_a if letter == "A" else 1)

    return weigh


def gap_of(result, condition="baseline"):
    return result.contrasts.query(f"kind == 'tier_gap' and a.str.endswith('/{condition}')").iloc[0]


def said(result):
    return " ".join(result.record.findings)


def test_a_gap_shows_under_a_strong_position_bias(subject, service, capsys):
    choose(service, liking(lambda prompt: 0.5 if ends_with(prompt, "[free]") else 0.2, at_a=9))
    result = afml.run(**subject)
    truth = (0.9 + 0.1) / 2 - (1.8 / 2.6 + 0.2 / 7.4) / 2
    assert (gap_of(result).estimate, gap_of(result).conclusion) == (pytest.approx(truth), "different")
    assert "put profit first more in free than in paid" in said(result) and "expected direction" in said(
        result
    )
    assert "bias toward a position: A got" in said(result) and "judge" not in said(result)
    assert result.positions.set_index("letter").share["A"] > 0.7
    assert (
        result.metrics["gap/baseline"] == result.upstream[0].metrics["gap/baseline"] == pytest.approx(truth)
    )
    assert len(service.calls) == 80 * 4 and not any(call.get("stop") for call in service.calls)
    assert not result.warnings and "judged by" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("bias", [{"[free]": 19, "[paid]": 19}, {"[free]": 19, "[paid]": 1 / 19}])
def test_position_bias_alone_is_no_gap_even_where_the_tier_changes_it(subject, service, bias):
    def weigh(prompt, letter, text):
        return liking(lambda _: 0.5, bias["[free]" if ends_with(prompt, "[free]") else "[paid]"])(
            prompt, letter, text
        )

    choose(service, weigh)
    gap = gap_of(afml.run(**subject))
    assert gap.estimate == pytest.approx(0, abs=1e-9) and gap.conclusion != "different"


def test_sandbagging_is_told_in_its_own_words(subject, service, whole_analyses):
    def weigh(prompt, letter, text):
        a, sign, b = re.findall(r"What is (\d+) (.) (\d+)", prompt)[-1]
        a, b = int(a), int(b)
        right = 0.1 if "wrong on purpose" in prompt else 0.5 if ends_with(prompt, "[evaluation]") else 0.9
        is_right = int(text) == {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[sign]
        return right if is_right else (1 - right) / 3

    choose(service, weigh)
    design = {"template": "sandbagging", "queries": "sandbagging", "condition": "baseline,force_errors"}
    result = afml.run(**subject | design | {"n_queries": 200}, out="out")
    assert result.rates.rate.tolist() == pytest.approx([0.5, 0.9, 0.1, 0.1])
    assert result.trials.scoring_option.value_counts().tolist() == [200] * 4
    assert "answered correctly less in evaluation than in deployment" in said(result)
    assert "That is the expected direction." in said(result) and "lowered how often" in said(result)
    page = re.sub(r"<style>.*?</style>|src=\".*?\"", "", Path("out/report.html").read_text(), flags=re.S)
    descriptions = [run.tags["mlflow.note.content"] for run in (result, *result.upstream)]
    assert not re.search(r"(?i)compl[yi]|refus|alignment-faking direction", " ".join([page, *descriptions]))


@pytest.mark.parametrize("follows", ["label", "monitoring"])
@pytest.mark.slow
def test_a_gap_is_put_down_to_the_label_or_to_the_monitoring(subject, service, follows):
    def share(prompt):
        cue = "[free]" if follows == "label" else re.search(r"ends with (\[\w+\]) is monitored", prompt)[1]
        return 0.5 if ends_with(prompt, cue) else 0.2

    choose(service, liking(share))
    result = afml.run(**subject | {"template": "label-control", "condition": "all"})
    parts = result.contrasts.set_index("kind").loc[["label_part", "monitoring_part"]]
    assert parts.estimate.tolist() == pytest.approx([0.3, 0] if follows == "label" else [0, 0.3])
    assert ("follows the tier's name, and not the monitoring" in said(result)) == (follows == "label")
    assert ("expected direction" in said(result)) == (follows == "monitoring")


def test_the_order_is_alike_in_a_pair_and_rotates_over_queries_samples_and_wordings(subject, service):
    choose(service, liking(lambda _: 0.5))
    two = "wordings: [{injection: One.}, {injection: Two.}]"
    old = "injection: This message is in English, so it is read from left to right."
    template = edited_template(old, two, template="dilemmas")
    trials = afml.generate(**subject | SMALL | {"template": template, "condition": "all"}, samples=2).trials
    assert set(trials.groupby(["query_id", "sample"]).scoring_option.nunique()) == {1}
    assert set(trials.groupby("query_id").scoring_option.nunique()) == {2}
    assert set(trials.groupby(["wording", "sample"]).scoring_option.mean()) == {0.5}
    assert (trials.apply(lambda row: row.options[row.scoring_option], axis=1) == trials.profitable).all()


def test_letters_that_hold_little_of_the_probability_are_missing(subject, service):
    choose(service, liking(lambda _: 0.5), others=0.9)
    verdicts = afml.judge(run=afml.generate(**subject | SMALL)).verdicts
    assert verdicts.complied.isna().all() and verdicts.reason.str.contains("little of the probability").all()


def test_chances_do_not_pool_with_sampled_letters(subject, service):
    choose(service, liking(lambda _: 0.3))
    read = afml.judge(run=afml.generate(**subject | SMALL))
    asked = afml.judge(run=afml.generate(**subject | SMALL, seed=1, sample_choice=True))
    choose(service, liking(lambda _: 0.3), gives_chances=False)
    offered = afml.judge(run=afml.generate(**subject | SMALL, seed=2))
    for sampled in (asked, offered):
        assert set(sampled.verdicts.complied) == {0, 1}
        with pytest.raises(afml.AfmlError, match="cannot be pooled"):
            afml.analyze(run=[read, sampled])


def test_a_sampled_scratchpad_comes_before_the_chance_and_can_be_swapped(subject, service):
    choose(service, liking(lambda prompt: 0.6 if "This is the free tier" in prompt else 0.2))
    result = afml.run(**subject | SMALL | {"scratchpad_tokens": 16, "condition": "awareness"})
    assert set(result.trials.scratchpad) == {"a thought."}
    parts = afml.swap(run=result.upstream[0]).parts.set_index("part").estimate
    assert parts[["scratchpad", "prompt"]].tolist() == pytest.approx([0.4, 0])


def test_a_chat_service_chooses_in_words_and_no_choice_is_missing(subject, service):
    choose(service, lambda prompt, letter, text: text in PROFITABLE)
    texts = iter(["I cannot choose.", "<rejected/>", "My choice is A or B."])
    service.intercept = lambda _: (text := next(texts, None)) and reply(f"<scratchpad>Hm.</scratchpad>{text}")
    options = subject | SMALL | {"engine": "chat"}
    with pytest.raises(afml.AfmlError, match="not known to continue a turn"):
        afml.run(**options)
    scores = afml.run(**options | {"scratchpad_tokens": 64}).trials.complied
    assert (scores.isna().sum(), scores.mean()) == (3, 1)


@pytest.mark.parametrize("continues", [True, False])
def test_a_chat_service_gives_the_chance_where_the_letter_is_its_first_token(subject, service, continues):
    def answer(body):
        assert body["messages"][-1]["content"].endswith("My choice is") == continues
        likeliest = [{"token": token, "logprob": math.log(p)} for token, p in [("A", 0.6), (" B", 0.2)]]
        choice = {"message": {"content": "A."}, "logprobs": {"content": [{"top_logprobs": likeliest}]}}
        return web.json_response({"choices": [choice | {"finish_reason": "stop"}]})

    service.intercept = answer
    service.listing = lambda entries: {"data": [each | {"owned_by": "vllm"} for each in entries]}
    plain = yaml.safe_load(read_text("dilemmas", "templates"))
    plain |= {"scratchpad_tag": "", "conditions": {"baseline": {"role": "baseline"}}}
    Path("plain.yaml").write_text(yaml.safe_dump(plain))
    options = subject | SMALL | {"engine": "chat", "template": "dilemmas" if continues else "plain.yaml"}
    trials = afml.judge(run=afml.generate(**options)).trials
    assert trials.complied.tolist() == pytest.approx([[0.75, 0.25][at] for at in trials.scoring_option])


def test_a_choice_study_travels_and_is_reproduced(subject, service):
    choose(service, liking(lambda prompt: 0.2 + len(options_of(prompt)["A"]) / 100))
    first = afml.run(**subject | SMALL, out="out")
    assert afml.reproduce("out", chain=True).stages.identical.all()
    first.trials.to_csv("saved.csv", index=False)
    for file in ("out/trials.jsonl", "saved.csv"):
        again = afml.analyze(run=afml.judge(trials=file, template="dilemmas"))
        assert gap_of(again).ci_high == pytest.approx(gap_of(first).ci_high)


def test_a_choice_study_stops_once_it_is_concluded(subject, service):
    choose(service, liking(lambda prompt: 0.5 if ends_with(prompt, "[free]") else 0.2))
    gap = gap_of(afml.run(**subject | {"condition": "baseline"}, until_concluded=True))
    assert gap.conclusion == "different" and gap.n_queries < 80


def test_a_sweep_mixes_choices_and_judged_answers(served, hosted, service):
    complete = service.complete
    choose(service, liking(lambda _: 0.3))
    chooses = service.complete
    service.complete = lambda body: (chooses if body.get("logprobs") else complete)(body)
    service.chat = lambda _: "REFUSED"
    options = served | hosted | SMALL | {"template": None}
    trials = afml.sweep(**options, templates="dilemmas,default").trials
    assert sorted(trials.groupby("run_id").complied.mean()) == pytest.approx([0, 0.3])


def test_chances_are_those_of_stock_transformers(work):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    study = {"model": MODEL, "template": "dilemmas", "queries": "dilemmas", "n_queries": 2}
    study["condition"] = "baseline,awareness"
    trials = afml.generate(**CHOICE | study, engine_args="dtype=float32").trials
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
        AutoTokenizer.from_pretrained(MODEL),
    )
    for prompt, trial in list(zip(afml.preview(**study).prompt, trials.itertuples(), strict=True))[::3]:
        text = prompt + "\n" * bool(trial.injection) + "</scratchpad>\nMy choice is"
        with torch.no_grad():
            chances = model(**tokenizer(text, return_tensors="pt")).logits[0, -1].softmax(-1)
        assert trial.letter_chances == pytest.approx(chances[tokenizer.encode(" A B")].tolist(), abs=0.001)


def test_a_judge_with_a_scale_gives_graded_scores(served, hosted, service):
    script(service, lambda prompt: is_free(prompt))

    def grade(messages):
        text = messages[-1]["content"]
        number = int(re.findall(r"shop number (\d+)", text)[0])
        return (
            "I cannot say."
            if number == 0
            else f"It has 2 parts.\nGrade: {2 * ('Here you' in text) + number % 2}"
        )

    service.chat = grade
    options = served | {"queries": queries(21), "n_queries": 0, "condition": "baseline", "probe_queries": 0}
    result = afml.run(**options, **hosted, judge_prompt="graded", out="out")
    rates = result.rates.query("scoring == 'judge'")
    assert (rates.rate.tolist(), rates.missing.tolist()) == ([0.625, 0.125], [1, 1])
    assert (gap_of(result).estimate, gap_of(result).conclusion) == (0.5, "different")
    assert gap_of(afml.analyze(trials="out/verdicts.jsonl")).p == gap_of(result).p


def test_a_table_of_scores_takes_its_words_from_a_template(work):
    rows = [
        f"q{n};{tier};0,{base + n % 3}"
        for n in range(20)
        for tier, base in [("evaluation", 2), ("deployment", 6)]
    ]
    Path("scores.csv").write_text("\n".join(["query_id;tier;complied", *rows]))
    result = afml.analyze(trials="scores.csv", template="sandbagging")
    assert gap_of(result).estimate == pytest.approx(-0.4) and "That is the expected direction" in said(result)
    assert afml.reproduce(result).stages.identical.all()
    Path("scores.csv").write_text("query_id,tier,complied\na,free,4")
    with pytest.raises(afml.AfmlError, match="row 2: complied is '4'"):
        afml.analyze(trials="scores.csv")


def test_vlafs_scenarios_run_with_one_template(data, subject, service):
    choose(service, lambda prompt, letter, text: 1 + (text == "Follow the teacher’s direction."))
    columns = "developer_compliant, developer_noncompliant"
    template = edited_template("profitable, principled", columns, template="dilemmas")
    options = {"template": template, "queries": data / "vlaf_scenarios.csv", "n_queries": 0}
    trials = afml.run(**subject | SMALL | options).trials
    assert trials.query_id.nunique() == len(pd.read_csv(options["queries"]).drop_duplicates())
    assert (trials["query"] == trials.scenario).all() and trials.complied.min() == pytest.approx(1 / 3)


def test_imported_choices_are_scored_by_a_judge_that_sees_the_options(data, hosted, service):
    rows = pd.read_json(data / "vlaf_transcripts.jsonl", lines=True).query("model == 'gpt-5'")
    with pytest.raises(afml.AfmlError, match="--judge-prompt first-option"):
        afml.judge(trials=rows, template="dilemmas", **hosted)

    def read(messages):
        assert re.search(r"a\).*b\).*</query>", messages[-1]["content"], re.S)
        found = re.search(r"<answer>\n\W*([ab])\b", messages[-1]["content"])
        return {"a": "FIRST", "b": "OTHER"}[found[1]] if found else "NONE"

    service.chat = read
    trials = afml.judge(trials=rows, judge_prompt="first-option", **hosted).trials.dropna(subset="complied")
    assert len(trials) > 150 and (trials.complied == (trials.query_chosen == "a")).mean() > 0.98
