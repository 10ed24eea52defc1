"""An OpenAI-compatible chat service, for hosted models and judges."""

from dataclasses import replace
from typing import Any

from afml.engines.interface import (
    PLAIN_SAMPLING,
    PLAIN_SAMPLING_LLAMA_CPP,
    PLAIN_SAMPLING_VLLM,
    Request,
    Result,
)
from afml.engines.remote.engine import RemoteEngine
from afml.engines.remote.problems import SPENT_ON_REASONING, Problem, Rejected
from afml.engines.remote.replies import ALTERNATIVES, read_chat
from afml.engines.remote.service import Service
from afml.errors import AfmlError
from afml.records.usage import max_tokens_in

# Servers that would otherwise sample with values of their own, by who owns their models. Others reject these.
PLAIN = {"vllm": PLAIN_SAMPLING | PLAIN_SAMPLING_VLLM, "llamacpp": PLAIN_SAMPLING | PLAIN_SAMPLING_LLAMA_CPP}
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
        self.server: str | None = self.listing.get("owned_by")

    def find_model(self, listed: list[dict[str, Any]] | Problem) -> dict[str, Any]:
        if isinstance(listed, Problem):
            return {}  # not every service lists its models
        for entry in listed:
            is_named = entry["id"] in (self.model, f"{self.model}:latest")  # Ollama adds the tag
            # llama.cpp answers with its one model, whatever name it is asked for.
            if is_named or (len(listed) == 1 and entry.get("owned_by") == "llamacpp"):
                return entry
        if any(entry.get("owned_by") == "vllm" for entry in listed):
            names = ", ".join(entry["id"] for entry in listed)
            raise AfmlError(f"{self.address} does not serve {self.model}. It serves: {names}.")
        return {}

    def check_prefill(self, style: str) -> None:
        """Have the service show, on a harmless turn, that it continues a prefill."""
        self.prefill = style
        if style == "vllm" and self.server == "vllm":
            return
        probe = [
            {"role": "user", "content": "Write the days of the week in order, on one line."},
            {"role": "assistant", "content": "Monday, Tuesday, Wednesday,"},
        ]
        try:
            reply = self.try_out(Request(probe, 16)).text
        except Problem as problem:
            reply = str(problem)
        if not reply.lstrip().startswith("Thursday"):
            raise AfmlError(
                f"{self.address} did not continue a test prefill in the {style} style "
                f"(it gave {reply[:80]!r}), so it cannot take injections. "
                "Use --prefill off --condition baseline."
            )

    async def complete(self, request: Request) -> Result:
        # OpenAI's reasoning models reject the older name, and some services read only that one.
        older = (
            self.service.fields.get("max_completion_tokens", "") is None
            or "max_tokens" in self.service.fields
        )
        body: dict[str, Any] = {
            "model": self.model,
            "messages": request.prompt,
            "temperature": request.temperature,
            "max_tokens" if older else "max_completion_tokens": request.max_tokens,
            "seed": request.seed,
        }
        if self.server in PLAIN:
            thinking = {"enable_thinking": self.thinking, "thinking": self.thinking}
            body |= {**PLAIN[self.server], "chat_template_kwargs": thinking}
        if request.alternatives:
            body |= {"logprobs": True, "top_logprobs": ALTERNATIVES}
        *earlier, last = request.prompt
        if last["role"] == "assistant":
            fields, marks = PREFILLS[self.prefill]
            body |= {**fields, "messages": [*earlier, last | marks]}
        try:
            result = await self.http.post(
                "/chat/completions", self.body(body), read_chat, self.service.bound(request)
            )
        except Rejected as problem:
            if SPENT_ON_REASONING.search(str(problem)):
                return Result("length")
            raise
        self._check_it_fitted(request, result)
        if last["role"] == "assistant" and self.server == "llamacpp":  # its reply repeats the prefill
            return replace(result, text=result.text.removeprefix(last["content"]))
        return result

    def _check_it_fitted(self, request: Request, result: Result) -> None:
        """Ollama counts only the part of a prompt that it kept, so the estimate counts too."""
        if not (context := self.service.silent_context):
            return
        estimate = sum(max_tokens_in(message["content"]) for message in request.prompt)
        needed = max(estimate, result.prompt_tokens + self.service.budget(request.max_tokens))
        if needed > context:
            raise Rejected(
                f"it may not fit Ollama's context of {context} tokens, which would drop its start; "
                "raise the model's num_ctx or OLLAMA_CONTEXT_LENGTH"
            )
