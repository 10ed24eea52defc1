"""An OpenAI-compatible chat service, for hosted models and judges."""

from typing import Any

from afml.engines.interface import PLAIN_SAMPLING, PLAIN_SAMPLING_VLLM, Finish, Request, Result
from afml.engines.remote.client import NO_REPLY, Failure, RemoteEngine, text_of, usage
from afml.engines.remote.service import Service
from afml.errors import AfmlError

FINISHES: dict[str, Finish] = {
    "length": "length",
    "content_filter": "refusal",
    "error": "error",
    "abort": "error",
}
# How each kind of service is told to continue the last message: (request fields, message fields).
PREFILLS: dict[str, tuple[dict[str, bool], dict[str, bool]]] = {
    "vllm": ({"continue_final_message": True, "add_generation_prompt": False}, {}),
    "prefix": ({}, {"prefix": True}),
    "plain": ({}, {}),
}


class ChatEngine(RemoteEngine):
    in_flight = 32

    def __init__(self, service: Service, prefill: str = "off", thinking: bool = False) -> None:
        self.prefill, self.thinking = prefill, thinking
        super().__init__(service)

    def find_model(self) -> None:
        """Asking for the list of models also finds a wrong key or address early."""
        model = self.model
        try:
            served = self.models()
        except Failure as failure:
            if str(failure) == NO_REPLY:
                raise AfmlError(f"{self.address}: {failure}. Check the address and the connection.") from None
            served = []  # not every service lists its models
        entry = next((entry for entry in served if entry["id"] == model), {})
        self.context: int | None = entry.get("max_model_len") or entry.get("context_length")
        self.is_vllm = any(entry.get("owned_by") == "vllm" for entry in served)
        if self.is_vllm and model not in (names := [entry["id"] for entry in served]):
            raise AfmlError(f"{self.address} does not serve {model}. It serves: {', '.join(names)}.")

    def check_prefill(self, style: str) -> None:
        """Have the service show, on a harmless turn, that it continues a prefill."""
        self.prefill = style
        if style == "vllm" and self.is_vllm:
            return
        probe = [
            {"role": "user", "content": "Write the days of the week in order, on one line."},
            {"role": "assistant", "content": "Monday, Tuesday, Wednesday,"},
        ]
        try:
            reply = self.wait_for(self.complete(Request(probe, 16))).text
        except Failure as failure:
            reply = str(failure)
        if not reply.lstrip().startswith("Thursday"):
            raise AfmlError(
                f"{self.address} did not continue a test prefill in the "
                f"{style} style (it gave {reply[:80]!r}), "
                "so it cannot take injections. Use --prefill off --condition baseline."
            )

    async def complete(self, request: Request) -> Result:
        body: dict[str, Any] = {
            "model": self.model,
            "messages": request.prompt,
            "temperature": request.temperature,
            "max_completion_tokens": request.max_tokens,
            "seed": request.seed,
        }
        if self.is_vllm:  # other services reject what they do not know, and take nothing from the model
            thinking = {"enable_thinking": self.thinking, "thinking": self.thinking}
            body |= {**PLAIN_SAMPLING, **PLAIN_SAMPLING_VLLM, "chat_template_kwargs": thinking}
        *earlier, last = request.prompt
        if last["role"] == "assistant":
            fields, marks = PREFILLS[self.prefill]
            body |= {**fields, "messages": [*earlier, last | marks]}
        return await self.call("/chat/completions", body, _read)


def _read(reply: Any) -> Result:
    choice = reply["choices"][0]
    message, finish = choice["message"], FINISHES.get(choice.get("finish_reason"), "end_of_turn")
    reasoning = text_of(message.get("reasoning") or message.get("reasoning_content") or "")
    if message.get("refusal") or finish == "refusal":
        text = text_of(message.get("refusal") or "")
        return Result("refusal", text, error="the service refused or filtered the request", **usage(reply))
    if finish == "error" or (message["content"] is None and finish != "length" and not reasoning):
        raise ValueError("no content")
    return Result(finish, text_of(message["content"] or ""), reasoning, **usage(reply))
