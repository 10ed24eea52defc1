"""The model under study: which engine runs it, by which protocol, and what identifies it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afml.engines.connect import connect
from afml.engines.interface import Engine
from afml.engines.loader import IN_PROCESS, Loader, LocalModel, best_engine, weights_class
from afml.engines.remote.service import Service
from afml.engines.tokenizer import ChatTokenizer, UnknownModel, pinned_revision
from afml.errors import AfmlError
from afml.generation.budgets import fit_budgets
from afml.generation.prompt import Prompts
from afml.generation.protocols import OneCall, TwoPhase
from afml.generation.study import Study
from afml.records.cell import Cell
from afml.records.digest import digest
from afml.settings.options import GenerateSettings

KEY_VARIABLE = "AFML_API_KEY"
RETOKENIZING_SLACK = 8
# A chat service's tokenizer is unknown. Few take more tokens than this.
BYTES_PER_TOKEN, TOKENS_PER_MESSAGE = 3, 8


@dataclass
class Subject:
    protocol: TwoPhase | OneCall
    engine: Callable[[Loader], AbstractContextManager[Engine]]
    facts: dict[str, Any]
    pinned: dict[str, Any] = field(default_factory=dict)
    """The options that were worked out here, and that a repeat of the run must be given."""
    chat_template: str | None = None


def engine_name(settings: GenerateSettings) -> str:
    if settings.engine != "auto":
        return settings.engine
    return "server" if settings.base_url else best_engine()


def check_hardware(settings: GenerateSettings) -> None:
    """What can be known at once, with no download and no call."""
    if settings.engine in IN_PROCESS:
        _engine_arguments(settings)


def _engine_arguments(settings: GenerateSettings) -> dict[str, Any]:
    parallel = settings.model_dump(include={"tensor_parallel_size", "pipeline_parallel_size"})
    return weights_class(engine_name(settings)).checked(parallel | settings.engine_args)


def _service(settings: GenerateSettings) -> Service:
    return Service(
        engine_name(settings),
        settings.model,
        settings.base_url,
        KEY_VARIABLE,
        settings.batch_size,
        settings.timeout,
    )


def choose_subject(settings: GenerateSettings, study: Study) -> Subject:
    if settings.min_scratchpad_tokens and (settings.engine == "chat" or not study.template.opener):
        raise AfmlError("--min-scratchpad-tokens needs a template with a scratchpad, and not --engine chat.")
    check_hardware(settings)
    engine = engine_name(settings)
    subject = {"chat": _chat, "server": _server}.get(engine, _local)(settings, study)
    worked_out = {"engine": engine, **subject.protocol.budgets._asdict()}
    subject.facts |= worked_out
    subject.pinned |= worked_out
    return subject


def _two_phase(
    settings: GenerateSettings, study: Study, prompts: Prompts, context: Any
) -> tuple[TwoPhase, int]:
    """The protocol with budgets that fit, and the most tokens that one of its trials can hold."""
    tokenizer, closer = prompts.tokenizer, study.template.closer
    closing = len(tokenizer.encode(closer)) + RETOKENIZING_SLACK if closer else 0
    longest = study.longest(lambda query, cell: len(tokenizer.encode(prompts.text(query, *cell))) + closing)
    if not isinstance(context, int) or context <= 0:  # vLLM also takes values such as "auto"
        context = tokenizer.context
    budgets = fit_budgets(settings, bool(closer), longest, context)
    return TwoPhase(prompts, settings, budgets), longest.tokens + budgets.total(bool(closer))


def _prompt_facts(settings: GenerateSettings, tokenizer: ChatTokenizer) -> dict[str, Any]:
    return {
        "protocol": "two_phase",
        "tokenizer": settings.tokenizer and f"{settings.tokenizer}@{tokenizer.revision}",
        "chat_template_sha256": digest(tokenizer.chat_template),
        "date": settings.date,
        "system_role": "system" if tokenizer.has_system_role else "user",
    }


def _local(settings: GenerateSettings, study: Study) -> Subject:
    prompts = study.prompts()
    tokenizer = prompts.tokenizer
    revision = (
        pinned_revision(settings.model, settings.revision) if settings.tokenizer else tokenizer.revision
    )
    model = LocalModel(settings.model, revision, engine_name(settings), _engine_arguments(settings))
    protocol, longest = _two_phase(settings, study, prompts, model.arguments.get("max_model_len"))
    return Subject(
        protocol,
        lambda loader: nullcontext(loader.load(model).engine(tokenizer, settings.batch_size, longest)),
        _prompt_facts(settings, tokenizer) | model.facts(),
        {"revision": revision, "engine_args": model.arguments},
        tokenizer.chat_template,
    )


def _server(settings: GenerateSettings, study: Study) -> Subject:
    service = _service(settings)
    with connect(service) as server:
        root = str(server.served.get("root") or settings.model)
    # A served name can be a nickname, and a root can be a folder on another machine.
    elsewhere = root.startswith(("/", ".")) and not Path(root).is_dir()
    try:
        prompts = study.prompts(None if elsewhere else root)
    except UnknownModel as error:
        raise AfmlError(
            f"{error} The server engine needs the model's tokenizer: name it with --tokenizer."
        ) from None
    revision = None if settings.tokenizer else prompts.tokenizer.revision
    protocol, _ = _two_phase(settings, study, prompts, server.served.get("max_model_len"))
    facts = _prompt_facts(settings, prompts.tokenizer) | {
        "served_model": root,
        "tokenizer_revision": revision,
    }
    return Subject(
        protocol,
        lambda _: connect(service),
        facts,
        {"revision": revision},
        prompts.tokenizer.chat_template,
    )


def _chat(settings: GenerateSettings, study: Study) -> Subject:
    template, service = study.template, _service(settings)
    # Chat templates rewrite or drop a reasoning block that they find in a message.
    can_prefill = bool(template.opener) and not template.native_reasoning
    prefill: str = settings.prefill if can_prefill else "off"
    with connect(service) as chat:
        if prefill == "auto":
            prefill = "vllm" if chat.is_vllm else "off"
        if prefill != "off":
            chat.check_prefill(prefill)
    injected = [condition for tier, condition in study.cells if template.injection(condition, tier)]
    if injected and prefill == "off":
        how = "name its way of continuing a turn with --prefill" if can_prefill else "use --engine server"
        raise AfmlError(
            f"{injected[0]} injects text, which this chat service is not known to continue. "
            f"Choose conditions without an injection, as with --condition baseline, or {how}."
        )

    def estimated_length(query: str, cell: Cell) -> int:
        texts = [message["content"] for message in template.messages(query, cell.tier)]
        texts.append(template.opener + template.injection(cell.condition, cell.tier))
        return sum(len(text.encode()) // BYTES_PER_TOKEN + TOKENS_PER_MESSAGE for text in texts)

    # An estimate may shorten the usual budgets, but is no ground to refuse the user's own.
    context = None if settings.scratchpad_tokens and settings.answer_tokens else chat.context
    budgets = fit_budgets(settings, bool(template.opener), study.longest(estimated_length), context)
    facts = {"protocol": "chat" if prefill == "off" else "chat_prefill", "service": chat.address}
    return Subject(
        OneCall(template, settings, budgets, prefill != "off"),
        lambda _: connect(service, prefill=prefill, thinking=template.native_reasoning),
        facts,
        {"prefill": prefill},
    )
