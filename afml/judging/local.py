"""A judge whose model runs in this process, and needs no key."""

import math
from contextlib import AbstractContextManager, nullcontext

from afml.engines.interface import Engine, Job
from afml.engines.loader import Loader, LocalModel, weights_class
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.judging.judge import Call, Judge
from afml.judging.prompt import JudgePrompt
from afml.judging.scorer import PassageScorer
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
        arguments = weights_class(engine).checked(without_nulls(settings.judge_engine_args))
        trusted = bool(arguments.get("trust_remote_code"))
        self.tokenizer = ChatTokenizer(
            settings.judge_model, settings.judge_revision, trust_remote_code=trusted
        )
        if threshold is None:
            threshold = self._fitted_threshold()
        self.scorer = PassageScorer(self.prompt, self.tokenizer, threshold)
        self.model = LocalModel(
            settings.judge_model, self.tokenizer.revision, engine, arguments, self.tokenizer
        )
        self.facts |= {f"judge_{name}": value for name, value in self.model.facts().items()}
        self.facts["judge_threshold"] = threshold if math.isfinite(threshold) else None
        self.pinned |= {"judge_revision": self.model.revision, "judge_engine_args": arguments}

    def _fitted_threshold(self) -> float:
        fitted, model = self.prompt.threshold, self.settings.judge_model
        if not fitted or fitted.model != model:
            raise AfmlError(
                f"{self.prompt.name} has no threshold for {model}. Fit one with "
                "`afml validate-judge --fit --labels FILE`, or give --judge-threshold."
            )
        return fitted.value

    def open(self, loader: Loader, calls: list[Call]) -> AbstractContextManager[Engine]:
        weights = loader.load(self.model)
        if self.prompt.readout:
            from afml.engines.embedded.engine import TransformersWeights
            from afml.judging.readout import ReadoutEngine

            assert isinstance(weights, TransformersWeights)
            return nullcontext(ReadoutEngine(self.prompt, weights.model))
        longest = self.prompt.estimated_tokens(max(call.material.characters for call in calls))
        return nullcontext(weights.engine(self.tokenizer, self.settings.judge_batch_size, math.ceil(longest)))

    def ask(self, call: Call) -> Job[Verdict]:
        return self.scorer.judge(call.material.query, call.material.text)
