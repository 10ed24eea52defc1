"""What a run asks: its template, cells and queries, checked before any model loads."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from afml.console import say
from afml.design.queries import Query, draw, locate, read_queries
from afml.design.template import Template
from afml.engines.tokenizer import CONTROL_LIKE, ChatTokenizer
from afml.errors import AfmlError
from afml.generation.budgets import Longest
from afml.generation.parse import Parser
from afml.generation.prompt import Prompts
from afml.records.cell import Cell
from afml.records.digest import digest
from afml.records.trial import Trial, plain_query
from afml.settings.options import PreviewSettings


class Study:
    def __init__(self, settings: PreviewSettings, template: Template, local: Callable[[str], str]) -> None:
        """`local` turns the address of a stored run's file into a path."""
        self.settings, self.template, self.local = settings, template, local
        template.check_placeholders()
        self.cells = self.template.cells(settings.tier, settings.condition)
        available = read_queries(locate(local(settings.queries)), settings.query_column)
        self.queries = draw(available, settings.n_queries, settings.query_seed)
        say(f"Queries: {len(self.queries)} of the {len(available)} in {settings.queries}.")
        distinct = len({plain_query(query.query) for query in self.queries})
        if distinct < len(self.queries):
            say(f"Ids that have the same text count as one query, which leaves {distinct}.")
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
        }

    def trials(self, seed: int, samples: int) -> Iterator[Trial]:
        """Each trial before it is run. A query's cells are adjacent, for engines to reuse what they share."""
        for query in self.queries:
            described = asdict(query)
            for sample in range(samples):
                for tier, condition in self.cells:
                    yield Trial(
                        **described,
                        tier=tier,
                        condition=condition,
                        run_seed=seed,
                        sample=sample,
                        injection=self.template.injection(condition, tier),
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
        return Prompts(self.template, tokenizer)

    def longest(self, length: Callable[[str, Cell], int]) -> Longest:
        """`length` counts the tokens of a query's prompt in a cell."""
        lengths = (Longest(query, length(query.query, cell)) for query in self.queries for cell in self.cells)
        return max(lengths, key=lambda each: each.tokens)


def _refuse(query: Query, token: str | None) -> None:
    if token:
        raise AfmlError(f"{query} holds {token}, which the model would not read as text. Remove it.")
