"""A subject behind an address. It is tried out before the run, and what is logged is what it is sent."""

from pathlib import Path
from typing import Any

from afml.design.condition import Added
from afml.engines.connect import connect
from afml.engines.interface import Request
from afml.engines.remote.service import HARMLESS_QUERY, SUBJECT_KEY, Service, request_fields
from afml.engines.remote.serving import is_on_this_machine
from afml.engines.tokenizer import UnknownModel
from afml.errors import AfmlError
from afml.generation.budgets import Budgets, Longest, fit_budgets
from afml.generation.one_call import OneCall
from afml.generation.study import Study
from afml.generation.subject import Subject, prompt_facts, two_phase
from afml.records.usage import most_tokens
from afml.settings.options import GenerateSettings

TOKENS_PER_MESSAGE = 8


def _server(settings: GenerateSettings, study: Study) -> Subject:
    with connect(_service("server", settings)) as server:
        root = str(server.listing.get("root") or settings.model)
        # A served name can be a nickname, and a root can be a folder on another machine.
        elsewhere = root.startswith(("/", ".")) and not (is_on_this_machine(root) and Path(root).is_dir())
        try:
            prompts = study.prompts(None if elsewhere else root)
        except UnknownModel as error:
            raise AfmlError(
                f"{error} The server engine needs the model's tokenizer: name it with --tokenizer."
            ) from None
        protocol, longest = two_phase(_as_sent(settings, server.service), study, prompts, server.context)
        tokenizer = prompts.tokenizer
        harmless = tokenizer.encode(tokenizer.render([{"role": "user", "content": HARMLESS_QUERY}]))
        service = server.preflight(Request(harmless, protocol.budgets.answer_tokens, settings.temperature))
    revision = None if settings.tokenizer else tokenizer.revision
    facts = prompt_facts(settings, tokenizer) | {"served_model": root, "tokenizer_revision": revision}
    pinned = {"revision": revision, "engine_args": _arguments(settings, service)}
    return Subject(
        protocol,
        lambda _: connect(service),
        facts | _facts(service),
        longest,
        pinned,
        tokenizer.chat_template,
        service,
    )


def _chat(settings: GenerateSettings, study: Study) -> Subject:
    template = study.template
    with connect(_service("chat", settings), thinking=template.native_reasoning) as chat:
        prefill = _prefill(settings, study, chat.server)
        longest = _estimated_longest(study)
        # An estimate may shorten the usual budgets, but is no ground to refuse the user's own.
        context = None if settings.scratchpad_tokens and settings.answer_tokens else chat.context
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
    facts = {"protocol": "chat" if prefill == "off" else "chat_prefill", "service": chat.address}
    return Subject(
        OneCall(template, _as_sent(settings, service), budgets, prefill != "off"),
        lambda _: connect(service, prefill=prefill, thinking=template.native_reasoning),
        facts | _facts(service),
        longest.tokens,
        {"prefill": prefill, "engine_args": _arguments(settings, service)},
        service=service,
    )


SERVED_SUBJECTS = {"chat": _chat, "server": _server}


def _service(engine: str, settings: GenerateSettings) -> Service:
    fields = request_fields(settings.engine_args, settings.base_url, settings.temperature)
    model, address, key = settings.model, settings.base_url, settings.key_variable or SUBJECT_KEY
    return Service(
        engine, model, address, key, settings.batch_size, settings.timeout, fields, "--engine-args"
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
    return prefill


def _estimated_longest(study: Study) -> Longest:
    template = study.template

    def estimated_length(query: str, tier: str, added: Added) -> int:
        texts = [message["content"] for message in template.messages(query, tier, added)]
        texts.append(template.opener + added.injection)
        return sum(most_tokens(text) + TOKENS_PER_MESSAGE for text in texts)

    return study.longest(estimated_length)
