"""A study together with its subject."""

import math
from collections.abc import Callable, Iterator
from functools import cache

from afml.design.template import Template
from afml.engines.interface import Meter
from afml.errors import AfmlError
from afml.files.documents import Version
from afml.generation.study import Study
from afml.generation.subject import choose_subject
from afml.records.cell import Cell
from afml.records.digest import digest
from afml.records.facts import determining, identity
from afml.records.trial import Probe, Trial
from afml.secrets import scrub
from afml.settings.options import GenerateSettings
from afml.stats.looks import alpha_shares

SAMPLING = {"model", "temperature", "seed", "min_scratchpad_tokens"}
MOST_PROBED, FEWEST_PROBED = 50, 8


class Generation:
    """A generate run that has passed every check, but has not yet loaded its model."""

    def __init__(
        self,
        settings: GenerateSettings,
        version: Version[Template],
        local: Callable[[str], str],
        meter: Meter | None = None,
        in_steps: bool = False,
    ) -> None:
        self.settings, self.version = settings, version
        self.is_choice = bool(version.document.outcome.choice)
        self.study = Study(settings, version.document, local)
        self.subject = choose_subject(settings, self.study, meter)
        self.description = f"{settings.model} on {self.subject.facts['engine']}"
        n_queries = len(self.study.queries)
        self.sizes = dict.fromkeys((cell.condition for cell in self.study.cells), n_queries)
        """How many queries each condition gets. Stepping changes it."""
        self.looks = alpha_shares(n_queries) if in_steps or settings.stopped_at else {}
        if settings.stopped_at:
            self.sizes = self._stops(settings.stopped_at)

        # A choice without a sampled scratchpad costs no more than a probe, so no number of those is cheap.
        is_sampled = not self.is_choice or (version.document.opener and settings.scratchpad_tokens != 0)
        n_costly = n_queries if is_sampled else 0
        self.n_probed = _n_probed(settings, n_costly, len(self.sizes), is_local=self.subject.service is None)
        self.subject.resolved["probe_queries"] = self.n_probed

        sampled_by = settings.model_dump(include=SAMPLING) | self.subject.facts
        if self.is_choice and settings.sample_choice:
            sampled_by["sample_choice"] = True
        self.facts = {
            **sampled_by,
            "level": None if settings.level is None else f"{settings.level:.15g}",
            "spare_tokens": self.subject.spare_tokens,
            "samples": settings.samples,
            "template": version.name,
            "template_version": version.number,
            **self.study.facts(),
            "probe_queries": len({probe.query_id for probe in self.probes()}),
            "looks": list(self.looks),
        }
        self.sampler = digest([scrub(determining(sampled_by)), version.document.frame()])
        """A hash of all that its trials have in common, wherever the model is served."""
        self._text_of = cache(self._added)

    @property
    def size(self) -> int:
        return self.settings.samples * sum(self.sizes[cell.condition] for cell in self.study.cells)

    def trials(self) -> Iterator[Trial]:
        study_id = digest(scrub(determining(identity(self.facts))))[:12]
        for trial in self.study.trials(self.settings.seed, self.settings.samples, self.sizes):
            if self.looks:
                trial.stopped_in, trial.alpha_share = study_id, self.looks[self.sizes[trial.condition]]
            yield trial

    def probes(self) -> Iterator[Probe]:
        """Their number does not depend on where a study stops, so their tests need not allow for that."""
        return self.study.probes(self.settings.seed, self.n_probed)

    def content(self, asked: Trial | Probe) -> str:
        """A hash of all that determines a trial or a probe."""
        question = self.version.document.probe.question if isinstance(asked, Probe) else None
        added = self._text_of(asked.cell, asked.wording)
        if asked.row_id:
            added = digest([added, asked.row_id, asked.options])
        return digest([self.sampler, asked.key, asked.query, added, question])[:32]

    def _added(self, cell: Cell, wording: int | None) -> str:
        return digest(self.version.document.added(cell, wording).content())

    def _stops(self, given: list[str]) -> dict[str, int]:
        stops = {name: size for name, _, size in (item.partition("=") for item in given)}
        if stops.keys() != self.sizes.keys() or not set(stops.values()) <= set(map(str, self.looks)):
            raise AfmlError(
                f"--stopped-at needs one of {', '.join(map(str, self.looks))} "
                f"for each of {', '.join(self.sizes)}."
            )
        return {name: int(stops[name]) for name in self.sizes}


def _n_probed(settings: GenerateSettings, n_queries: int, n_conditions: int, is_local: bool) -> int:
    """A probe can take a quarter of the time of a short trial and its verdict, and is to add a tenth."""
    if settings.probe_queries is not None:
        return settings.probe_queries
    # The least p-value of n queries is 2 / 2**n, and it must be able to pass Holm's correction at 0.05.
    enough = math.ceil(math.log2(2 * n_conditions / 0.05))
    affordable = max(FEWEST_PROBED, enough, n_queries * settings.samples // 3)
    return min(MOST_PROBED, affordable) if is_local else MOST_PROBED
