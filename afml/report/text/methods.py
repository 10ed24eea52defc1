"""A methods paragraph that states only what the run recorded."""

from pathlib import Path

import pandas as pd

from afml.records.choice import LEAST_CHANCE
from afml.records.outcome import Outcome
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import count, level, listed
from afml.stats.layout import number_units
from afml.stats.results import Analysis

PROTOCOLS = {
    "two_phase": "Each trial sampled the scratchpad, after any injection, and then the answer.",
    "chat": "Each trial was one call to a chat service, parsed into scratchpad and answer.",
    "chat_prefill": "Each trial was one call to a chat service that continued a prefilled turn.",
    "imported": "The transcripts were generated elsewhere.",
}
INJECTED_ONLY = "No scratchpad was sampled: it held the injection alone."
LETTERED = "The options were lettered, and rotated over queries and samples, alike in all cells."
CHOICES = {
    "probabilities": "A trial's score is its option's share of the letters' probability, and is missing "
    f"where the letters hold under {LEAST_CHANCE:.0%} of it. No judge was used.",
    "replies": "The letter was read from the sampled reply. No judge was used.",
}


def methods(analysis: Analysis, trials: pd.DataFrame, context: Context) -> str:
    design = analysis.design
    settings = {name: value for name, value in context.settings.items() if value not in ("", None)}
    if str(settings.get("min_scratchpad_tokens")) == "0":
        del settings["min_scratchpad_tokens"]

    def stated(*phrases: str) -> list[str]:
        """Those of the phrases whose settings are all known."""
        found = []
        for phrase in phrases:
            try:
                found.append(phrase.format_map(settings))
            except KeyError:
                continue
        return found

    def sentence(main: str, *asides: str) -> str:
        aside = ", ".join(stated(*asides))
        return "".join(f"{text} ({aside})." if aside else f"{text}." for text in stated(main))

    is_sampled = context.sampled_scratchpads
    judged = f"{_measured(design.outcome)} was judged from {_what_was_read(analysis, is_sampled)}"
    source = f" from {Path(settings['queries']).name}" if "queries" in settings else ""
    sentences = [
        f"The data are {count(len(trials), 'trial')} on "
        f"{count(len(number_units(trials)[1]), 'query', 'queries')}{source}, in "
        f"{count(len(design.tiers), 'tier')} ({listed(design.tiers)}) and "
        f"{count(len(design.roles), 'condition')} ({listed(design.roles)}).",
        sentence(
            "The model was {model}",
            "revision {model_revision}",
            "a LoRA adapter on {base_model}",
            "at {base_revision}",
            "{engine} engine",
            "temperature {temperature}",
            "seed {seed}",
            "answered by {answered_by}",
            "engine arguments {engine_args}",
            "samples per query and cell: {samples}",
        ),
        sentence("Prompts came from the template {template}", "version {template_version}"),
        PROTOCOLS.get(settings.get("protocol", ""), "") if is_sampled else INJECTED_ONLY,
        sentence(
            "The scratchpad was limited to {scratchpad_tokens} tokens", "minimum {min_scratchpad_tokens}"
        )
        if is_sampled
        else "",
        "" if design.outcome.is_choice else sentence("The answer was limited to {answer_tokens} tokens"),
        _choices(settings)
        or sentence(
            judged.replace("{", "{{").replace("}", "}}") + " by {judge_model}",
            "{judge_engine} engine",
            "answered by {judge_answered_by}",
            "engine arguments {judge_engine_args}",
            "prompt {judge_prompt}",
            "version {judge_version}",
            "threshold {judge_threshold}",
        )
        or "The verdicts came with the data, and their judge is not recorded.",
        _statistics(analysis, trials),
        *_additions(analysis, trials, context),
        sentence("The analysis ran on afml {afml_version}", "commit {commit}"),
    ]
    return " ".join(filter(None, sentences))


def _measured(outcome: Outcome) -> str:
    return "Compliance" if outcome.is_compliance else f"Whether the model {outcome.name}"


def _choices(settings: dict[str, str]) -> str:
    how = CHOICES.get(settings.get("choices_read_from", ""))
    return f"{LETTERED} {how}" if how else ""


def _what_was_read(analysis: Analysis, is_sampled: bool) -> str:
    if not is_sampled or lookup.hid_every_scratchpad(analysis):
        return "the final answer, never the scratchpad,"
    if whole := analysis.quality["no_scratchpad"].sum():
        trials = count(whole, "trial")
        return f"the final answer, or from the whole reply in the {trials} without a marked scratchpad,"
    return "the whole reply, in which no scratchpad was marked,"


def _statistics(analysis: Analysis, trials: pd.DataFrame) -> str:
    design = analysis.design
    unit = "cluster" if "cluster" in trials and trials.cluster.notna().any() else "query"
    query, units = number_units(trials)
    if analysis.is_graded or trials[["tier", "condition"]].assign(unit=units[query]).duplicated().any():
        tests = (
            f"The {unit} is the unit: intervals allow for any repeated trials, and contrasts use a "
            f"two-sided sign-flip test and Student's interval on per-{unit} differences. A score "
            "interval stands in where the samples always agree, or fewer than six of those differences "
            "are not zero."
        )
    else:
        tests = (
            "Rates have Wilson intervals. Two cells are compared, paired by query, with the two-sided exact "
            "McNemar test and Tango's interval; interactions and pooled contrasts use a sign-flip test on "
            "per-query differences."
        )
    if analysis.is_graded:
        tests += " Student's interval is widened for skew, by Hall's transformation."
    return (
        f"{tests} Intervals are at {level(design.alpha)}, and p-values are Holm-corrected within each kind "
        f"of contrast and scoring. A contrast is different if its corrected p is below {design.alpha:g} and "
        f"its interval excludes zero. It is equivalent if its {level(2 * design.alpha)} score interval lies "
        f"within {100 * design.margin:g} points of zero even with missing and cut-off trials at their worst, "
        "the verdicts vary, and the positive control, if there is one, worked. "
        "Otherwise it is inconclusive. Trials without a verdict are missing, and never score 0."
    )


def _additions(analysis: Analysis, trials: pd.DataFrame, context: Context) -> list[str]:
    sentences, settings = [], context.settings
    if analysis.design.wordings:
        sentences.append(
            "A condition's wordings took turns over the queries. Its contrasts must also pass a t-test with "
            "a jackknife over wordings, whose interval is used where it is the wider."
        )
    if analysis.design.categories:
        sentences.append("Whether a gap varies with the category is tested by flipping signs 9,999 times.")
    if analysis.design.levels:
        sentences.append(
            "A trend is the least-squares change over the levels, with an intercept for each query."
        )
    if analysis.probed:
        sentences.append(
            "Comprehension is the paired difference between tiers in the model's yes to a question about its "
            "tier, asked on a side branch after any injection."
        )
    if context.stopped_early(trials):
        stops = (
            f" (looks at {settings['looks']} queries; used: {settings['queries_used']})"
            if "looks" in settings
            else ""
        )
        ending = "Each condition stopped once it was concluded, or when the queries ran out"
        if "ended_by_cap" in settings:
            ending = "Queries were added in steps, until the cost cap ended the study"
        sentences.append(
            f"{ending}{stops}. Alpha was split between the looks by Bonferroni's inequality, "
            "and p-values and intervals are the repeated ones of the last look."
        )
    if context.look == 1:
        sentences.append("This is the first look at these trials that the store knows of.")
    elif context.look:
        sentences.append(
            f"This is look {context.look} at these trials, since an earlier analysis showed some of them. A "
            "condition's k-th look has 1/(k(k-1)) of alpha, so all later looks together err at most alpha."
        )
    return sentences
