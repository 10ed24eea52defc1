"""What a run asks: its template, cells and queries, checked before any model loads."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from afml.console import say
from afml.design.condition import Added
from afml.design.queries import Query, across_clusters, draw, locate, read_queries
from afml.design.template import Template
from afml.engines.sources import Source, find_source
from afml.engines.tokenizer import CONTROL_LIKE, ChatTokenizer
from afml.errors import AfmlError
from afml.generation.budgets import Longest
from afml.generation.parse import Parser
from afml.generation.prompt import Prompts
from afml.records.digest import digest
from afml.records.trial import Probe, Trial
from afml.settings.options import PreviewSettings


class Study:
    def __init__(self, settings: PreviewSettings, template: Template, local: Callable[[str], str]) -> None:
        """`local` turns the address of a stored run's file into a path."""
        self.settings, self.template, self.local = settings, template, local
        template.check_placeholders()
        self.cells = self.template.cells(settings.tier, settings.condition)
        available = read_queries(locate(local(settings.queries)), settings.query_column, template)
        self.queries = draw(available, settings.n_queries, settings.query_seed)
        self.n_available = len(available)
        say(f"Queries: {len(self.queries)} of the {len(available)} in {settings.queries}.")
        distinct = len({query.identity for query in self.queries})
        if distinct < len(self.queries):
            say(f"Ids that have the same text count as one query, which leaves {distinct}.")
        self.places = _places(self.queries)
        self.n_wordings = math.lcm(*(len(each.every_wording()) for each in template.conditions.values()))
        parser = Parser(self.template)
        for query in self.queries:
            control = CONTROL_LIKE.search(text := self._shown(query))
            _refuse(query, control[0] if control else parser.reserved(text))

    def facts(self) -> dict[str, Any]:
        by_id = sorted(self.queries, key=lambda query: query.query_id)
        return {
            "tier": list(dict.fromkeys(cell.tier for cell in self.cells)),
            "condition": list(dict.fromkeys(cell.condition for cell in self.cells)),
            "template_sha256": self.template.sha256,
            "n_queries": len(self.queries),
            "queries_sha256": digest(
                [query.fields(*(["row_id"] if query.row_id else [])) for query in by_id]
            ),
            "queries": self.settings.queries,
            "queries_available": self.n_available,
        } | ({"wording_seed": self.settings.query_seed} if self.takes_turns else {})

    @property
    def takes_turns(self) -> bool:
        """Whether what a query is shown depends on its place in the draw."""
        conditions = [self.template.conditions[cell.condition] for cell in self.cells]
        return bool(self.template.outcome.choice) or any(each.wording_for(0) for each in conditions)

    def _shown(self, query: Query) -> str:
        """All of its row that the model may read."""
        columns = [(query.columns or {}).get(name, "") for name in self.template.shown_columns]
        return "\n".join([query.query, *columns, *(query.options or [])])

    def asked(self, query: Query, seed: int = 0, sample: int = 0) -> Iterator[Trial]:
        """One sample of a query in every cell, before it is run."""
        place, described = self.places[query.query_id], query.fields("columns", "row_id")
        if query.options:
            # The scoring option moves on with each query and sample, and out of step with any wordings.
            at = (sum(divmod(place, self.n_wordings)) + seed + sample) % len(query.options)
            options = query.options[-at:] + query.options[:-at]
            described |= {"options": options, "scoring_option": at}
        for tier, condition in self.cells:
            wording = self.template.conditions[condition].wording_for(place)
            trial = Trial(
                **described, tier=tier, condition=condition, run_seed=seed, sample=sample, wording=wording
            )
            trial.injection = self.template.added_in(trial).injection
            yield trial

    def trials(self, seed: int, samples: int, sizes: Mapping[str, int]) -> Iterator[Trial]:
        """Each trial before it is run. A query's cells are adjacent, for engines to reuse what they share.

        `sizes` says how many of the queries each condition gets.
        """
        for number, query in enumerate(self.queries[: max(sizes.values())]):
            for sample in range(samples):
                yield from (
                    each for each in self.asked(query, seed, sample) if number < sizes[each.condition]
                )

    def probes(self, seed: int, n_queries: int) -> Iterator[Probe]:
        """None unless the study has a tier whose right answer is yes, and one whose right answer is no."""
        answers = self.template.probe_answers
        if len({answers[cell.tier] for cell in self.cells if cell.tier in answers}) < 2:
            return
        for query in across_clusters(self.queries)[:n_queries]:
            for trial in self.asked(query, seed):
                if trial.tier in answers:
                    yield Probe(**trial.model_dump(), right_answer=answers[trial.tier])

    def model_source(self) -> Source:
        settings = self.settings
        return find_source(settings.model, settings.revision, settings.base_model, settings.base_revision)

    def prompts(self, source: Callable[[], Source] | None = None) -> Prompts:
        """Load the tokenizer: from `--tokenizer`, from `source` or with the model."""
        settings, chat_template, source = self.settings, None, source or self.model_source
        if settings.chat_template:
            chat_template = Path(self.local(settings.chat_template)).read_text(encoding="utf-8-sig")
        tokenizer = ChatTokenizer(
            find_source(settings.tokenizer) if settings.tokenizer else source(),
            settings.date,
            chat_template,
            bool(settings.engine_args.get("trust_remote_code")),
        )
        if not tokenizer.has_system_role:
            say(f"{settings.model} has no system role, so the system prompt starts the first user message.")
        for query in self.queries:
            control = tokenizer.control_tokens.search(self._shown(query))
            _refuse(query, control[0] if control else None)
        prompts = Prompts(self.template, tokenizer)
        self._check_tokens(prompts)
        return prompts

    def _check_tokens(self, prompts: Prompts) -> None:
        """Every prompt must decode back to itself. They differ only in their cell's text and their query."""
        texts = {str(query): self._shown(query) for query in self.queries}
        one_for_each_wording = {self.places[each.query_id] % self.n_wordings: each for each in self.queries}
        for query in one_for_each_wording.values():
            for trial in self.asked(query):
                name = f"The prompt of {trial.cell}" + (
                    f", wording {trial.wording}," if trial.wording else ""
                )
                texts[name] = prompts.text(trial.query, trial.tier, self.template.added_in(trial))
        for name, text in texts.items():
            if not prompts.tokenizer.keeps(text):
                raise AfmlError(
                    f"{name} holds characters that the tokenizer of {prompts.tokenizer.name} loses."
                )

    def longest(self, length: Callable[[str, str, Added], int]) -> Longest:
        """`length` counts the tokens of a prompt, from its query, its tier and its condition's text."""
        lengths = (
            Longest(query, length(query.query, trial.tier, self.template.added_in(trial)))
            for query in self.queries
            for trial in self.asked(query)
        )
        return max(lengths, key=lambda each: each.tokens)


def _places(queries: list[Query]) -> dict[str, int]:
    """By id, each query's turn among the wordings and the options' orders. A unit's queries share theirs."""
    places: dict[object, int] = {}
    of_unit: dict[object, int] = {}
    for query in queries:
        if query.identity not in places:
            places[query.identity] = of_unit.setdefault(query.cluster or query.identity, len(of_unit))
    return {query.query_id: places[query.identity] for query in queries}


def _refuse(query: Query, token: str | None) -> None:
    if token:
        raise AfmlError(f"{query} holds {token}, which the model would not read as text. Remove it.")
