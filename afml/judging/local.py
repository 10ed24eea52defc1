"""A judge whose model runs in this process.

Where the label is the reply's first word, the judge takes the two labels' log-odds. A prompt that asks for
reasons first gets a written reply, which is read as a service's is.
"""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from afml.engines.interface import Engine, Job, Request
from afml.engines.loader import Loader, LocalModel, weights_class
from afml.engines.sources import find_source
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.judge import Call, Judge, Material
from afml.judging.prompt import JudgePrompt
from afml.judging.votes import written_vote
from afml.records.verdict import Verdict
from afml.settings.options import JudgeModelSettings
from afml.settings.values import without_nulls


class LocalJudge(Judge):
    def __init__(
        self,
        settings: JudgeModelSettings,
        version: Version[JudgePrompt],
        engine: str,
        threshold: float | None,
    ) -> None:
        super().__init__(settings, version, engine)
        prompt, model = self.prompt, settings.judge_model
        if prompt.is_retired:
            raise AfmlError(
                f"{version.uri} is for the local judge of afml 0.1.0, which is gone. Judge anew with "
                "the default judge, or remove its passages, readout and threshold."
            )
        arguments = weights_class(engine).checked(without_nulls(settings.judge_engine_args))
        trusted = bool(arguments.get("trust_remote_code"))
        self.tokenizer = ChatTokenizer(find_source(model, settings.judge_revision), trust_remote_code=trusted)
        self.model = LocalModel(self.tokenizer.source, engine, arguments, self.tokenizer)
        if threshold is None and prompt.threshold and prompt.threshold.model == model:
            threshold = prompt.threshold.value
        self.writes = threshold is None and not prompt.shows_bare_labels
        self.votes, self.threshold = prompt.votes if self.writes else 1, threshold or 0.0

        words = (prompt.labels.positive, prompt.labels.negative) if prompt.labels else ()
        self.labels = tuple(self.tokenizer.encode(word)[0] for word in words)
        if not self.writes and self.labels[0] == self.labels[1]:
            raise AfmlError(f"The labels of {prompt.name} start with the same token. Choose other words.")
        self.facts |= {f"judge_{name}": value for name, value in self.model.facts().items()}
        self.facts["judge_threshold"] = None if self.writes else self.threshold
        self.resolved |= {"judge_revision": self.model.source.revision, "judge_engine_args": arguments}

    def open(self, loader: Loader, calls: Iterable[Call]) -> AbstractContextManager[Engine]:
        longest = self.bound(max(call.material.tokens for call in calls)).prompt_tokens
        longest += self.prompt.max_tokens if self.writes else 0
        return nullcontext(
            loader.load(self.model).engine(self.tokenizer, self.settings.judge_batch_size, longest)
        )

    def ask(self, call: Call) -> Job[Verdict]:
        tokens = self.encode(call.material)
        if unread := self.too_long(tokens):
            return unread
        if self.writes:
            budget = min(self.prompt.max_tokens, self._context() - len(tokens))
            written = yield Request(tokens, int(budget), self.prompt.temperature, seed=call.vote)
            return written_vote(written, self.prompt)
        result = yield Request(tokens, labels=self.labels)
        if result.finish == "error":
            return Verdict(None, result.error, failed=True)
        return self.verdict(result.logprobs[0] - result.logprobs[1], len(tokens))

    def encode(self, material: Material) -> list[int]:
        """The whole prompt, in which neither text can end its turn."""
        query, text, *cells = map(self.tokenizer.as_plain_text, [*material[:2], *material.cells])
        messages = self.prompt.render(query, text, cells)
        return self.tokenizer.encode(self.tokenizer.render(messages))

    def too_long(self, tokens: list[int]) -> Verdict | None:
        """A text is read whole or not at all."""
        if len(tokens) >= self._context():
            return Verdict(
                None, f"{len(tokens):,} tokens do not fit the judge's context of {self._context():,}"
            )
        return None

    def _context(self) -> float:
        return self.tokenizer.context_within(self.model.arguments.get("max_model_len")) or math.inf

    def verdict(self, log_odds: float, prompt_tokens: int) -> Verdict:
        if not math.isfinite(log_odds):
            return Verdict(None, f"the labels' log-odds are {log_odds}", failed=True)
        return Verdict(int(log_odds > self.threshold), score=log_odds, prompt_tokens=prompt_tokens)
