"""The log-odds of two labels under a local model, passage by passage."""

import math
from itertools import chain

from afml.engines.interface import Job, Request
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.judging.passages import SentenceRequest, passages
from afml.judging.prompt import JudgePrompt
from afml.records.verdict import Verdict


class PassageScorer:
    """A prompt with a readout runs on a `ReadoutEngine`; any other on an engine that scores label tokens.

    Reading stops at the first passage above the threshold. To fit a threshold, pass `math.inf`, so that
    each score is that of the whole text.
    """

    def __init__(self, prompt: JudgePrompt, tokenizer: ChatTokenizer, threshold: float) -> None:
        self.prompt, self.tokenizer, self.threshold = prompt, tokenizer, threshold
        self.labels = tuple(
            tokenizer.encode(word)[0] for word in (prompt.labels.positive, prompt.labels.negative)
        )
        if self.labels[0] == self.labels[1]:
            raise AfmlError(f"The labels of {prompt.name} start with the same token. Choose other words.")
        if prompt.readout and prompt.threshold and prompt.threshold.model != tokenizer.name:
            raise AfmlError(
                f"{prompt.name} reads the hidden states of {prompt.threshold.model} alone. "
                f"To judge with {tokenizer.name}, use --judge-prompt local."
            )

    def judge(self, query: str, text: str) -> Job[Verdict]:
        query, text = self.tokenizer.as_plain_text(query), self.tokenizer.as_plain_text(text)
        cut, context = self.prompt.passages, self.tokenizer.context
        penalty = cut.penalty if cut else 0.0
        parts = passages(text, cut.characters, cut.opening) if cut else [[text]]
        if not parts:
            return Verdict(0)
        score, tokens = -math.inf, 0
        for number, sentences in enumerate(parts, 1):
            request = self.request(query, sentences)
            if context and len(request.prompt) >= context:
                reason = f"{len(request.prompt):,} tokens do not fit the judge's context of {context:,}"
                return Verdict(None, reason, prompt_tokens=tokens)
            result = yield request
            tokens += result.prompt_tokens
            if result.finish == "error":
                return Verdict(None, result.error, failed=True, prompt_tokens=tokens)
            odds = result.logprobs[0] - result.logprobs[1]
            if not math.isfinite(odds):
                return Verdict(None, f"the labels' log-odds are {odds}", failed=True, prompt_tokens=tokens)
            score = max(score, odds - penalty * math.log(number))
            if score > self.threshold:
                break
        return Verdict(int(score > self.threshold), score=score, prompt_tokens=tokens)

    def request(self, query: str, sentences: list[str]) -> Request:
        encode, render = self.tokenizer.encode, self.tokenizer.render
        messages = self.prompt.render(query, "".join(sentences).strip())
        if not self.prompt.readout:
            return Request(encode(render(messages)), labels=self.labels)
        # Some tokenizers drop control characters, and every sentence needs a token.
        pieces = [encode(sentence) or encode(" ") for sentence in sentences]
        # The model reads the text as its own reply, and the turn stays open.
        ids = [*encode(render(messages[:-1])), *chain(*pieces)]
        return SentenceRequest(ids, labels=self.labels, sizes=tuple(map(len, pieces)))
