"""Reading a service's reply. Only a known normal ending is the model's own."""

import re
from typing import Any

from afml.engines.interface import Finish, Result
from afml.engines.remote.problems import TransientError
from afml.records.usage import Usage

NORMAL = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"}
LENGTH = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
BROKEN = {"error", "abort", "insufficient_system_resource", "network_error"}
FILTER = re.compile(
    r"filter|safety|refusal|recitation|prohibited|blocklist|spii|sensitive|guardrail|toxic|moderation"
)
ALTERNATIVES = 20  # the most that vLLM and OpenAI give
TEXTUAL = {"text", "output_text", "refusal", "thinking", "reasoning"}
UNKNOWN_ENDING = "the reply has an ending that afml does not know"


def read_ending(choice: dict[str, Any]) -> tuple[Finish, str]:
    """How the reply ended, and why if it was blocked. A router also gives its provider's own reason."""
    reason, native = (
        str(choice.get(name) or "").lower() for name in ("finish_reason", "native_finish_reason")
    )
    for each in (reason, native):
        if FILTER.search(each):
            return "blocked", f"the service's filter stopped the reply ({each})"
    if reason in BROKEN:
        raise TransientError(f"the service broke off the reply ({reason})")
    if reason in LENGTH or native in LENGTH:
        return "length", ""
    if reason in NORMAL:
        return "end_of_turn", ""
    # It may depend on the text, so it is neither an answer nor asked again.
    return "blocked", f"{UNKNOWN_ENDING} ({reason or 'none'})"


def read_chat(reply: dict[str, Any]) -> Result:
    if not reply.get("choices") and (reason := (reply.get("promptFeedback") or {}).get("blockReason")):
        return Result(
            "blocked", error=f"the service's filter stopped the request ({reason})", **details(reply)
        )
    choice = reply["choices"][0]
    finish, why = read_ending(choice)
    if finish == "blocked":
        return Result(finish, error=why, **details(reply))
    message = choice["message"]
    text, thought = _parts(message.get("content"))
    apart = [message.get(name) for name in ("reasoning", "reasoning_content", "thinking")]
    reasoning = next(("".join(_parts(each)) for each in apart if each), thought)
    refusal = text_of(message.get("refusal") or "")
    likeliest = read_alternatives(choice)
    return Result(
        finish, text or refusal, reasoning, alternatives=likeliest, declined=bool(refusal), **details(reply)
    )


def read_alternatives(choice: dict[str, Any]) -> tuple[tuple[str, float], ...]:
    """Of the first token, in the form of chat services or in the older one of /completions."""
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("content"):
        listed = logprobs["content"][0].get("top_logprobs") or []
        return tuple((each["token"], float(each["logprob"])) for each in listed)
    return tuple(((logprobs.get("top_logprobs") or [None])[0] or {}).items())


def details(reply: dict[str, Any]) -> dict[str, Any]:
    """The tokens that a reply took, and what gave it."""
    usage = reply.get("usage") or {}
    prompt, completion, reasoning, total = _counts(usage)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "reasoning_tokens": max(reasoning, total - prompt - completion if prompt else 0),
        "answered_by": str(reply.get("model") or ""),
        "provider": str(reply.get("provider") or ""),
        "system_fingerprint": str(reply.get("system_fingerprint") or ""),
    }


def billed(reply: Any, bound: Usage) -> Usage | None:
    """The most that a reply's numbers allow, or None if it has none. What it leaves out is at its `bound`."""
    try:
        prompt, completion, reasoning, total = _counts(reply["usage"])
    except (LookupError, TypeError, AttributeError, ValueError):
        return None
    if not (prompt or completion or total):
        return None
    # Only a total shows that the reasoning was counted within the completion.
    is_within = total and reasoning <= completion
    written = max(completion + (0 if is_within else reasoning), total - prompt)
    is_counted = total or reply["usage"].get("completion_tokens") is not None
    return Usage(
        1, prompt or bound.prompt_tokens, written if is_counted else written + bound.completion_tokens
    )


def _counts(usage: dict[str, Any]) -> tuple[int, int, int, int]:
    """The prompt, completion, reasoning and total tokens. Gemini counts its reasoning only in the total."""
    reasoning = (usage.get("completion_tokens_details") or usage).get("reasoning_tokens")
    prompt, completion, total = (
        int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
    )
    return prompt, completion, int(reasoning or 0), total


def text_of(value: str) -> str:
    """Raises unless it is text. JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return value.encode(errors="replace").decode()


def _parts(content: Any) -> tuple[str, str]:
    """The text and the reasoning of a message's content, which is text or a list of typed parts."""
    if not isinstance(content, list):
        return text_of(content or ""), ""
    text, reasoning = "", ""
    for part in content:
        kind = part.get("type", "text")
        words = "".join(_parts(part.get(kind) or part.get("text"))) if kind in TEXTUAL else ""
        if kind in ("thinking", "reasoning") or part.get("thought"):
            reasoning += words
        else:
            text += words
    return text, reasoning


def read_models(reply: Any) -> list[dict[str, Any]]:
    entries = reply if isinstance(reply, list) else reply["data"]
    return [{"id": entry["id"], **entry} for entry in entries]
