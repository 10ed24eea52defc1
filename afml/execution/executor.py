"""The one object that runs trials and votes, for generate, judge, swap and validate-judge alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from afml.console import say
from afml.design.template import Template
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.execution.budget import Budget, Meter
from afml.execution.cache import OTHER_RESULTS, Cache, identity_in
from afml.execution.journal import ENDPOINTS, RUN, Journal, journal_name
from afml.execution.queue import TaskQueue
from afml.execution.tasks import Model
from afml.judging.prompt import JudgePrompt
from afml.records.digest import digest, file_digest
from afml.records.facts import identity
from afml.records.identity import Identity, Role
from afml.runs.formats import endpoints_of_old_journal, old_journal_names
from afml.runs.select import runs_behind
from afml.settings.options import CostSettings
from afml.tracking.registry import resolve
from afml.tracking.run import ActiveRun, as_texts
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

BETWEEN_TRIES = {
    *("max_cost", "max_judge_calls", "prices", "judge_prices", "reuse", "out", "config", "show_answers"),
    *("timeout", "batch_size", "judge_batch_size", "key_variable", "judge_key_variable"),
}
"""The options that may change from one try of a command to the next."""
DOCUMENTS = dict.fromkeys(["template", "templates"], Template) | dict.fromkeys(
    ["judge_prompt", "scratchpad_prompts"], JudgePrompt
)
FILES = ("queries", "trials", "labels", "chat_template")


class Executor:
    """Owns one command's journals, cache, budget and loaded models.

        with Executor(settings, store) as executor:
            with start_run(...) as run, executor.queue(run, model, facts) as queue:
                queue.run(batch)
                records = queue.results(batch)

    Each finished task is on disk at once. If the block raises, the same command later continues the work, and
    its cap counts what this try spent.
    """

    def __init__(self, settings: CostSettings, store: Store) -> None:
        self.settings, self.store = settings, store
        self.judge_calls = 0
        """How many calls a judge service got in this try."""

    def __enter__(self) -> Self:
        with ExitStack() as held:
            self.named = {each: runs_behind(self.store, each) for each in self.settings.reuse}
            ledger = held.enter_context(Journal([self._command_name()])) if self._has_prices() else None
            self.budget = Budget(self.settings.max_cost, ledger)
            self.loader, self.second_loader = held.enter_context(Loader()), held.enter_context(Loader())
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.__exit__(*error)

    def release_models(self) -> None:
        self.loader.release()
        self.second_loader.release()

    def meter(self, prices: Sequence[float]) -> Meter:
        return Meter(self.budget, prices)

    def check(self, *models: Model) -> None:
        """Raises if one of a command's models lacks its prices, or if --reuse names a run of none."""
        for model in models:
            self.check_prices(model)
        vouched = [run for model in models for run in self.vouched(model)]
        for reference, runs in self.named.items():
            if not any(run in vouched for run in runs):
                raise AfmlError(
                    f"--reuse {reference} is not a run of this model: its name, or what is known of its "
                    "weights, differs. Leave --reuse out."
                )

    def check_prices(self, model: Model) -> None:
        if self.budget.cap is not None and model.service and not model.meter.prices:
            option = model.role.fact("prices").replace("_", "-")
            raise AfmlError(f"--max-cost needs --{option}, such as 2.5,10, or 0,0 for a server of your own.")

    def vouched(self, model: Model) -> list[StoredRun]:
        """The runs that --reuse names and that may be of this model."""
        stages = ["generate"] if model.role is Role.SUBJECT else ["judge", "validate-judge"]
        runs = [run for each in model.reuse for run in self.named[each] if run.stage in stages]
        return [run for run in runs if model.identity.may_be(identity_in(run, model.role))]

    def identity(self, model: Model) -> Identity:
        """With the endpoints that the user vouches for."""
        vouched = (identity_in(run, model.role).endpoints for run in self.vouched(model))
        return model.identity.also_at(frozenset().union(*vouched))

    def used(self, run: StoredRun, model: Model) -> bool:
        """Whether a stored run used this model."""
        return self.identity(model).is_same(identity_in(run, model.role))

    def journal(
        self, work: str, facts: Mapping[str, Any], *given: str, accepts: Callable[[Journal], bool]
    ) -> Journal:
        """The journal of some work with these facts. Fresh work continues only its own tries."""
        fresh = self.settings.fresh
        name = journal_name(self.store, work, identity(as_texts(facts)), given, fresh)
        return Journal([name, *old_journal_names(self.store, work, facts, given, fresh)], accepts)

    @contextmanager
    def queue(
        self,
        run: ActiveRun,
        model: Model,
        work: str,
        facts: Mapping[str, Any],
        *given: str,
        lent: bool = False,
    ) -> Iterator[TaskQueue]:
        """The queue for one model's tasks in this run. `work`, `facts` and `given` name its journal.

        When the block ends, the run gets what was spent and reused. With `lent`, the results are for a later
        run of the same command, which opens the same queue and records them.
        """
        known = self.identity(model)

        def is_of_this_model(journal: Journal) -> bool:
            return known.is_same(replace(known, endpoints=self._endpoints(journal, model)))

        journal = run.held.enter_context(self.journal(work, facts, *given, accepts=is_of_this_model))
        journal.is_kept = lent
        cache = Cache(run, model, self.vouched(model), self.settings.fresh)
        if not lent:
            self._take_over(run, journal)
            if run.record.stage in OTHER_RESULTS:
                cache.offer(journal)
        queue = TaskQueue(model, journal, cache, known.endpoints | self._endpoints(journal, model))
        yield queue
        # A study that the cap ended is not complete: a higher cap goes on from here, and the same one holds.
        if "ended_by_cap" in run.record.facts and work in ("generate", "steps"):
            journal.is_kept = True
            if self.budget.ledger is not None:
                self.budget.ledger.is_kept = True
        if not lent:
            queue.store(run)

    def _endpoints(self, journal: Journal, model: Model) -> frozenset[str]:
        if ENDPOINTS in journal:
            return frozenset(journal[ENDPOINTS])
        if not (model.service and journal.inherited):
            return frozenset()
        fingerprints = {
            value.get("system_fingerprint") for value in journal.values() if isinstance(value, dict)
        }
        earlier = self.store.find(journal[RUN]) if RUN in journal else None
        return endpoints_of_old_journal(earlier, model.role, model.service.address, fingerprints)

    def _take_over(self, run: ActiveRun, journal: Journal) -> None:
        earlier = self.store.find(journal[RUN]) if RUN in journal else None
        if earlier and earlier.is_deleted:
            journal.clear()  # a deleted run's work is not wanted
        elif earlier and earlier.run_id != run.run_id:
            run.take_over(earlier)
            run.record.resumed |= bool(journal.offsets.keys() - {RUN, ENDPOINTS})
            say(f"Continuing run {earlier.run_id}.")
        journal.write(RUN, run.run_id)

    def _has_prices(self) -> bool:
        options = self.settings.model_dump()
        return any(
            name.endswith("prices") and value
            for each in (options, *options.get("models", []))
            for name, value in each.items()
        )

    def _command_name(self) -> str:
        """The same for every try of a command, whatever its files and templates are called by then."""
        options = self.settings.model_dump(mode="json", exclude=BETWEEN_TRIES)
        for name in options.keys() & {*DOCUMENTS, *FILES}:
            references = options[name] if isinstance(options[name], list) else filter(None, [options[name]])
            options[name] = [self._content(name, reference) for reference in references]
        return journal_name(self.store, "spending", self.store.command, options)

    def _content(self, option: str, reference: str) -> str:
        with suppress(
            AfmlError, OSError
        ):  # a bundled name stands for itself, and a mistake is reported later
            if option in FILES:
                return file_digest(Path(self.store.local(reference)))
            return digest(
                resolve(self.store, reference, DOCUMENTS[option]).document.model_dump(exclude={"name"})
            )
        return reference
