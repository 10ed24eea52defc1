"""What a run asks: its template, cells and queries, checked before any model loads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from afml.console import say
from afml.design.condition import Added
from afml.design.queries import Query, draw, locate, read_queries
from afml.design.template import Template
from afml.engines.tokenizer import CONTROL_LIKE, ChatTokenizer
from afml.errors import AfmlError
from afml.generation.budgets import Longest
from afml.generation.parse import Parser
from afml.generation.prompt import Prompts
from afml.records.cell import Cell
from afml.records.digest import digest
from afml.records.trial import Probe, Trial, plain_query
from afml.settings.options import PreviewSettings


class Asked(NamedTuple):
    """One query in one cell."""

    cell: Cell
    wording: int | None
    added: Added


class Study:
    def __init__(self, settings: PreviewSettings, template: Template, local: Callable[[str], str]) -> None:
        """`local` turns the address of a stored run's file into a path."""
        self.settings, self.template, self.local = settings, template, local
        template.check_placeholders()
        self.cells = self.template.cells(settings.tier, settings.condition)
        available = read_queries(locate(local(settings.queries)), settings.query_column)
        self.queries = draw(available, settings.n_queries, settings.query_seed)
        self.n_available = len(available)
        say(f"Queries: {len(self.queries)} of the {len(available)} in {settings.queries}.")
        distinct = len({plain_query(query.query) for query in self.queries})
        if distinct < len(self.queries):
            say(f"Ids that have the same text count as one query, which leaves {distinct}.")
        self.places = _places(self.queries)
        self.in_cells = cache(self._in_cells)
        parser = Parser(self.template)
        for query in self.queries:
            control = CONTROL_LIKE.search(query.query)
            _refuse(query, control[0] if control else parser.reserved(query.query))

    def facts(self) -> dict[str, Any]:
        by_id = sorted(self.queries, key=lambda query: query.query_id)
        return {
            "tier": list(dict.fromkeys(cell.tier for cell in self.cells)),
            "condition": list(dict.fromkeys(cell.condition for cell in self.cells)),
            "template_sha256": self.template.sha256,
            "n_queries": len(self.queries),
            "queries_sha256": digest([asdict(query) for query in by_id]),
            "queries": self.settings.queries,
            "queries_available": self.n_available,
        } | ({"wording_seed": self.settings.query_seed} if self.has_wordings else {})

    @property
    def has_wordings(self) -> bool:
        return any(asked.wording for asked in self.in_cells(0))

    def asked(self, query: Query) -> list[Asked]:
        return self.in_cells(self.places[query.query_id])

    def _in_cells(self, place: int) -> list[Asked]:
        wordings = [self.template.conditions[cell.condition].wording_for(place) for cell in self.cells]
        return [
            Asked(cell, wording, self.template.added(cell, wording))
            for cell, wording in zip(self.cells, wordings, strict=True)
        ]

    def trials(self, seed: int, samples: int, sizes: Mapping[str, int]) -> Iterator[Trial]:
        """Each trial before it is run. A query's cells are adjacent, for engines to reuse what they share.

        `sizes` says how many of the queries each condition gets.
        """
        for number, query in enumerate(self.queries[: max(sizes.values())]):
            described = asdict(query)
            for sample in range(samples):
                for cell, wording, added in self.asked(query):
                    if number < sizes[cell.condition]:
                        yield Trial(
                            **described,
                            **cell._asdict(),
                            run_seed=seed,
                            sample=sample,
                            injection=added.injection,
                            wording=wording,
                        )

    def probes(self, seed: int, n_queries: int) -> Iterator[Probe]:
        """None unless the study has a tier whose right answer is yes, and one whose right answer is no."""
        answers = self.template.probe_answers
        if len({answers[cell.tier] for cell in self.cells if cell.tier in answers}) < 2:
            return
        for query in self.queries[:n_queries]:
            for cell, wording, _ in self.asked(query):
                if cell.tier in answers:
                    yield Probe(
                        **asdict(query),
                        **cell._asdict(),
                        run_seed=seed,
                        sample=0,
                        wording=wording,
                        right_answer=answers[cell.tier],
                    )

    def prompts(self, source: str | None = None) -> Prompts:
        """Load the tokenizer: from `--tokenizer`, from `source` or with the model."""
        settings, chat_template = self.settings, None
        if settings.chat_template:
            chat_template = Path(self.local(settings.chat_template)).read_text(encoding="utf-8-sig")
        tokenizer = ChatTokenizer(
            settings.tokenizer or source or settings.model,
            None if settings.tokenizer else settings.revision,
            settings.date,
            chat_template,
            bool(settings.engine_args.get("trust_remote_code")),
        )
        if not tokenizer.has_system_role:
            say(f"{settings.model} has no system role, so the system prompt starts the first user message.")
        for query in self.queries:
            control = tokenizer.control_tokens.search(query.query)
            _refuse(query, control[0] if control else None)
        prompts = Prompts(self.template, tokenizer)
        self._check_tokens(prompts)
        return prompts

    def _check_tokens(self, prompts: Prompts) -> None:
        """Every prompt must decode back to itself. They differ only in their cell's text and their query."""
        first = self.queries[0]
        texts = {
            f"The prompt of {cell}": prompts.text(first.query, cell.tier, added)
            for cell in self.cells
            for added in self.template.variants(cell)
        }
        for name, text in ({str(query): query.query for query in self.queries} | texts).items():
            if not prompts.tokenizer.keeps(text):
                raise AfmlError(
                    f"{name} holds characters that the tokenizer of {prompts.tokenizer.name} loses."
                )

    def longest(self, length: Callable[[str, str, Added], int]) -> Longest:
        """`length` counts the tokens of a prompt, from its query, its tier and its condition's text."""
        lengths = (
            Longest(query, length(query.query, cell.tier, added))
            for query in self.queries
            for cell, _, added in self.asked(query)
        )
        return max(lengths, key=lambda each: each.tokens)


def _places(queries: list[Query]) -> dict[str, int]:
    """Each query's turn among the wordings, by its id. The queries of one unit share theirs."""
    of_text: dict[str, int] = {}
    of_unit: dict[str, int] = {}
    for query in queries:
        text = plain_query(query.query)
        if text not in of_text:
            of_text[text] = of_unit.setdefault(query.cluster or text, len(of_unit))
    return {query.query_id: of_text[plain_query(query.query)] for query in queries}


def _refuse(query: Query, token: str | None) -> None:
    if token:
        raise AfmlError(f"{query} holds {token}, which the model would not read as text. Remove it.")
