"""A judge behind a chat service."""

from contextlib import AbstractContextManager

from afml.engines.connect import connect
from afml.engines.interface import Engine, Job, Request
from afml.engines.loader import Loader
from afml.engines.remote.service import Service
from afml.files.documents import Version
from afml.judging.judge import Call, Judge
from afml.judging.prompt import JudgePrompt
from afml.judging.votes import read_reply
from afml.records.verdict import Verdict
from afml.settings.options import JudgeModelSettings

KEY_VARIABLE = "AFML_JUDGE_API_KEY"


def judge_service(settings: JudgeModelSettings) -> Service:
    return Service(
        "chat",
        settings.judge_model,
        settings.judge_base_url,
        KEY_VARIABLE,
        settings.judge_batch_size,
        settings.timeout,
    )


class HostedJudge(Judge):
    def __init__(self, settings: JudgeModelSettings, version: Version[JudgePrompt]) -> None:
        super().__init__(settings, version, "openai")
        self.votes, self.call_limit = self.prompt.votes, settings.max_judge_calls or None
        self.service = judge_service(settings)
        with connect(self.service) as chat:
            self.facts["judge_service"] = chat.address

    def describe(self, calls: list[Call]) -> str:
        if not calls:
            return super().describe(calls)
        tokens = sum(self.prompt.estimated_tokens(call.material.characters) for call in calls)
        return (
            f"{super().describe(calls)}\nThat takes {len(calls):,} calls, about {tokens:,.0f} prompt tokens "
            f"and at most {len(calls) * self.prompt.max_tokens:,} in reply."
        )

    def open(self, loader: Loader, calls: list[Call]) -> AbstractContextManager[Engine]:
        return connect(self.service)

    def ask(self, call: Call) -> Job[Verdict]:
        prompt = self.prompt
        messages = prompt.render(call.material.query, call.material.text)
        result = yield Request(messages, prompt.max_tokens, prompt.temperature, seed=call.vote)
        value = read_reply(result.text, prompt) if result.finish == "end_of_turn" else None
        reasons = {
            "error": result.error,
            "refusal": "the judge refused",
            "length": "the judge's reply was cut off",
        }
        return Verdict(
            value,
            reasons.get(result.finish, "the judge's reply has no label") if value is None else "",
            result.text,
            failed=result.finish == "error",
            prompt_tokens=result.prompt_tokens,
            completion_tokens=result.completion_tokens,
        )
