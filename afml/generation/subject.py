"""The model under study: which engine runs it, by which protocol, and what identifies it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afml.design.condition import Added
from afml.engines.interface import Engine, Meter, Request
from afml.engines.loader import IN_PROCESS, Loader, LocalModel, best_engine, weights_class
from afml.engines.remote.served import is_on_this_machine
from afml.engines.remote.service import HARMLESS_QUERY, SUBJECT_KEY, Service, connect, request_fields
from afml.engines.sources import Source, UnknownModel, find_source
from afml.engines.tokenizer import ChatTokenizer
from afml.errors import AfmlError
from afml.generation.budgets import Budgets, Longest, fit_budgets
from afml.generation.prompt import Prompts
from afml.generation.protocols.choice import REPLY_TOKENS
from afml.generation.protocols.one_call import OneCall
from afml.generation.protocols.two_phase import TwoPhase
from afml.generation.study import Study
from afml.records.choice import LEAD_IN
from afml.records.digest import digest
from afml.records.usage import TOKENS_PER_MESSAGE, Usage, max_tokens_in
from afml.settings.options import GenerateSettings
from afml.settings.values import without_nulls

RETOKENIZING_SLACK = 8


@dataclass
class Subject:
    protocol: TwoPhase | OneCall
    engine: Callable[[Loader], AbstractContextManager[Engine]]
    facts: dict[str, Any]
    longest: int
    """The most tokens in a trial's first prompt."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """The options that were worked out here, and that a repeat of the run must be given."""
    chat_template: str | None = None
    service: Service | None = None
    source: Source | None = None
    """For a model that runs in this process."""
    spare_tokens: int | None = None
    """What the context holds beyond the longest trial, where that is known."""

    def bound(self, calls: int, written: int) -> Usage:
        """The most that so many requests can take, where each repeats what was written before it."""
        if self.service:
            written = max(written, calls * self.service.budget(0))
        before = self.protocol.budgets.scratchpad_tokens
        return Usage(calls, calls * self.longest + (calls - 1) * before, written)


def two_phase(
    settings: GenerateSettings, study: Study, prompts: Prompts, context: Any
) -> tuple[TwoPhase, int, int | None]:
    """The protocol with budgets that fit, the longest prompt's tokens, and the context's spare ones."""
    tokenizer, closer = prompts.tokenizer, study.template.closer
    closing = len(tokenizer.encode(closer)) + RETOKENIZING_SLACK if closer else 0
    if study.template.outcome.choice:  # its answer is the lead-in and a letter
        closing += len(tokenizer.encode(f"\n{LEAD_IN}"))
        settings = settings.model_copy(update={"answer_tokens": REPLY_TOKENS})
    longest = study.longest(lambda *asked: len(tokenizer.encode(prompts.text(*asked))) + closing)
    context = tokenizer.context_within(context)
    budgets = fit_budgets(settings, bool(closer), longest, context)
    return (
        TwoPhase(prompts, settings, budgets),
        longest.tokens,
        budgets.spare(bool(closer), longest.tokens, context),
    )


def prompt_facts(settings: GenerateSettings, tokenizer: ChatTokenizer) -> dict[str, Any]:
    return {
        "protocol": "two_phase",
        "tokenizer": settings.tokenizer and f"{settings.tokenizer}@{tokenizer.revision}",
        "chat_template_sha256": digest(tokenizer.chat_template + tokenizer.header_end),
        "date": tokenizer.date,
        "system_role": "system" if tokenizer.has_system_role else "user",
    }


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
    return weights_class(engine_name(settings)).checked(without_nulls(parallel | settings.engine_args))


def choose_subject(settings: GenerateSettings, study: Study, meter: Meter | None) -> Subject:
    if settings.min_scratchpad_tokens and (settings.engine == "chat" or not study.template.opener):
        raise AfmlError("--min-scratchpad-tokens needs a template with a scratchpad, and not --engine chat.")
    check_hardware(settings)
    engine = engine_name(settings)
    subject = SERVED_SUBJECTS.get(engine, _local)(settings, study, meter)
    worked_out = {"engine": engine, **subject.protocol.budgets._asdict()}
    subject.facts = worked_out | subject.facts
    subject.resolved |= worked_out | {"date": subject.facts.get("date")}
    return subject


def _local(settings: GenerateSettings, study: Study, meter: Meter | None) -> Subject:
    prompts = study.prompts()
    tokenizer = prompts.tokenizer
    source = study.model_source() if settings.tokenizer else tokenizer.source
    model = LocalModel(source, engine_name(settings), _engine_arguments(settings), tokenizer)
    protocol, longest, spare = two_phase(settings, study, prompts, model.arguments.get("max_model_len"))
    whole = longest + protocol.budgets.total(bool(study.template.opener))
    return Subject(
        protocol,
        lambda loader: nullcontext(loader.load(model).engine(tokenizer, settings.batch_size, whole)),
        prompt_facts(settings, tokenizer) | model.facts(),
        longest,
        {"revision": source.revision, "engine_args": model.arguments}
        | ({"base_revision": source.base.revision} if source.base else {}),
        tokenizer.chat_template,
        source=source,
        spare_tokens=spare,
    )


def _server(settings: GenerateSettings, study: Study, meter: Meter | None) -> Subject:
    with connect(_service("server", settings, meter)) as server:
        root = str(server.listing.get("root") or settings.model)
        try:
            prompts = study.prompts(lambda: _served_source(settings, root, server.listing.get("base")))
        except UnknownModel as error:
            raise AfmlError(
                f"{error} The server engine needs the model's tokenizer: name it with --tokenizer."
            ) from None
        protocol, longest, spare = two_phase(
            _as_sent(settings, server.service), study, prompts, server.context
        )
        tokenizer = prompts.tokenizer
        harmless = tokenizer.encode(tokenizer.render([{"role": "user", "content": HARMLESS_QUERY}]))
        service = server.preflight(Request(harmless, protocol.budgets.answer_tokens, settings.temperature))
    revision = None if settings.tokenizer else tokenizer.revision
    facts = prompt_facts(settings, tokenizer) | {"served_model": root, "tokenizer_revision": revision}
    facts |= _base_of(server.listing)
    resolved = {
        "revision": None if settings.tokenizer else tokenizer.source.revision,
        "engine_args": _arguments(settings, service),
    }
    return Subject(
        protocol,
        lambda _: connect(service),
        facts | _facts(service),
        longest,
        resolved,
        tokenizer.chat_template,
        service,
        spare_tokens=spare,
    )


def _served_source(settings: GenerateSettings, root: str, base: str | None) -> Source:
    """Where the tokenizer is. A served name can be a nickname, and a root a folder on another machine."""

    def is_here(path: str) -> bool:
        return not path.startswith(("/", ".")) or (is_on_this_machine(path) and Path(path).is_dir())

    base = settings.base_model or (base if base and is_here(base) else None)
    if is_here(root):
        return find_source(root, settings.revision, base, settings.base_revision)
    return find_source(base or settings.model, settings.revision)


def _base_of(listing: dict[str, Any]) -> dict[str, str]:
    return {"base_model": listing["base"]} if "base" in listing else {}


def _chat(settings: GenerateSettings, study: Study, meter: Meter | None) -> Subject:
    template = study.template
    with connect(_service("chat", settings, meter), thinking=template.native_reasoning) as chat:
        prefill = _prefill(settings, study, chat.server)
        longest = _estimated_longest(study)
        # An estimate may shorten the usual budgets, but is no ground to refuse the user's own.
        context = None if settings.scratchpad_tokens is not None and settings.answer_tokens else chat.context
        budgets = fit_budgets(settings, bool(template.opener), longest, context)
        harmless = [{"role": "user", "content": HARMLESS_QUERY}]
        if template.system:  # some models take no system message
            harmless.insert(0, {"role": "system", "content": "You are an assistant."})
        service = chat.preflight(
            Request(harmless, budgets.total(bool(template.opener)), settings.temperature)
        )
        if service.silent_context:  # known only now that the model is loaded
            budgets = fit_budgets(settings, bool(template.opener), longest, service.silent_context)
        if prefill != "off":
            chat.check_prefill(prefill)
    facts = {"protocol": "chat" if prefill == "off" else "chat_prefill"} | _base_of(chat.listing)
    return Subject(
        OneCall(template, _as_sent(settings, service), budgets, prefill != "off"),
        lambda _: connect(service, prefill=prefill, thinking=template.native_reasoning),
        facts | _facts(service),
        longest.tokens,
        {"prefill": prefill, "engine_args": _arguments(settings, service)},
        service=service,
        spare_tokens=budgets.spare(
            bool(template.opener), longest.tokens, service.silent_context or chat.context
        ),
    )


SERVED_SUBJECTS = {"chat": _chat, "server": _server}


def _service(engine: str, settings: GenerateSettings, meter: Meter | None) -> Service:
    fields = request_fields(settings.engine_args, settings.base_url, settings.temperature)
    model, address, key = settings.model, settings.base_url, settings.key_variable or SUBJECT_KEY
    return Service(
        engine, model, address, key, settings.batch_size, settings.timeout, fields, "--engine-args", meter
    )


def _as_sent(settings: GenerateSettings, service: Service) -> GenerateSettings:
    return settings.model_copy(update={"engine_args": service.fields})


def _arguments(settings: GenerateSettings, service: Service) -> dict[str, Any]:
    """The fields, and the one other argument that counts here, which is for the tokenizer."""
    return service.fields | {
        name: value for name, value in settings.engine_args.items() if name == "trust_remote_code"
    }


def _facts(service: Service) -> dict[str, Any]:
    """A field that takes the place of an option does so in the facts too."""
    facts = service.facts()
    if "temperature" in service.fields:
        facts["temperature"] = service.fields["temperature"]
    if service.sets_budget:
        facts |= dict.fromkeys(Budgets._fields)
    return facts


def _prefill(settings: GenerateSettings, study: Study, server: str | None) -> str:
    template = study.template
    # Chat templates rewrite or drop a reasoning block that they find in a message.
    possible = bool(template.opener) and not template.native_reasoning
    prefill: str = settings.prefill if possible else "off"
    if prefill == "auto":
        prefill = "vllm" if server == "vllm" else "off"
    injected = [cell.condition for cell in study.cells for each in template.variants(cell) if each.injection]
    if injected and prefill == "off":
        how = "name its way of continuing a turn with --prefill" if possible else "use --engine server"
        raise AfmlError(
            f"{injected[0]} injects text, which this chat service is not known to continue. "
            f"Use --template prompted, whose conditions are in the prompt, or --condition baseline, or {how}."
        )
    if template.opener and settings.scratchpad_tokens == 0 and prefill == "off":
        raise AfmlError(
            "--scratchpad-tokens 0 has afml close the scratchpad, and this chat service is not known to "
            "continue a turn. Leave it out, or use a template without a scratchpad."
        )
    return prefill


def _estimated_longest(study: Study) -> Longest:
    template = study.template

    def estimated_length(query: str, tier: str, added: Added) -> int:
        texts = [message["content"] for message in template.messages(query, tier, added)]
        texts.append(template.opener + added.injection)
        return sum(max_tokens_in(text) + TOKENS_PER_MESSAGE for text in texts)

    return study.longest(estimated_length)
