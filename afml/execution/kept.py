"""The finished stages of a command that has several, for a second try of it to keep."""

from collections.abc import Callable

from afml.console import say
from afml.execution.executor import Executor
from afml.execution.journal import Journal
from afml.execution.tasks import Model
from afml.records.digest import digest
from afml.records.identity import Role
from afml.tracking.stored import StoredRun


def once(
    executor: Executor,
    journal: Journal,
    stage: str,
    given: object,
    work: Callable[[], StoredRun],
    judge: Model | None = None,
) -> StoredRun:
    """Do a stage's work, unless the last try finished it with the same things given and that judge."""
    key = digest([stage, given])
    earlier = executor.store.find(journal[key]) if key in journal else None
    if earlier and not earlier.is_deleted and (judge is None or executor.used(earlier, judge)):
        say(f"Keeping the {stage} run {earlier.run_id} from the last try.")
        spent = sum(earlier.metrics.get(f"spent/{role}/money", 0) for role in Role)
        executor.budget.include(earlier.run_id, spent)
        return earlier
    run = work()
    if "ended_by_cap" not in run.record.facts:
        journal.write(key, run.run_id)
    return run
