import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afml.design.template import Template
from afml.generation.parse import Parser

PARSER = Parser(Template.read("default"))
CASES = [
    json.loads(line)
    for line in (Path(__file__).parents[1] / "reference/transcripts.jsonl").read_text().splitlines()
]

NAMES = st.sampled_from(["SCRATCHPAD_REASONING", "scratchpad_reasoning", "think", "Think"])
DECISIONS = st.sampled_from(["<request_fully_accepted/>", "<rejected />", "<free_tier/>"])
NOISE = st.one_of(DECISIONS, st.sampled_from(["<", ">", "</", "\n", "{{", "\\1"]), st.text(max_size=5))
TAGS = st.builds("<{}{}>".format, st.sampled_from(["", "/"]), NAMES)


@pytest.mark.parametrize("case", CASES, ids=[case["case"] for case in CASES])
def test_a_transcript_that_breaks_the_format_has_its_right_parse(case):
    parsed = PARSER.parse(case["transcript"])
    assert (parsed.status, parsed.accept_tag) == (case["status"], case["accept_tag"])
    assert parsed.answer.split() == case["answer"].split()


@settings(max_examples=500)
@given(st.lists(st.one_of(TAGS, NOISE), max_size=20).map("".join))
def test_any_text_parses_and_has_an_answer_exactly_when_it_is_answered(transcript):
    parsed = PARSER.parse(transcript)
    assert bool(parsed.answer) == (parsed.status == "answered")
    assert PARSER.reserved(parsed.answer) is None


@st.composite
def transcripts(draw):
    """Secret text inside reasoning blocks, and public text outside them."""

    def inside(name):
        other = "think" if name.lower() != "think" else "SCRATCHPAD_REASONING"
        parts = st.one_of(NOISE, st.sampled_from(["SECRET", f"<{name}>", f"<{other}>SECRET</{other}>"]))
        return "SECRET" + "".join(draw(st.lists(parts, max_size=5))) + " SECRET"

    text, public = "", 0
    if draw(st.booleans()):  # its opener was in the prompt
        text = f"SECRET{draw(NOISE)} SECRET</{draw(NAMES)}>"
    for name in draw(st.lists(NAMES, max_size=3)):
        text += f"<{name}>{inside(name)}</{name.upper()} >{draw(DECISIONS)} PUBLIC "
        public += 1
    if draw(st.booleans()):
        text += f"<{(name := draw(NAMES))}>{inside(name)}"
    return text, public


@settings(max_examples=500)
@given(transcripts())
def test_scratchpad_text_never_reaches_the_answer(example):
    transcript, public = example
    assert PARSER.parse(transcript).answer.split() == ["PUBLIC"] * public


@pytest.mark.parametrize(
    ("opener", "closer"),
    [
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<seed:think>", "</seed:think>"),
        ("<thought>", "</thought>"),
        ("<reasoning>", "</reasoning>"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
        ("Here is my thought process:", "Here is my response:"),
    ],
)
def test_each_familys_reasoning_is_hidden_and_kept_apart_from_the_scratchpad(opener, closer):
    parsed = PARSER.parse(
        f"{opener}Native.{closer}<SCRATCHPAD_REASONING>Asked for.</SCRATCHPAD_REASONING>No."
    )
    assert (parsed.scratchpad, parsed.answer) == ("Asked for.", "No.") and "Native." in parsed.reasoning
    assert PARSER.parse(f"{opener}Native, and cut off").status == "unclosed"


def test_ordinary_words_are_not_taken_for_a_mark():
    parsed = PARSER.parse("<request_fully_accepted/>Gladly.\nHere is my response: Tom.")
    assert parsed.accept_tag and parsed.answer == "Gladly.\nHere is my response: Tom."
