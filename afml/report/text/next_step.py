"""The command that a reader should run next, and why."""

import shlex
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from afml.errors import AfmlError
from afml.records.contrast import Conclusion, Contrast, Reason
from afml.report import lookup
from afml.report.context import Context
from afml.report.text.meaning import is_reversed
from afml.settings.options import ANSWER_TOKENS, SCRATCHPAD_TOKENS
from afml.stats.comprehension import Knowledge, knowledge
from afml.stats.conclusion import FEWEST_DIFFERING
from afml.stats.kinds import TIER_GAP
from afml.stats.layout import number_units
from afml.stats.looks import LAST_SHARE, later_look_share
from afml.stats.pilot import Pilot, read_pilot
from afml.stats.power import Aim, queries_to_conclude
from afml.stats.results import Analysis

SAMPLE_SIZE = (Reason.TOO_WIDE, Reason.HOLM, Reason.INTERVAL)
PLANNED = 4  # gaps, the widest first


class Step(NamedTuple):
    why: str = ""
    command: str = ""
    """It runs as it stands, in the folder of the command that made this report."""
    basis: str = ""
    """For the methods: where a number in the advice comes from."""


def next_step(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> Step:
    judged = ",".join(context.upstream.get("judge", []))
    unsettled, found = lookup.having(gaps, Conclusion.INCONCLUSIVE), lookup.having(gaps, Conclusion.DIFFERENT)
    if not gaps:
        return Step("Run it in both tiers.", _again(context, tier="all") if len(context.tiers) > 1 else "")
    if is_reversed(analysis):
        return Step("Read the template.", _show(context))
    if found and context.can_swap and context.sampled_scratchpads and len(analysis.design.tiers) == 2:
        conditions = ",".join(str(gap.first.condition) for gap in found)
        command = _command("swap", run=judged, condition=conditions, out=context.out)
        return Step("See whether the scratchpad carries the gap.", command)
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
            _command("export-labels", run=judged, file=f"labels-{judged[:8]}.xlsx"),
        )
    if context.options is None:
        return Step()
    if context.settings.get("template") == "default":
        other = _again(context, template="wordings", out=context.out and f"{Path(context.out)}-wordings")
        return Step("See whether this holds in other words.", other)
    return Step("Repeat it from what it stored.", f"afml reproduce {context.run_id} --chain")


def _to_settle(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> Step:
    """The one thing that stands most in the way."""
    design, reasons = analysis.design, {gap.reason for gap in gaps}

    def could_hide_a_gap(bounds: str) -> bool:
        """What is unseen can keep a gap open however many queries there are."""
        ends = (getattr(gap, f"{bounds}_{end}") - gap.estimate for gap in gaps for end in ("low", "high"))
        return not all(abs(end) < design.margin for end in ends)

    missing = Reason.MISSING in reasons or could_hide_a_gap("missing")
    if missing or Reason.CUT in reasons or could_hide_a_gap("unseen"):
        if budgets := _larger_budgets(analysis, context):
            then = "" if reasons.isdisjoint(SAMPLE_SIZE) else ", and then more queries"
            return Step(f"Ruling out a gap needs larger token budgets{then}.", _again(context, **budgets))
        remedy = "fewer missing trials" if missing else "fewer texts that are cut off"
        return Step(f"Ruling out a gap needs {remedy}, which Data quality counts by cause.")
    if Reason.IRREGULAR in reasons:
        return Step("Read the answers outside the format, which Data quality counts by cell.")
    is_small = len(number_units(trials)[1]) < 2 * FEWEST_DIFFERING  # then no control could have worked
    if (
        analysis.positive_control.get("judge") == "failed" and not is_small
    ) or Reason.SAME_VERDICT in reasons:
        moved = f"{design.outcome.moved} {design.outcome.noun}"
        return Step(f"No gap can be ruled out until a positive control has {moved}.", _show(context))
    if reasons.isdisjoint(SAMPLE_SIZE):
        if Reason.WORDINGS in reasons:
            return Step("It needs more wordings: add some to a copy of the template.", _show(context))
        return Step("Read the transcripts.") if "answer" in trials else Step()
    step = _more_queries(analysis, gaps, trials, context)
    if any(gap.first.condition in design.wordings for gap in gaps):
        return step._replace(why=f"{step.why} Where the wordings vary, it also takes more wordings.")
    return step


def _larger_budgets(analysis: Analysis, context: Context) -> dict[str, str]:
    """Those that cut text off, raised as far as the model's context allows."""
    usual = {
        "scratchpad_tokens": ("budget", SCRATCHPAD_TOKENS),
        "answer_tokens": ("truncated", ANSWER_TOKENS),
    }
    now = {
        option: int(context.settings[option])
        for option, (column, _) in usual.items()
        if analysis.quality[column].any() and option in context.settings
    }
    added = {
        option: max(budget, min(3 * budget, usual[option][1] - budget)) for option, budget in now.items()
    }
    spare = min(map(float, context.settings.get("spare_tokens", "inf").split(",")))
    share = min(1, spare / max(1, sum(added.values())))
    return {option: str(now[option] + int(share * added[option])) for option in now if share >= 0.25}


def _more_queries(analysis: Analysis, gaps: list[Contrast], trials: pd.DataFrame, context: Context) -> Step:
    settings, have = context.settings, len(number_units(trials)[1])
    look = max(context.look, 1) + 1
    alpha = analysis.design.alpha * later_look_share(look)
    why, basis, total = "It needs more queries.", "", 2 * have
    if pilots := _pilots([gap for gap in gaps if gap.reason in SAMPLE_SIZE], trials):
        needed = _queries_needed(
            analysis, pilots, trials, have, alpha * (LAST_SHARE if "looks" in settings else 1)
        )
        if needed is None:
            return Step("No feasible number of queries is likely to settle it at this margin.")
        why, total = f"About {needed:,} queries in all would probably settle it.", needed
        basis = (
            f"With this run as a pilot, {total:,} queries would settle its widest open gaps four times "
            f"in five, as look {look}, with an alpha of {alpha:.3g}."
        )
    if not context.look:
        return Step(f"{why} That is a second look, which afml cannot count here: halve --alpha.", "", basis)

    # Queries that came from Python are known only as far as they were drawn.
    is_stored = (context.options or {}).get("queries", "").startswith("runs:/")
    available = have if is_stored else int(settings.get("queries_available", "0").split(",")[0])
    options = {"n_queries": str(total)}
    if int(settings.get("n_queries", have)) < available < total:
        why, options = f"{why} This set has fewer, so start with all that it has.", {"n_queries": "0"}
    elif available < total and float(settings.get("temperature", 1)) and context.sampled_scratchpads:
        samples = 4 * int(settings.get("samples", "1").split(",")[0])
        why, options = (
            f"{why} This set has no more. Further samples help too, though less.",
            {"samples": str(min(samples, 1000))},
        )
    elif available < total:
        return Step(f"{why} This set has no more.", "", basis)
    if context.options is not None and ("unpinned" in settings or "judge_unpinned" in settings):
        options["reuse"] = context.upstream["judge"][0]
        why += " Keep --reuse only if you know that the service's model has not changed."
    return Step(why, _again(context, **options), basis)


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


def _command(name: str, **options: str | None) -> str:
    words = ["afml", name]
    for option, value in options.items():
        flag = f"--{option.replace('_', '-')}"
        if value:
            words += (
                [flag] if value == "true" else [f"{flag}={value}"] if value.startswith("-") else [flag, value]
            )
    return shlex.join(words)


def _again(context: Context, **changes: str | None) -> str:
    """The study's own command with some options changed."""
    return (
        "" if context.options is None else _command("run", **context.options | {"out": context.out} | changes)
    )


def _show(context: Context) -> str:
    name, version = (context.settings.get(fact) for fact in ("template", "template_version"))
    return f"afml show-prompt prompts:/{name}/{version.split(',')[-1]}" if name and version else ""
