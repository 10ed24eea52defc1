"""Answer again with the tiers' scratchpads exchanged, and split the gap into its parts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from rich.console import Console

from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.files.jsonl import jsonl_writer
from afml.files.sheets import write_csv
from afml.generation.generation import Generation
from afml.generation.protocols.swap import answer_again, swapped_trials
from afml.judging.panel import Panel, materials
from afml.records.facts import FACTS, Effect, continues_a_turn
from afml.records.trial import Trial
from afml.records.usage import Usage
from afml.report.terminal import print_table
from afml.report.text.swap import swap_findings
from afml.runs.artifacts import origin, read_trials
from afml.runs.journals import journal_of
from afml.runs.publish import ResultFolder
from afml.runs.purse import Purse
from afml.runs.reproduce import options_to_reproduce
from afml.runs.results import Swapped
from afml.runs.sampling import Batch, Sampling
from afml.runs.select import only, take_runs
from afml.runs.table import Detail, Outcomes, design_of, pool
from afml.runs.voting import Voting
from afml.runs.worklist import Task
from afml.settings.options import AnalyzeSettings, GenerateSettings, JudgeSettings, SwapSettings
from afml.stages.generate import prepare_generation
from afml.stages.judge import prepare_panel
from afml.stats.results import Design, brief_table
from afml.stats.swap import split_gaps
from afml.tracking.run import ActiveRun, as_texts, start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


def swap(settings: SwapSettings, store: Store) -> Swapped:
    """The same model answers from the other tier's stored scratchpad, and the same judge reads that."""
    folder = ResultFolder(settings, "generate", "judge", "swap")
    judged = only(take_runs(store, "judge", [settings.run] if settings.run else []))
    original = pool([judged], Detail.OUTCOMES)
    design = design_of(
        original.trials, original.template, AnalyzeSettings(margin=settings.margin, alpha=settings.alpha)
    )
    tiers, conditions = _chosen(settings, design)
    generation, panel = _same_model_and_judge(judged, settings, store)

    facts = judged.record.facts | {"tier": list(tiers), "condition": conditions}
    settings, purse = settings.model_copy(update={"run": judged.run_id}), Purse(settings.max_cost)
    with (
        journal_of(store, "swap", facts, settings.fresh) as answers,
        journal_of(store, "swap votes", facts, settings.fresh) as votes,
        start_run(store, "swap", settings, facts, [judged.run_id]) as run,
        Loader() as loader,
    ):
        sampling = Sampling(generation, store, answers, purse, loader)
        voting = Voting(panel.compliance.settings, store, votes, purse, loader)
        sampling.work.begin(run)
        voting.work.begin(None)
        batch = _answers(generation, lambda: swapped_trials(read_trials(origin(judged)), tiers, conditions))
        sampling.forecast(batch)
        sampling.finish(batch)
        voting.finish(panel.judges, lambda judge: materials(sampling.results(batch, Trial), judge))
        swapped = _store(run, sampling.results(batch, Trial), panel, voting)

        contrasts = split_gaps(original.trials, swapped, design, tiers)
        parts = brief_table(
            ["condition", "part"], [([each.first.condition, each.kind], each) for each in contrasts]
        )
        write_csv(parts, run.folder / "swap.csv")
        for row in parts.itertuples():
            name = f"{row.part}/{row.condition}"
            run.metrics |= {name: row.estimate, f"p/{name}": row.p, f"p_holm/{name}": row.p_holm}
        shown = parts.drop(columns="p").rename(columns={"n_queries": "n"})
        print_table(shown, Console(), f"{tiers[0]} minus {tiers[1]}, and its parts")
        for sentence in swap_findings(contrasts, design):
            run.tell(sentence)
        sampling.work.account(run, bool(generation.subject.service))
        voting.work.account(run, bool(panel.compliance.service))
        if failures := (swapped["status"] == "failed").sum() + voting.used["failed"]:
            run.problem = (
                f"{failures} calls failed, and count as missing. Run the same command to redo only those."
            )
    result = run.result(Swapped, parts)
    folder.publish(result)
    return result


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
    judged: StoredRun, settings: SwapSettings, store: Store
) -> tuple[Generation, Panel]:
    generated, facts = origin(judged), judged.record.facts
    if not continues_a_turn(facts):
        raise AfmlError(
            f"A swap has the model continue a scratchpad, which the protocol {facts['protocol']} cannot do. "
            "Generate the study on a local engine, a server, or a chat service that takes a prefill."
        )

    def options(run: StoredRun, upstream: list[StoredRun], prices: str) -> dict[str, Any]:
        own = settings.model_dump(include={"max_cost", "fresh"})
        given = {prices: getattr(settings, prices)} if getattr(settings, prices) else {}
        return options_to_reproduce(run, upstream, settings, store) | own | given

    generation = prepare_generation(GenerateSettings.of(options(generated, [], "prices")), store)
    if not generation.study.template.opener:
        raise AfmlError(f"The template {facts['template']} has no scratchpad to exchange.")
    judging: dict[str, Any] = options(judged, [generated], "judge_prices") | {"scratchpad_prompts": []}
    panel = prepare_panel(JudgeSettings.of(judging), store)
    for name, value in as_texts(generation.facts | panel.compliance.facts).items():
        if FACTS[name].effect is Effect.BLOCKS_POOLING and facts.get(name, value) != value:
            raise AfmlError(
                f"A swap needs the same model and judge, but {name} was {facts[name]} and is {value}."
            )
    return generation, panel


def _answers(generation: Generation, planned: Callable[[], Iterator[Trial]]) -> Batch:
    subject, budgets = generation.subject, generation.subject.protocol.budgets
    most = subject.most(1, budgets.answer_tokens) + Usage(prompt_tokens=budgets.scratchpad_tokens)

    def tasks() -> Iterator[Task]:
        return (Task(str(trial.key), None, most, trial) for trial in planned())

    return Batch("answers", tasks, partial(answer_again, subject))


def _store(run: ActiveRun, trials: Iterator[Trial], panel: Panel, voting: Voting) -> pd.DataFrame:
    outcomes = Outcomes()
    with (
        jsonl_writer(run.folder / "swapped_trials.jsonl") as write_trial,
        jsonl_writer(run.folder / "swapped_verdicts.jsonl") as write_verdict,
    ):
        for trial in trials:
            row = panel.row(trial, voting.verdict)
            write_trial(trial.model_dump())
            write_verdict(row.columns())
            outcomes.add(trial, row.complied)
    return outcomes.table()
