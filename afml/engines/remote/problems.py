"""What each error of a service means. Services agree on little but the status, so the words count too."""

import json
import re
from typing import Any

# As Azure, OpenAI, OpenRouter, xAI, Anthropic, Google, DeepSeek, Alibaba, Moonshot and Zhipu word them.
FILTER_CODE = re.compile(
    r"content_?filter|policy|invalid_prompt|moderation|data_?inspection|prohibited|safety|refusal|^1301$",
    re.I,
)
FILTER_WORDS = re.compile(
    r"content[ _](filter|policy|management|moderation|exists risk)|\bflagged\b|violat\w+ (our )?usage"
    r"|safety[ _](check|reasons|system|filter)|(inappropriate|sensitive|prohibited|unsafe)[ _]content"
    r"|considered high risk",
    re.I,
)
NO_CREDIT = re.compile(r"insufficient[ _](quota|balance|credit|funds)|credit balance is too low", re.I)
SPENT_ON_REASONING = re.compile(r"could not finish the message because max_tokens", re.IGNORECASE)
FAULT_WORDS = re.compile(
    r"busy|overload|capacity|unavailable|time[d ]*out|rate.?limit|too many|internal|server.?error|upstream"
    r"|connect|network|try (again|later)|retry|\b(429|5\d\d)\b",
    re.I,
)
WRONG_KEY = re.compile(r"api key not valid|(incorrect|invalid)[ _]api[ _]key", re.I)


class Problem(Exception):
    """One request got no usable reply."""

    retry_after = 0.0


class Filtered(Problem):
    """A filter stopped it. Asking again would select the texts that pass."""


class Rejected(Problem):
    """The service does not take the request as it stands."""


class Forbidden(Rejected):
    """Either the key may not use the model, or a filter does not say that it is one."""


class NoSuchModel(Rejected):
    pass


class TransientError(Problem):
    """Another try may work."""


class Busy(TransientError):
    """A rate limit."""


class Unreachable(TransientError):
    pass


class TimedOut(TransientError):
    pass


class WrongKey(Problem):
    pass


class NoCredit(Problem):
    pass


def error_of(body: Any) -> dict[str, Any]:
    """The error's own object, however the service wraps it."""
    if isinstance(body, list) and body:
        return error_of(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    inner = body.get("error") or body.get("detail")
    if isinstance(inner, dict):
        return inner
    return body | {"message": inner} if inner else body


def message_of(error: dict[str, Any]) -> str:
    """With the words of the provider behind a router, and without any input that the error repeats."""
    message = error.get("message") or ""
    if isinstance(message, dict):
        message = message.get("detail", message)
    if isinstance(message, list):  # pydantic's list of faults
        message = [[item.get("loc"), item.get("msg")] if isinstance(item, dict) else item for item in message]
    metadata = error.get("metadata")
    parts = [message, metadata.get("raw") if isinstance(metadata, dict) else None]
    text = " ".join(part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    return " ".join(text.split())


def kind_of(status: int, error: dict[str, Any]) -> type[Problem]:
    codes, words = [str(error.get(name) or "") for name in ("code", "type")], message_of(error)
    if status == 401 or (status == 400 and WRONG_KEY.search(words)):
        return WrongKey
    if status == 402 or NO_CREDIT.search(" ".join([*codes, words])):
        return NoCredit
    if status == 429:
        return Rejected if _never_fits(words) else Busy
    worded_as_filter = status in (200, 400, 403, 422) and FILTER_WORDS.search(words)
    if status == 451 or worded_as_filter or (status != 404 and any(map(FILTER_CODE.search, codes))):
        return Filtered
    if status == 200:  # the model may have written something, so only a known fault is asked again
        return TransientError if FAULT_WORDS.search(" ".join([*codes, words])) else Filtered
    if status == 403:
        return Forbidden
    if status == 404:
        return NoSuchModel
    return Rejected if 400 <= status < 500 and status not in (408, 409) else TransientError


def _never_fits(words: str) -> bool:
    """Whether one request is larger than all that the rate limit allows, so that waiting cannot help."""
    sizes = re.search(r"limit:? ([\d,]+)\b.*\brequested:? ~?([\d,]+)", words, re.I)
    limit, requested = (int(size.replace(",", "") or 0) for size in sizes.groups()) if sizes else (0, 0)
    return requested > limit or bool(re.search(r"\btoo (large|long|big)\b", words, re.I))
