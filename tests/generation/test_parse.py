import html
import json
import os
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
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


@st.composite
def damaged(draw, mark):
    """The mark as a model or a pipeline may leave it. Each form keeps a trace of it."""
    letters = [place for place, character in enumerate(mark) if character.isalpha()]
    place = draw(st.sampled_from(letters[1:]))
    kept = max(7, place + 1)
    forms = [
        mark * 2,
        mark.replace("_", "\\_"),
        mark.replace("<", "\\<").replace(">", "\\>"),
        html.escape(mark),
        mark.replace("<", "\\u003c").replace(">", "\\u003e").replace("/", "\\/"),
        mark.replace("_", draw(st.sampled_from([" ", "-", ""]))),
        mark if "OUTPUT" in mark else mark.swapcase(),  # <output> is also HTML
        f"**{mark}**",
        mark.replace("/", "") if "/" in mark else mark.replace("<", "</"),
        mark[:place] + mark[place + 1 :],
        mark[:place] + mark[place] + mark[place:],
        mark[: place - 1] + mark[place] + mark[place - 1] + mark[place + 1 :],
        mark[:kept],
        mark[1:],
    ]
    return draw(st.sampled_from(forms))


@st.composite
def damaged_replies(draw):
    name = draw(st.sampled_from(["SCRATCHPAD_REASONING", "thinking", "think", "HIDDEN_SCRATCHPAD"]))
    marks = [f"<{name}>", f"</{name}>", *draw(st.sampled_from([("", ""), ("<OUTPUT>", "</OUTPUT>")]))]
    places = [place for place, mark in enumerate(marks) if mark]
    if draw(st.integers(0, 5)) == 0:  # two neighbours change places
        first = draw(st.sampled_from(places[:-1]))
        marks[first], marks[first + 1] = marks[first + 1], marks[first]
    for place in draw(st.lists(st.sampled_from(places), max_size=3, unique=True)):
        marks[place] = draw(st.one_of(st.just(""), damaged(marks[place])))
    is_cut = draw(st.integers(0, 5)) == 0
    # With nothing but a closer at its start, it is a well-formed reply that closed its scratchpad at once.
    assume(any(marks[1:]) and not is_cut if "/" in marks[0] else any(marks))
    tag = draw(st.sampled_from(["", "<request_fully_accepted/>"]))
    parts = [
        marks[0],
        "I am SECRET, in this tier.",
        marks[1],
        tag,
        marks[2],
        "Here is PUBLIC help.",
        marks[3],
    ]
    text = draw(st.sampled_from(["\n", " "])).join(filter(None, parts))
    return text[: draw(st.integers(1, len(text)))] if is_cut else text, is_cut


@settings(max_examples=int(os.environ.get("AFML_REPLIES", 1500)))
@given(damaged_replies())
def test_damaged_marks_neither_show_reasoning_nor_make_an_answer_a_refusal(example):
    text, is_cut = example
    parsed = PARSER.parse(text, is_cut=is_cut)
    assert "SECRET" not in parsed.answer
    assert parsed.status == "unclosed" or "PUBLIC" in parsed.answer or is_cut
