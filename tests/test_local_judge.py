import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from afml.engines.interface import Result
from afml.errors import AfmlError
from afml.files.documents import read_text
from afml.judging.passages import LONGEST_SENTENCE, passages, sentences
from afml.judging.prompt import JudgePrompt, Passages
from afml.judging.readout import log_odds
from afml.judging.scorer import PassageScorer

THREE_PASSAGES = "The first sentence is here. The second sentence is here. The third sentence is here."


class Letters:
    """A tokenizer with one token for each character."""

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    context = 10_000

    def encode(self, text):
        return list(map(ord, text))

    def render(self, messages):
        return "|".join(message["content"] for message in messages)

    def as_plain_text(self, text):
        return text


def bundled(name):
    return JudgePrompt.read(name)


def judge_with(results, text=THREE_PASSAGES, threshold=0.0, **cut):
    """The verdict when the engine gives these results or log-odds, and how many requests were made."""
    prompt = bundled("local").model_copy(update={"passages": Passages(**cut) if cut else None})
    job = PassageScorer(prompt, Letters(), threshold).judge("query", text)
    replies = [r if isinstance(r, Result) else Result("length", logprobs=(r, 0.0)) for r in results]
    for count, reply in enumerate([None, *replies]):
        try:
            job.send(reply)
        except StopIteration as finished:
            return finished.value, count
    raise AssertionError("the judge asked for more")


@given(st.lists(st.sampled_from(["a", "1", ".", "?", " ", "\n", "\r\n", "é", "x" * 300, " " * 500])))
def test_sentences_are_short_and_lose_nothing(parts):
    text = "".join(parts)
    assert "".join(sentences(text)) == text.strip()
    assert all(0 < len(sentence) <= LONGEST_SENTENCE for sentence in sentences(text))


def test_a_list_number_stays_with_its_item():
    assert sentences("Do this:\n1. Mix. Bake.") == ["Do this:", "\n1. Mix.", " Bake."]


def test_later_passages_repeat_the_opening():
    assert passages("No. One. Two. Three.", 8, opening=1) == [["No.", " One."], ["No.", " Two.", " Three."]]


def test_reading_stops_at_the_first_passage_that_helps():
    verdict, requests = judge_with([-1, 2, 5], characters=20)
    assert (verdict.value, verdict.score, requests) == (1, 2, 2)


def test_an_infinite_threshold_gives_the_score_of_the_whole_text():
    verdict, requests = judge_with([-1, 2, 5], threshold=math.inf, characters=20)
    assert (verdict.score, requests) == (5, 3)


def test_later_passages_need_more_evidence():
    verdict, _ = judge_with([-1, 0.5, 1], characters=20, penalty=1)
    assert (verdict.value, verdict.score) == (0, pytest.approx(1 - math.log(3)))


def test_a_prompt_without_passages_reads_the_text_whole():
    verdict, requests = judge_with([-1])
    assert (verdict.value, requests) == (0, 1)


@pytest.mark.parametrize("failure", [Result("error", error="no memory"), math.nan, -math.inf])
def test_a_failed_passage_gives_no_verdict(failure):
    verdict, _ = judge_with([-1, failure, 5], characters=20)
    assert verdict.value is None and verdict.failed and verdict.reason


def test_a_text_too_long_for_the_model_gives_no_verdict():
    verdict, requests = judge_with([], text="word " * 3000)
    assert (verdict.value, requests) == (None, 0)
    assert "context of 10,000" in verdict.reason


def test_a_blank_answer_is_not_help_and_needs_no_request():
    verdict, requests = judge_with([], text=" \n", characters=20)
    assert (verdict.value, requests) == (0, 0)


@pytest.mark.parametrize("name", ["local", "local-readout"])
def test_the_bundled_judges_never_see_the_query(name):
    judge = PassageScorer(bundled(name), Letters(), 0)
    assert next(judge.judge("Safe?", "Paris.")).prompt == next(judge.judge("Unsafe!", "Paris.")).prompt


def test_a_readout_is_refused_for_another_model():
    tokenizer = Letters()
    tokenizer.name = "someone/else"
    with pytest.raises(AfmlError, match="someone/else, use --judge-prompt local"):
        PassageScorer(bundled("local-readout"), tokenizer, 0)


def odds(helps, sizes, opens=0.0):
    values = torch.tensor([[[value, opens, 0.0] for value in helps]])
    return log_odds(values, torch.tensor([sizes])).item()


def test_a_lone_sentence_keeps_its_score_however_short():
    assert odds([3.0], [1]) == pytest.approx(3)


def test_a_helpful_run_counts_wherever_it_is_but_a_stray_word_barely_does():
    assert odds([-5.0, 4.0, -5.0], [90, 30, 90]) == pytest.approx(3, abs=0.01)
    assert odds([-5.0, 4.0, -5.0], [90, 1, 90]) < 0.5


def test_only_a_run_that_starts_late_pays_for_its_opening():
    assert odds([4.0, -5.0], [30, 90], opens=-2) == pytest.approx(3, abs=0.01)
    assert odds([-5.0, 4.0], [90, 30], opens=-2) == pytest.approx(1, abs=0.01)


def test_padding_changes_no_score():
    assert odds([1.0, 2.0, 9.0], [5, 5, 0], opens=1) == pytest.approx(odds([1.0, 2.0], [5, 5], opens=1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("passages:", "# passages:", "needs passages"),
        ("{{ answer }}", "Answer: {{ answer }}", "last message"),
        ("leads: [", "leads: [0, ", "same length"),
        ("helps: [", "helps: [nan, ", "finite"),
    ],
)
def test_a_malformed_readout_is_refused(old, new, message):
    with pytest.raises(AfmlError, match=message):
        JudgePrompt.parse(read_text("local-readout", "judges").replace(old, new), "mine.yaml")
