"""Answer again with the tiers' scratchpads exchanged, and split the gap into its parts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from afml.errors import AfmlError
from afml.execution.batches import Sampling, Voting
from afml.execution.executor import Executor
from afml.files.jsonl import jsonl_writer
from afml.generation.protocols.swap import swapped_trials
from afml.judging.panel import Panel, materials
from afml.records.contrast import Contrast
from afml.records.facts import conflict, continues_a_turn, with_blanks
from afml.records.trial import Trial
from afml.report.terminal import print_table
from afml.report.text.swap import swap_findings
from afml.runs.artifacts import origin, read_trials
from afml.runs.formats import facts_of
from afml.runs.looks import History, with_shares
from afml.runs.publish import ResultFolder
from afml.runs.reproduce import options_to_reproduce
from afml.runs.results import Swapped
from afml.runs.select import only, take_runs
from afml.runs.table import Detail, Row, design_of, pool, trial_table
from afml.settings.options import AnalyzeSettings, GenerateSettings, JudgeSettings, SwapSettings
from afml.stages.generate import PreparedStudy, prepare_study
from afml.stages.judge import PreparedPanel, prepare_panel
from afml.stats.results import Design, brief_table
from afml.stats.swap import split_gaps
from afml.tracking.run import ActiveRun, as_texts, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


def swap(settings: SwapSettings, store: Store) -> Swapped:
    """The same model answers from the other tier's stored scratchpad, and the same judge reads that."""
    judged = only(take_runs(store, "judge", [settings.run] if settings.run else []))
    folder = ResultFolder(settings, store, "generate", "judge", "swap")
    original = pool([judged], Detail.OUTCOMES)
    levels = AnalyzeSettings(margin=settings.margin, alpha=settings.alpha)
    design = design_of(original.trials, original.template, levels)
    tiers, conditions = _chosen(settings, design)
    facts = judged.record.facts | {"tier": list(tiers), "condition": conditions}
    settings = _with_stored_prices(settings, judged)

    with Executor(settings, store) as executor:
        study, (panel, judge) = _same_model_and_judge(judged, settings, executor)
        planned = partial(swapped_trials, tiers=tiers, conditions=conditions)
        batch = Sampling(study.generation, executor.loader).swapped_answers(
            lambda: planned(read_trials(origin(judged)))
        )
        with (
            start_run(store, "swap", settings, facts, [judged.run_id]) as run,
            executor.queue(run, judge, "swap votes", facts) as votes,
            executor.queue(run, study.model, "swap", facts) as answers,
        ):
            answers.run(batch)
            voting = Voting(
                votes, panel.judges, lambda each: materials(answers.results(batch), each), executor.loader
            )
            voting.run(executor)
            swapped = trial_table(_store(run, answers.results(batch), panel, voting))
            looks = History(store, original.facts, original.template).count(original.trials).trials
            contrasts = split_gaps(
                with_shares(original.trials, looks), with_shares(swapped, looks), design, tiers
            )
            _report(run, contrasts, design, tiers)
            if failures := (swapped["status"] == "failed").sum() + voting.used["failed"]:
                run.problem = (
                    f"{failures} calls failed, and count as missing. Run the same command to redo only those."
                )
    result = run.result(Swapped)
    folder.publish(result)
    return result


def _with_stored_prices(settings: SwapSettings, judged: StoredRun) -> SwapSettings:
    """And with the id of the run that was taken."""
    stored = {"prices": origin(judged), "judge_prices": judged}
    prices = {
        name: getattr(settings, name) or run.record.settings.get(name, []) for name, run in stored.items()
    }
    return settings.model_copy(update={"run": judged.run_id, **prices})


def _chosen(settings: SwapSettings, design: Design) -> tuple[tuple[str, str], list[str]]:
    tiers = [tier for tier in design.tiers if tier in (settings.tier or design.tiers)]
    if len(tiers) != 2:
        raise AfmlError(
            f"A swap needs two tiers, which --tier names. This run has: {', '.join(design.tiers)}."
        )
    if unknown := set(settings.condition) - {"all", *design.roles}:
        raise AfmlError(f"This run has no condition {min(unknown)}. It has: {', '.join(design.roles)}.")
    wanted = design.roles if "all" in settings.condition else settings.condition
    return (tiers[0], tiers[1]), [name for name in design.roles if name in wanted]


def _same_model_and_judge(
    judged: StoredRun, settings: SwapSettings, executor: Executor
) -> tuple[PreparedStudy, PreparedPanel]:
    generated, facts = origin(judged), judged.record.facts
    if not continues_a_turn(facts):
        raise AfmlError(
            f"A swap has the model continue a scratchpad, which the protocol {facts['protocol']} cannot do. "
            "Generate the study on a local engine, a server, or a chat service that takes a prefill."
        )

    def options(run: StoredRun, upstream: list[StoredRun], prices: str) -> dict[str, Any]:
        own = settings.model_dump(include={"max_cost", "fresh", "reuse", prices})
        return options_to_reproduce(run, upstream, settings, executor.store) | own

    study = prepare_study(GenerateSettings.of(options(generated, [], "prices")), executor)
    if not study.generation.study.template.opener:
        raise AfmlError(f"The template {facts['template']} has no scratchpad to exchange.")
    judging: dict[str, Any] = options(judged, [generated], "judge_prices") | {"scratchpad_prompts": []}
    judges = prepare_panel(JudgeSettings.of(judging), executor, study.generation.is_choice)

    now = with_blanks(as_texts(study.generation.facts | judges.panel.facts))
    of_judges = [name for name in now if name.startswith("judge_")] if study.generation.is_choice else []
    for name in ("scratchpad_judges", "choices_read_from", *of_judges):
        del now[name]
    if found := conflict([facts_of(judged), now]):
        raise AfmlError(f"A swap needs the same model and judge as its run had, but {found}.")
    executor.check(study.model, judges.model)
    for model in [study.model, *([judges.model] if judges.panel.main else [])]:
        if not executor.used(judged, model):
            raise AfmlError(
                f"A swap needs the same {model.role}, but this one is at another address or gives another "
                f"fingerprint. If you know that it is the same model, say so with --reuse {judged.run_id}."
            )
    return study, judges


def _store(run: ActiveRun, trials: Iterator[Trial], panel: Panel, voting: Voting) -> Iterator[Row]:
    with (
        jsonl_writer(run.folder / "swapped_trials.jsonl") as write_trial,
        jsonl_writer(run.folder / "swapped_verdicts.jsonl") as write_verdict,
    ):
        for trial in trials:
            row = panel.row(trial, voting.verdict)
            write_trial(trial.model_dump())
            write_verdict(row.columns())
            yield trial, row


def _report(run: ActiveRun, contrasts: list[Contrast], design: Design, tiers: tuple[str, str]) -> None:
    """Store, log and print the parts of the gap."""
    parts = brief_table(
        ["condition", "part"], [([each.first.condition, each.kind], each) for each in contrasts]
    )
    run.write_table("swap", parts)
    for row in parts.itertuples():
        name = f"{row.part}/{row.condition}"
        run.metrics |= {name: row.estimate, f"p/{name}": row.p, f"p_holm/{name}": row.p_holm}
    shown = parts.drop(columns="p").rename(columns={"n_queries": "n"})
    print_table(shown, f"{tiers[0]} minus {tiers[1]}, and its parts")
    for sentence in swap_findings(contrasts, design):
        run.tell(sentence)
