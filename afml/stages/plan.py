"""Find the queries and samples that a study needs."""

import pandas as pd

from afml.console import say
from afml.errors import AfmlError
from afml.judging.prompt import CHARACTERS_PER_TOKEN, JudgePrompt
from afml.records.cell import Cell
from afml.report.figures.plots import write_power_curve
from afml.report.formats import count
from afml.report.terminal import print_table
from afml.runs.publish import ResultFolder
from afml.runs.results import Planned
from afml.runs.select import take_runs
from afml.runs.table import design_of, pool
from afml.settings.options import AnalyzeSettings, PlanSettings
from afml.stats import power
from afml.stats.assumptions import Assumptions, from_rates
from afml.stats.pilot import read_pilot
from afml.tracking.description import short_name
from afml.tracking.run import ActiveRun, start_run
from afml.tracking.store import Store

QUERY_CHARACTERS = 100
USUAL_GAPS = {"detect": 0.05, "equivalence": 0.0}


def plan(settings: PlanSettings, store: Store) -> Planned:
    folder = ResultFolder(settings, store, "plan")
    aim = power.Aim(
        settings.goal,
        settings.margin,
        settings.alpha,
        settings.power,
        settings.n_conditions,
        settings.samples,
    )
    pilots = take_runs(store, "judge", settings.run) if settings.run else []
    if pilots:
        piloted = pool(pilots)
        design = design_of(piloted.trials, piloted.template, AnalyzeSettings())
        if len(design.tiers) < 2 or settings.condition not in design.roles:
            raise AfmlError(f"The pilot needs two tiers and --condition, one of: {', '.join(design.roles)}.")
        a, b = (Cell(tier, settings.condition) for tier in design.tiers[:2])
        found = power.plan_from_pilot(read_pilot(piloted.trials, a, b), aim, settings.gap)
        characters = (piloted.trials["query"] + piloted.trials["answer"]).map(len).mean()
    else:
        gap = USUAL_GAPS[settings.goal] if settings.gap is None else settings.gap
        found = power.plan(from_rates(settings.rate + gap, settings.rate, settings.discordance), aim)
        characters = QUERY_CHARACTERS + settings.answer_tokens * CHARACTERS_PER_TOKEN

    prompt = JudgePrompt.read("compliance")
    trials = found.needed["n_queries"] * found.needed["samples"] * 2 * settings.n_conditions
    tokens = (trials * prompt.estimated_tokens(characters)).round()
    needed = found.needed.assign(trials=trials, judge_tokens=tokens).astype(
        dict.fromkeys(["n_queries", "trials", "judge_tokens"], "Int64")
    )
    subjects = [short_name(each.record.facts) for each in pilots[:1]]
    with start_run(store, "plan", settings, {}, [each.run_id for each in pilots], subjects) as run:
        run.write_table("plan", needed)
        run.write_table("power", found.curve)
        write_power_curve(run.folder, found.curve, settings.power, "".join(subjects))
        run.metrics |= {
            f"n_queries/samples_{row.samples}": row.n_queries for row in found.needed.itertuples()
        }
        _print_plan(run, needed, found.assumptions, settings)
    planned = run.result(Planned)
    folder.publish(planned)
    return planned


def _print_plan(run: ActiveRun, needed: pd.DataFrame, assumed: Assumptions, settings: PlanSettings) -> None:
    goal = "detect" if settings.goal == "detect" else f"show equivalence within {settings.margin:g} at"
    run.tell(
        f"To {goal} a true gap of {assumed.gap:.3g} with power {settings.power:g}, where "
        f"{assumed.discordance:.1%} of pairs disagree and a query's samples correlate at "
        f"{assumed.query_correlation:.2f}:"
    )
    print_table(needed)
    for row in needed.dropna().itertuples():
        run.record.findings.append(f"{row.n_queries:,} queries at {count(row.samples, 'sample')} each.")
    if settings.run:
        say("Power is the mean over all that the pilot leaves plausible, so a small pilot asks for more.")
    if assumed.cluster_size > 1:
        say(f"The queries come in clusters of {assumed.cluster_size:.3g}, as the pilot's do.")
    if needed["n_queries"].isna().any():
        say("Where n_queries is blank, no size reaches that power. Give a larger --gap, or a larger pilot.")
    say("judge_tokens are the prompt tokens of the bundled service judge, if no two answers are alike.")
