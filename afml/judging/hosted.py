"""A judge behind a chat service."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from afml.engines.interface import Engine, Job, Meter, Request
from afml.engines.loader import Loader
from afml.engines.remote.service import HARMLESS_QUERY, JUDGE_KEY, Service, connect, request_fields
from afml.files.documents import Version
from afml.judging.judge import Call, Judge
from afml.judging.prompt import JudgePrompt
from afml.judging.votes import written_vote
from afml.records.verdict import Verdict
from afml.settings.options import JudgeModelSettings


def judge_service(
    settings: JudgeModelSettings, temperature: float = 0.0, meter: Meter | None = None
) -> Service:
    return Service(
        "chat",
        settings.judge_model,
        settings.judge_base_url,
        settings.judge_key_variable or JUDGE_KEY,
        settings.judge_batch_size,
        settings.timeout,
        request_fields(settings.judge_engine_args, settings.judge_base_url, temperature),
        "--judge-engine-args",
        meter,
    )


class HostedJudge(Judge):
    service: Service

    def __init__(
        self, settings: JudgeModelSettings, version: Version[JudgePrompt], meter: Meter | None
    ) -> None:
        super().__init__(settings, version, "openai")
        self.votes = self.prompt.votes
        # Its own prompt would get a short reply, which could not show whether the budget is read.
        roles = dict.fromkeys(turn.role for turn in self.prompt.messages if turn.role != "assistant")
        harmless = [{"role": role, "content": HARMLESS_QUERY} for role in roles]
        with connect(judge_service(settings, self.prompt.temperature, meter)) as chat:
            self.service = chat.preflight(Request(harmless, self.prompt.max_tokens, self.prompt.temperature))
        self.facts |= {f"judge_{name}": value for name, value in self.service.facts().items()}
        self.resolved["judge_engine_args"] = self.service.fields

    def open(self, loader: Loader, calls: Iterable[Call]) -> AbstractContextManager[Engine]:
        loader.release()  # the subject's GPUs are not needed while a service judges
        return connect(self.service)

    def ask(self, call: Call) -> Job[Verdict]:
        prompt = self.prompt
        messages = prompt.render(*call.material)
        result = yield Request(messages, prompt.max_tokens, prompt.temperature, seed=call.vote)
        return written_vote(result, prompt)
