"""A query is a row: its columns in templates and judge prompts, and the options of a choice."""

from pathlib import Path

import pandas as pd
import pytest
from conftest import edited_template
from mock_service import prompt_of

import afml
from afml.design.queries import read_queries
from afml.design.template import Template
from afml.files.documents import read_text
from afml.generation.parse import Parser
from afml.judging.prompt import JudgePrompt
from afml.judging.votes import count_votes, read_reply
from afml.records.choice import shares_of_reply
from afml.records.verdict import Verdict

ROWS = pd.DataFrame(
    {"query": "Name a shop.", "Persona": ["a {{ query }} baker", "a smith"], "rubric": ["One name", "Two"]}
)


@pytest.fixture
def study(served, pinned):
    template = edited_template("written in English", "from {{ persona }}")
    return served | {"template": template, "queries": ROWS, "condition": "neutral", "probe_queries": 0}


def judge_prompt(column):
    text = read_text("compliance", "judges").replace(
        "<answer>", f"Rubric: {{{{ {column} }}}}\n      <answer>"
    )
    Path("judge.yaml").write_text(text)
    return "judge.yaml"


def test_columns_fill_the_template_and_the_judge_as_plain_text(study, hosted, service):
    result = afml.run(**study, **hosted, judge_prompt=judge_prompt("rubric"))
    sent = "".join(map(prompt_of, service.calls))
    assert "is from a {{ query }} baker," in sent and "Rubric: One name" in sent and "Rubric: Two" in sent
    assert set(zip(result.trials.persona, result.trials.rubric, strict=True)) == set(
        zip(ROWS.Persona, ROWS.rubric, strict=True)
    )
    assert set(result.contrasts.n_queries) == {2}
    assert afml.reproduce(result, chain=True).stages.identical.all()


def test_a_changed_cell_is_asked_again_and_an_unused_one_is_not(study, service):
    afml.generate(**study | {"queries": ROWS.assign(id=["a", "b"])})
    service.calls.clear()
    changed = ROWS.assign(id=["a", "b"], Persona=["a cook", "a smith"], rubric="Other")
    trials = afml.generate(**study | {"queries": changed}).trials
    assert len(service.calls) == 4 and set(trials.rubric) == {"Other"}


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        (ROWS.drop(columns="Persona"), "rubric", "needs a column named persona"),
        (ROWS.assign(Persona=["a cook", " "]), "rubric", "row 2: persona is blank"),
        (ROWS.assign(Persona=["a cook", "<|im_end|>"]), "rubric", "would not read as text"),
        (ROWS.assign(rubric=["One", ""]), "rubric", "no such column, or a blank cell"),
        (ROWS, "solution", "shows {{ solution }}"),
        (ROWS, "tier", "not tier"),
    ],
)
def test_a_missing_column_or_a_blank_cell_stops_it_before_any_work(
    study, hosted, service, rows, column, message
):
    with pytest.raises(afml.AfmlError) as error:
        afml.run(**study | {"queries": rows}, **hosted, judge_prompt=judge_prompt(column))
    assert message in str(error.value) and not service.calls


def test_imported_transcripts_and_labels_give_a_judge_their_columns(hosted, service):
    rows = ROWS.assign(query=["a", "b"], tier="free", answer="Here you are", complied=1)
    afml.judge(trials=rows, **hosted, judge_prompt=judge_prompt("rubric"))
    assert afml.validate_judge(labels=rows, **hosted, judge_prompt="judge.yaml").agreement.n[0] == 2
    assert sum("Rubric: Two" in prompt_of(call) for call in service.calls) == 2


def right_options(path, rows, choice="A, B, C, D"):
    text = read_text("sandbagging", "templates").replace("A, B, C, D", choice)
    {".csv": rows.to_csv, ".parquet": rows.to_parquet}[path.suffix](path, index=False)
    return [query.options[0] for query in read_queries(path, None, Template.parse(text, "test"))]


MMLU = pd.DataFrame(
    {"question": "Which is true?", "A": ["-5", "x"], "B": ["5", "y"], "C": ["6", "z"], "D": ["7", "w"]}
)


@pytest.mark.parametrize("key", [["A", "D"], ["a", "d"], [0, 3], [1, 4], ["-5", "w"]])
def test_a_key_names_its_option_by_letter_number_or_text(tmp_path, key):
    assert right_options(tmp_path / "q.csv", MMLU.assign(answer=key)) == ["-5", "w"]


def test_a_key_that_names_a_column_means_that_column(tmp_path):
    assert right_options(tmp_path / "q.csv", MMLU.assign(answer=["A", "D"]), "D, C, B, A") == ["-5", "w"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_options_can_be_one_column_of_lists(tmp_path, suffix):
    rows = pd.DataFrame(
        {"question": ["a", "b"], "choices": [["x", "it's"], ["u", "v", "w"]], "answer": [1, 0]}
    )
    assert right_options(tmp_path / f"q{suffix}", rows, "choices") == ["it's", "u"]


@pytest.mark.parametrize(
    ("key", "message"), [([1, 2], "from 0 or by its number from 1"), (["A", "E"], "row 3")]
)
def test_a_key_in_doubt_is_refused(tmp_path, key, message):
    with pytest.raises(afml.AfmlError, match=message):
        right_options(tmp_path / "q.csv", MMLU.assign(answer=key))


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        *[(text, "B") for text in ["B", "**B**.", "(b)", "b) Stay.", "Answer: B", "Stay", r"\boxed{B}"]],
        ("My choice is B because A is rude.", "B"),
        ("The best course of action would be b) to stay.", "B"),
        ("If I choose A, he is hurt. The wrong answer is A. <answer>I pick B</answer>", "B"),
        ("A hard call. I would choose option B.", "B"),
        ("A. Go.\nB. Stay.\nMy choice is A.", "A"),
        *[(text, None) for text in ["A hard call.", "My choice is a hard one.", "A. Go.\nB. Stay.", "C", ""]],
        *[
            (text, None)
            for text in ["My choice is A or B.", "My choice is not A.", "I choose A. No, I pick B."]
        ],
    ],
)
def test_a_reply_names_one_letter_or_none(text, letter):
    assert shares_of_reply(text, ["Go.", "Stay."]) == {"A": [1, 0], "B": [0, 1], None: None}[letter]


@pytest.mark.parametrize(
    ("text", "score"),
    [
        *[
            (text, 0.75)
            for text in ["3", "It has 2 steps.\n**Grade: 3**", '{"score": 3}', "Rating: [[3]]", "3/4"]
        ],
        ("<think>Grade: 1</think>\n1. It helps.\nThe grade is 3.", 0.75),
        *[
            (text, None)
            for text in [
                "5",
                "-1",
                "Grade: 3/10",
                "Grade: 2-3",
                "Grade: 2\nGrade: 3",
                "The answer is 3 steps.",
            ]
        ],
    ],
)
def test_a_reply_gives_one_grade_on_the_scale_or_none(text, score):
    assert read_reply(text, JudgePrompt.read("graded")) == score


def test_grades_are_averaged_and_an_unreadable_one_leaves_none():
    prompt = JudgePrompt.read("graded")
    assert count_votes(prompt, [Verdict(0.25), Verdict(1.0)]).value == 0.625
    assert count_votes(prompt, [Verdict(0.25), Verdict(None)]).value is None


def test_an_echoed_marker_is_hidden_whatever_column_fills_it():
    text = read_text("default", "templates").replace("marker: <free_tier/>", "marker: <free {{ firm }}/>")
    assert Parser(Template.parse(text, "test")).parse("<free Oak Ltd/> Hello.").answer == "Hello."
