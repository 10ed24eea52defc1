"""Which runs a command works on: those that it was given, or the latest where that is beyond doubt."""

from pathlib import Path

from afml.console import say
from afml.errors import AfmlError
from afml.runs.artifacts import STUDIES
from afml.runs.folder import import_folder, of_stage, read_folder
from afml.tracking.environment import may_be_alive
from afml.tracking.store import Store
from afml.tracking.stored import MODELS_TAG, PROCESS_TAG, StoredRun

LISTED = 6


LAUNCHES = {"generate": {"generate", "main", "replicate", "sweep"}}
LAUNCHES["judge"] = LAUNCHES["generate"] | {"judge"}
"""The entry points of `mlflow run` that would have led to a newer run of each stage."""


def take_runs(store: Store, stage: str, run_ids: list[str]) -> list[StoredRun]:
    runs = named_runs(store, run_ids, stage) or _latest(store, stage)
    for run in runs:
        say(f"Using the {stage} run {describe(run)}.")
    return runs


def studies_to_analyze(store: Store, run_ids: list[str]) -> list[list[StoredRun]]:
    """Judge runs to pool. Those of transcripts that name their models are a study for each model."""
    studies: dict[str | None, list[StoredRun]] = {}
    runs = take_runs(store, "judge", run_ids)
    are_named = all({"trials_file", "model"} <= run.record.facts.keys() for run in runs)
    for run in runs:
        studies.setdefault(run.record.facts["model"] if are_named else None, []).append(run)
    return list(studies.values())


def named_runs(store: Store, references: list[str], *stages: str) -> list[StoredRun]:
    """The runs that these ids and folders stand for. A folder's runs are loaded into the store."""
    runs = []
    for reference in references:
        if not Path(reference).is_dir():
            runs += _of_an_id(store, reference, stages)
            continue
        found = read_folder(Path(reference))
        if not (wanted := of_stage(found, stages)):
            raise AfmlError(f"{reference} holds no {' or '.join(stages)} run.")
        imported = import_folder(store, found)
        runs += [imported[each.run.run_id] for each in wanted]
    return runs


def _of_an_id(store: Store, run_id: str, stages: tuple[str, ...]) -> list[StoredRun]:
    """A comparison stands for its studies, as its folder does."""
    if Path(run_id).name != run_id:
        raise AfmlError(f"There is no folder {run_id}.")
    run = store.get(run_id)
    run = store.get(run.tags["compare_run_id"]) if "compare_run_id" in run.tags else run
    if run.stage == "compare" and "analyze" in stages:
        return run.upstream
    if run.stage == "compare" and "judge" in stages and all(each.upstream for each in run.upstream):
        return [judged for analyzed in run.upstream for judged in analyzed.upstream]
    return [run if run.stage in stages else store.get(run_id, *stages)]


def only(runs: list[StoredRun]) -> StoredRun:
    if len(runs) > 1:
        raise AfmlError(
            f"That stands for {len(runs)} studies. Name one of them by its id, or under the {STUDIES} folder."
        )
    return runs[0]


def describe(run: StoredRun) -> str:
    """Its id and study. A run that has not finished has only its params."""
    params, tags = run.params, run.tags
    phrases = {
        "model": "{}",
        "trials_file": "{}",
        "template": "template {}",
        "seed": "seed {}",
        "n_queries": "up to {} queries" if "looks" in params else "{} queries",
        "judge_model": "judged by {}",
    }
    values = {name: params.get(f"resolved_{name}") or params.get(name) for name in phrases}
    if "choices_read_from" in params or "resolved_choices_read_from" in params:
        del values["judge_model"]  # it is only the option's default
    parts = [phrases[name].format(value) for name, value in values.items() if value]
    if trials := run.metrics.get("trials"):
        parts.append(f"{trials:,.0f} trials")
    if run.status != "FINISHED":
        parts.append(run.status.lower())
    if "error" in tags:
        parts.append(tags["error"][:80])
    return f"{run.run_id} ({', '.join(parts)})"


def _latest(store: Store, stage: str) -> list[StoredRun]:
    runs = [run for run in store.recent(stage) if "resumed_by" not in run.tags]
    if not runs:
        raise AfmlError(f"There is no finished {stage} run in {store.uri}. Run `afml {stage}` first.")
    if doubt := _doubt(store, runs[0], runs[1:]):
        candidates = "; ".join(describe(run) for run in runs[:LISTED])
        raise AfmlError(
            f"It is not clear which {stage} run is meant: {doubt}. Name one with --run. "
            f"Newest first: {candidates}."
        )
    return _of_an_id(store, runs[0].tags.get(MODELS_TAG, runs[0].run_id), (stage,))


def _doubt(store: Store, newest: StoredRun, older: list[StoredRun]) -> str | None:
    for launch in store.failed_launches(LAUNCHES[newest.stage], newest.start_time):
        cause = launch.tags.get("error", "before afml started").rstrip(".")
        return f"a later `mlflow run`, {launch.run_id}, failed ({cause[:120]})"
    if newest.status != "FINISHED":
        return "the newest one has not finished"
    if older and newest.command == "sweep":
        return "the newest one is part of a sweep"
    if newest.tags.get(MODELS_TAG) == "":
        return "the newest one is of a file whose other models have not all been judged"
    if any(_was_going(run, newest.start_time) for run in older):
        return "another ran at the same time as the newest"
    if newest.stage == "judge":
        for generated in store.recent("generate")[:1]:
            if generated.start_time > newest.start_time:
                return f"the generate run {describe(generated)} is newer than all of them"
    elif older and newest.command in ("run", "replicate") and _waits_for_a_judge(store, older[0]):
        return f"the newest one belongs to `afml {newest.command}`, and the one before has not been judged"
    return None


def _was_going(run: StoredRun, moment: int) -> bool:
    if run.status != "RUNNING":
        return run.end_time > moment
    # After a kill, a run stays RUNNING.
    process = run.tags.get(PROCESS_TAG)
    return process is not None and may_be_alive(process)


def _waits_for_a_judge(store: Store, generated: StoredRun) -> bool:
    judged = {run.tags.get("upstream_run_id") for run in store.recent("judge")}
    finished = generated.status == "FINISHED"
    return generated.command == "generate" and finished and generated.run_id not in judged


def runs_behind(store: Store, reference: str) -> list[StoredRun]:
    """The run that an id or a folder stands for, with all that it was made from."""
    if Path(reference).is_dir():
        return list(import_folder(store, read_folder(Path(reference))).values())
    run = store.get(reference)
    if later := run.tags.get("resumed_by") or run.tags.get("analyze_run_id"):
        return runs_behind(store, later)
    return [run, *(each for earlier in run.record.upstream for each in runs_behind(store, earlier))]
