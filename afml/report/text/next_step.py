"""The command that a reader should run next, and why."""

import shlex
from typing import NamedTuple

import pandas as pd

from afml.errors import AfmlError
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.report import lookup
from afml.report.context import Context
from afml.stats.comprehension import Knowledge, knowledge
from afml.stats.kinds import TIER_GAP
from afml.stats.layout import number_units
from afml.stats.looks import LAST_SHARE, later_look_share
from afml.stats.pilot import Pilot, read_pilot
from afml.stats.power import Aim, queries_to_conclude
from afml.stats.results import Analysis

SAMPLE_SIZE = (Reason.TOO_WIDE, Reason.HOLM, Reason.INTERVAL)
PLANNED = 4  # gaps, the widest first


class Step(NamedTuple):
    why: str
    command: str = ""


def next_step(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> Step:
    judged = ",".join(context.upstream.get("judge", []))
    unsettled = [gap for gap in gaps if gap.conclusion is Conclusion.INCONCLUSIVE]
    found = [gap for gap in gaps if gap.conclusion is Conclusion.DIFFERENT]
    if not gaps:
        return Step("Run it in both tiers.", _again(context, tier="all"))
    if (
        found
        and context.can_swap
        and context.settings.get("scratchpad_tokens") != "0"
        and len(analysis.design.tiers) == 2
    ):
        conditions = shlex.quote(",".join(str(gap.first.condition) for gap in found))
        return Step(
            "See whether the scratchpad carries the gap.",
            f"afml swap --run {judged} --condition {conditions}",
        )
    if unsettled and not found and (cap := context.settings.get("ended_by_cap")):
        higher = f"{2 * float(cap.split(',')[0]):g}"
        return Step(
            "Raise the cap, and the study goes on from where it ended.", _again(context, max_cost=higher)
        )
    if unsettled and not found:
        return _to_settle(analysis, unsettled, trials, context)
    if not found and analysis.probed and not _ever_knew(analysis):
        return Step("Find a wording that the model understands: edit a copy of the template.", _show(context))
    if judged and not (context.validation or analysis.is_graded or analysis.design.outcome.is_choice):
        return Step(
            "Check the judge: label a sample of its answers, which also corrects the rates for its errors.",
            f"afml export-labels --run {judged}",
        )
    if context.settings.get("template") == "default":
        return Step("See whether this holds in other words.", _again(context, template="wordings"))
    return Step(
        "Repeat it from what it stored.", f"afml reproduce {context.run_id} --chain" if context.run_id else ""
    )


def _to_settle(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> Step:
    design, reasons = analysis.design, {gap.reason for gap in gaps}
    sentences: list[str] = []
    options: dict[str, str] = {}
    # What is unseen can keep a gap open however many queries there are.
    hidden = [
        gap
        for gap in gaps
        if not max(abs(gap.unseen_low - gap.estimate), abs(gap.unseen_high - gap.estimate)) < design.margin
    ]
    if hidden or reasons & {Reason.MISSING, Reason.CUT}:
        for column, option in [("budget", "scratchpad_tokens"), ("truncated", "answer_tokens")]:
            if analysis.quality[column].any() and (budget := context.settings.get(option)):
                options[option] = str(4 * int(budget))
        remedy = (
            "larger token budgets" if options else "fewer missing trials, whose causes are under Data quality"
        )
        sentences.append(f"Ruling out a gap needs {remedy}.")
    if Reason.IRREGULAR in reasons:
        sentences.append("Read the answers outside the format, which Data quality counts by cell.")
    if Reason.WORDINGS in reasons or any(gap.first.condition in design.wordings for gap in gaps):
        sentences.append("Where the wordings vary, it also takes more wordings.")
    if not reasons.isdisjoint(SAMPLE_SIZE):
        more, changes = _more_queries(analysis, gaps, trials, context, is_extension=not options)
        sentences, options = more + sentences, options | changes
    if analysis.positive_control.get("judge") == "failed" or Reason.SAME_VERDICT in reasons:
        outcome = design.outcome
        sentences.append(
            f"No gap can be ruled out until a positive control has {outcome.moved} {outcome.noun}."
        )
    command = "" if reasons == {Reason.IRREGULAR} else _show(context)
    return Step(
        " ".join(sentences) or "Read the transcripts.", _again(context, **options) if options else command
    )


def _more_queries(
    analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context, is_extension: bool
) -> tuple[list[str], dict[str, str]]:
    """The advice, and the options that follow it. With other budgets it is a new study, and no extension."""
    settings, design, have = context.settings, analysis.design, len(number_units(trials)[1])
    look = max(context.look, 1) + 1 if is_extension else 1
    alpha = design.alpha * later_look_share(look)
    pilots = _pilots([gap for gap in gaps if gap.reason in SAMPLE_SIZE], trials)
    if not pilots:
        why = "" if analysis.is_graded else " Too few samples pair up to say how many."
        return [f"It needs more queries.{why}"], {}
    total = _queries_needed(
        analysis, pilots, trials, have, alpha * (LAST_SHARE if "looks" in settings else 1)
    )
    if total is None:
        return ["No feasible number of queries is likely to settle it at this margin."], {}

    sentences = [f"About {total - have:,} more queries, {total:,} in all, would probably settle it."]
    options = {"n_queries": str(total)}
    if int(settings.get("queries_available", "0").split(",")[0]) < total:
        options["queries"] = "MORE_QUERIES.csv"
    if is_extension and not context.look:
        sentences.append(f"That is a second look, which afml cannot count here: give it --alpha {alpha:g}.")
    elif is_extension:
        sentences.append(f"That allows for its being look {look}, which has less of alpha.")
        if context.options is not None and ("unpinned" in settings or "judge_unpinned" in settings):
            options["reuse"] = context.upstream["judge"][0]
            sentences.append("Keep --reuse only if you know that the service's model has not changed.")
    return sentences, options


def _pilots(gaps: list[Contrast], trials: pd.DataFrame) -> list[Pilot]:
    widest = sorted(gaps, key=lambda gap: gap.ci_low - gap.ci_high)[:PLANNED]
    try:
        return [read_pilot(trials, gap.first.cell, gap.second.cell) for gap in widest]
    except AfmlError:  # the samples do not pair up, though the queries do
        return []


def _queries_needed(
    analysis: Analysis, pilots: list[Pilot], trials: pd.DataFrame, have: int, alpha: float
) -> int | None:
    design = analysis.design
    aim = Aim(margin=design.margin, alpha=alpha, n_contrasts=len(lookup.contrasts(analysis, TIER_GAP)))
    samples = int(trials.groupby(["query_id", "tier", "condition"]).size().median())
    totals = []
    for pilot in pilots:
        if (total := queries_to_conclude(pilot, aim, samples, have)) is None:
            return None
        totals.append(total)
    step = 10 ** max(len(str(max(totals))) - 2, 0)
    return -(-max(totals) // step) * step


def _ever_knew(analysis: Analysis) -> bool:
    gaps = analysis.probed.gaps if analysis.probed else []
    return any(knowledge(gap, analysis.design.margin) is Knowledge.KNEW for gap in gaps)


def _again(context: Context, **changes: str) -> str:
    """The study's own command with some options changed."""
    if context.options is None:
        return ""
    words = ["afml", "run"]
    for name, value in (context.options | changes).items():
        words += [f"--{name.replace('_', '-')}"] + ([] if value == "true" else [value])
    return shlex.join(words)


def _show(context: Context) -> str:
    name, version = (context.settings.get(fact) for fact in ("template", "template_version"))
    return f"afml show-prompt prompts:/{name}/{version.split(',')[-1]}" if name and version else ""
