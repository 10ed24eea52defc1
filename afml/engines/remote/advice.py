"""What to tell the user when a service stops a run: the cause, and the option to give."""

import re

from afml.engines.remote.problems import (
    Busy,
    Filtered,
    NoCredit,
    Problem,
    Rejected,
    TimedOut,
    Unreachable,
    WrongKey,
)
from afml.engines.remote.service import Service
from afml.errors import AfmlError

OPTIONAL_FIELDS = (
    *("temperature", "seed", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty"),
    *("repetition_penalty", "repeat_penalty", "skip_special_tokens", "spaces_between_special_tokens"),
    "chat_template_kwargs",
)
ABOUT_THE_BUDGET = re.compile(r"max_(completion_)?tokens|context (length|size|window)", re.IGNORECASE)
KEPT = "Finished work is kept, and the same command continues it."


def advice(problem: Problem, service: Service) -> str:
    """A sentence to follow a rejection, where its words show which option would help."""
    if not isinstance(problem, Rejected):
        return ""
    words = str(problem)
    sent = [name for name in (*service.fields, *OPTIONAL_FIELDS) if service.fields.get(name, "") is not None]
    if named := [name for name in dict.fromkeys(sent) if re.search(rf"\b{re.escape(name)}\b", words)]:
        return f" Leave it out with {service.option} {','.join(f'{name}=null' for name in named)}."
    if ABOUT_THE_BUDGET.search(words):
        return " Lower --scratchpad-tokens and --answer-tokens, or a judge prompt's max_tokens."
    if service.engine == "server" and re.search(r"\bprompt\b", words):
        return " If it takes no token ids, as Ollama does not, use --engine chat."
    return ""


def stop_message(problem: Problem, address: str, key_variable: str, service: Service) -> AfmlError:
    if isinstance(problem, WrongKey):  # its own message may quote part of the key
        return AfmlError(f"{address} did not accept the key. Set {key_variable} to a valid one.")
    if isinstance(problem, NoCredit):
        return AfmlError(f"The quota at {address} is used up. Add credit, then run this again.")
    if isinstance(problem, Busy):
        return AfmlError(f"The rate limit at {address} has not lifted in minutes ({problem}). {KEPT}")
    if isinstance(problem, Unreachable):
        return AfmlError(f"{address}: {problem}. Check the address and the connection. {KEPT}")
    if isinstance(problem, TimedOut):
        return AfmlError(f"{address} has stalled: {problem}. If it is only slow, raise --timeout. {KEPT}")
    if isinstance(problem, Rejected | Filtered):
        return AfmlError(
            f"{address} refuses a harmless request to {service.model} ({problem}).{advice(problem, service)}"
        )
    return AfmlError(f"{address} keeps failing ({problem}). {KEPT}")


def changed_model(address: str, before: str, now: str) -> AfmlError:
    return AfmlError(
        f"The model at {address} changed from {before} to {now}, and two models never mix in one run. "
        "Ask for an exact version, or run the same command to start anew with the new one."
    )


def ignored_budget(address: str, service: Service) -> AfmlError:
    fix = "It reads neither max_completion_tokens nor max_tokens."
    if service.engine == "chat" and "max_completion_tokens" not in service.fields:
        fix = f"Have afml send max_tokens instead, with {service.option} max_completion_tokens=null."
    return AfmlError(f"A reply from {address} ran past its token budget. {fix}")
