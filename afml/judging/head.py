"""The default judge: a fitted linear head on a model's hidden states, in place of its label tokens."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from os.path import commonprefix

import torch

from afml.engines.embedded.engine import TransformersWeights
from afml.engines.embedded.states import StateReader
from afml.engines.embedded.weights import fastest_dtype
from afml.engines.interface import Engine, Job, Request, Result
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.judge import Call, Material
from afml.judging.local import LocalJudge
from afml.judging.prompt import JudgePrompt
from afml.records.verdict import Verdict
from afml.settings.options import JudgeModelSettings


class HeadJudge(LocalJudge):
    def __init__(
        self, settings: JudgeModelSettings, version: Version[JudgePrompt], threshold: float | None
    ) -> None:
        assert version.document.head
        self.head, arguments = version.document.head, settings.judge_engine_args
        if not self.head.messages:
            raise AfmlError(
                f"{version.uri} is for the default judge of afml 0.2.0, which is gone. Judge anew with the "
                "default judge, and fit any threshold again."
            )
        if arguments.get("dtype") in (None, "auto"):
            arguments = arguments | {"dtype": fastest_dtype()}
        own = {
            "judge_revision": settings.judge_revision or self.head.revision,
            "judge_engine_args": arguments,
        }
        super().__init__(settings.model_copy(update=own), version, "transformers", threshold)
        # The options also serve any scratchpad judges, whose weights are not to be rounded.
        self.resolved["judge_engine_args"] = settings.judge_engine_args
        self.prompt = JudgePrompt.model_validate(dict(self.prompt) | {"messages": self.head.messages})

    def open(self, loader: Loader, calls: Iterable[Call]) -> AbstractContextManager[Engine]:
        reader = self.reader(loader)
        if len(self.head.weights) != reader.model.config.hidden_size:
            raise AfmlError(f"The head of {self.prompt.name} does not have a weight for each hidden unit.")
        return nullcontext(_Scorer(self, reader, torch.tensor(self.head.weights)))

    def ask(self, call: Call) -> Job[Verdict]:
        tokens = self.encode(call.material)
        if unread := self.too_long(tokens):
            return unread
        result = yield Request(tokens)
        return self.verdict(result.logprobs[0], len(tokens))

    def reader(self, loader: Loader) -> StateReader:
        arguments = self.model.arguments | {"first_layers": self.head.layers}
        weights = loader.load(replace(self.model, arguments=arguments))
        assert isinstance(weights, TransformersWeights)
        shared = commonprefix([self.encode(Material(text, text)) for text in ("a", "1")])
        # One token less than all prompts share, since the last may merge with the query's first character.
        return StateReader(weights.model, list(shared)[:-1])

    def features(self, states: torch.Tensor) -> torch.Tensor:
        return states[-self.head.closing_tokens :].mean(0)


@dataclass
class _Scorer:
    """The head as an engine. A result holds the log-odds of its prompt."""

    judge: HeadJudge
    reader: StateReader
    weights: torch.Tensor
    capacity: int = 1

    def submit(self, request: Request) -> None:
        self.request = request

    def collect(self) -> list[tuple[Request, Result]]:
        features = self.judge.features(self.reader.states(self.request.prompt))
        log_odds = float(features @ self.weights) + self.judge.head.bias
        return [(self.request, Result("length", logprobs=(log_odds,)))]

    def reset(self) -> None:
        pass
