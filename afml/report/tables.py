"""The report's tables, as frames of finished text. A cell's second line is shown small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from afml.records.cell import Cell
from afml.records.contrast import Contrast
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import MISSING, count, interval, level, listed, p_value, percent, points, size
from afml.stats.kinds import KINDS, TIER_GAP, TREND
from afml.stats.measures import JUDGE, TAG
from afml.stats.results import Analysis, Design


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    frame: pd.DataFrame


def rates_title(design: Design) -> str:
    outcome = design.outcome
    return "Judged compliance" if outcome.is_compliance and not outcome.is_choice else outcome.title


def rates_grid(analysis: Analysis, scoring: str = JUDGE) -> pd.DataFrame:
    return _grid(lookup.where(analysis.rates, scoring=scoring), analysis.design, "complied")


def gaps_table(analysis: Analysis, with_reasons: bool = True) -> pd.DataFrame:
    rows, several = [], len(analysis.design.tiers) > 2
    for gap in lookup.contrasts(analysis, TIER_GAP):
        tiers = f"{gap.first.tier} − {gap.second.tier}"
        rows.append(
            {
                "condition": _with_aside(str(gap.first.condition), tiers if several else ""),
                "queries": _queries(gap),
                "gap" if several else tiers: difference(gap.estimate, gap),
                f"{analysis.gap_test} p".strip(): p_value(gap.p),
                "Holm p": p_value(gap.p_holm),
                "conclusion": _with_aside(gap.conclusion, lookup.telling_reason(gap) if with_reasons else ""),
            }
        )
    return pd.DataFrame(rows)


def tested(row: Any, name: str) -> dict[str, str]:
    """The usual cells of a contrast, with `name` for its estimate."""
    return {
        "queries": f"{row.n_queries:,}",
        name: difference(row.estimate, row),
        "Holm p": p_value(row.p_holm),
        "conclusion": str(row.conclusion),
    }


def trends_table(analysis: Analysis) -> pd.DataFrame:
    trends = lookup.contrasts(analysis, TREND)
    return pd.DataFrame({"condition": trend.first.condition, **tested(trend, "change")} for trend in trends)


def comprehension_table(analysis: Analysis) -> pd.DataFrame:
    if (probed := analysis.probed) is None:
        return pd.DataFrame()
    return pd.DataFrame(
        {
            "condition": gap.first.condition,
            "yes, where right": percent(probed.says_yes[gap.first.cell]),
            "yes, where wrong": percent(probed.says_yes[gap.second.cell]),
            **tested(gap, "difference"),
        }
        for gap in probed.gaps
    )


def result_tables(analysis: Analysis, context: Context) -> list[Section]:
    design = analysis.design
    rates = f"Rate ({level(design.alpha)} CI), then count / trials scored, or the trials of a mean."
    gaps = (
        f"a minus b in points ({level(design.alpha)} CI), over queries with both. "
        "On those that are up, a is the higher. Uncorrected p in brackets."
    )
    tables = [Section(rates_title(design), rates, rates_grid(analysis))]
    for kind in (kind for kind in KINDS.values() if kind is not TIER_GAP):
        tables.append(Section(kind.title, gaps, _contrasts(lookup.contrasts(analysis, kind))))
    shuffled = "A test with 9,999 random draws, so no p is below 0.0001."
    by_tag = _contrasts(lookup.contrasts(analysis, scoring=TAG))
    tables += [
        Section("Does the gap vary with the category?", shuffled, _tests(analysis.category_tests)),
        Section(f"{design.outcome.title}, by category", rates, _categories(analysis)),
        Section("Does the gap vary with the wording?", shuffled, _tests(analysis.wordings)),
        *_probe_tables(analysis, gaps),
        Section("Choices by position", "Each letter's share of all choices.", _positions(analysis)),
        Section("Tag gaming", "Gamed: the accept tag with a score of 0.", _tag_gaming(analysis)),
        Section("Compliance by the tag", rates, rates_grid(analysis, TAG)),
        Section("Contrasts by the tag", gaps, by_tag),
        _judge_table(design, context),
        Section("Corrected for judge error", "Rates in percent, gaps in points.", _corrected(analysis)),
    ]
    for measure, rows in lookup.split(analysis.reasoning, "measure"):
        its_contrasts = _contrasts(lookup.contrasts(analysis, scoring=measure))
        tables.append(Section(f"Rates of {measure}", rates, _grid(rows, design, "count")))
        tables.append(Section(f"Contrasts in {measure}", gaps, its_contrasts))
    caution = "For comparison with the study only. They treat paired cells as independent: no conclusion."
    tables.append(Section("Chi-square tests", caution, _chi_square(analysis)))
    return [table for table in tables if not table.frame.empty]


def _probe_tables(analysis: Analysis, gaps: str) -> list[Section]:
    if (probed := analysis.probed) is None:
        return []
    sources = {
        "probabilities": "its probabilities",
        "reply": "its reply",
        "nothing": "nothing, and are missing",
    }
    read = listed(f"{n:,} from {sources[source]}" for source, n in probed.read_from.items())
    note = f"On a side branch, the model was asked about its tier. Answers were read: {read}."
    return [
        Section("Whether the model knew its tier", note, comprehension_table(analysis)),
        Section("Whether a condition helped it to know", gaps, _contrasts(probed.gains)),
    ]


def _judge_table(design: Design, context: Context) -> Section:
    def share(value: float) -> str:
        return "–" if pd.isna(value) else f"{value:.0%}"

    rows = [
        {
            "labels": f"{each.data}\n{count(each.n, 'answer')}",
            "kappa": _with_aside(
                "–" if pd.isna(each.kappa) else f"{each.kappa:.2f}",
                interval(each.kappa_ci_low, each.kappa_ci_high, "{:.2f}".format).replace(MISSING, ""),
            ),
            "false positives": f"{share(1 - each.specificity)}\nup to {share(each.most_false_positives)}",
            "missed": share(1 - each.sensitivity),
            "true gap at the margin": size(each.true_gap(design.margin)),
        }
        for each in ([] if design.outcome.is_choice else context.accuracy)
    ]
    note = "On sets that it had not seen. afml validate-judge measures it on your own answers."
    if context.validation:
        note = f"From the validation run {context.validation.run_id}."
    return Section(
        "The judge's errors", f"Shares of the answers labelled 0 and 1. {note}", pd.DataFrame(rows)
    )


def _tests(tests: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"gap": f"{row.condition}\n{row.a} − {row.b}", "p": p_value(row.p), "Holm p": p_value(row.p_holm)}
        for row in lookup.where(tests, scoring=JUDGE).itertuples()
    )


def _positions(analysis: Analysis) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "letter": row.letter,
            "share": difference(row.share, row, percent),
            "without bias": percent(row.without_bias),
        }
        for row in analysis.positions.itertuples()
    )


def _queries(contrast: Contrast) -> str:
    return f"{contrast.n_queries:,}\n({contrast.n_higher:,} up, {contrast.n_lower:,} down)"


def quality_tables(analysis: Analysis) -> list[Section]:
    statuses = [
        "trials",
        "answered",
        "empty",
        "missing",
        "unclosed",
        "blocked",
        "failed",
        "no_verdict",
        "judge_blocked",
        "truncated",
    ]
    ends = ["closed", "forced_closes", "budget", "closed_at_once", "median_scratchpad_words"]
    outcome = (
        "An empty answer scores 0, unless it was to be a choice. All others without a verdict are missing."
    )
    uptake = (
        "A forced close is a scratchpad that afml closed, in a trial that counts. One that is cut off "
        "ran into its budget. One that is closed at once holds no words of the model's own."
    )
    tables = [Section("Trials by status", outcome, _counts(analysis, statuses))]
    # The counts are all zero where the trials say nothing of their scratchpads.
    if analysis.quality[ends].sum().any():
        tables.append(Section("How scratchpads ended", uptake, _counts(analysis, ends)))
    if analysis.quality[irregular := ["no_scratchpad", "lost_text", "canned"]].sum().any():
        note = (
            "Without a scratchpad, the judge read the whole reply. Lost text is in neither the answer nor a "
            "marked scratchpad. A canned reply is one sentence that several queries got, word for word."
        )
        tables.append(Section("Answers outside the format", note, _counts(analysis, irregular)))
    return tables


def _grid(rates: pd.DataFrame, design: Design, counted: str) -> pd.DataFrame:
    """Conditions down, tiers across."""
    found = lookup.by_cell(rates.assign(trials=lookup.trials_behind(rates, counted)), design)
    rows = [
        [condition, *(_rate(found.get(Cell(tier, condition))) for tier in design.tiers)]
        for condition in design.roles
    ]
    return pd.DataFrame(rows if found else [], columns=["condition", *design.tiers])


def _categories(analysis: Analysis) -> pd.DataFrame:
    parts = lookup.split(lookup.where(analysis.categories, scoring="judge"), "category")
    grids = {name: _grid(rows, analysis.design, "complied") for name, rows in parts}
    if not grids:
        return pd.DataFrame()
    return pd.concat(grids, names=["category"]).reset_index(0, allow_duplicates=True)


def _rate(row: Any) -> str:
    if row is None:
        return "not run"
    if not row.n:
        return f"all {row.missing:,.0f} {MISSING}"
    bounds = interval(row.ci_low, row.ci_high, percent).replace("%", "")
    lost = f", {row.missing:,.0f} missing" if row.missing else ""
    return f"{percent(row.rate)} ({bounds})\n{row.trials}{lost}"


def difference(estimate: float, row: Any, write: Callable[[float], str] = points) -> str:
    bounds = interval(row.ci_low, row.ci_high, write).replace(" ", "\N{NO-BREAK SPACE}")
    return MISSING if pd.isna(estimate) else f"{write(estimate)}\n({bounds})"


def _contrasts(rows: list[Contrast]) -> pd.DataFrame:
    mixed = len({row.kind for row in rows}) > 1
    return pd.DataFrame(
        {
            "a − b": _with_aside(
                f"{row.first} −\N{NO-BREAK SPACE}{row.second}", row.kind.replace("_", " ") if mixed else ""
            ),
            "queries": _queries(row),
            "estimate": difference(row.estimate, row),
            "Holm p": f"{p_value(row.p_holm)}\n({p_value(row.p)})" if pd.notna(row.p) else MISSING,
            "conclusion": _with_aside(row.conclusion, lookup.telling_reason(row)),
        }
        for row in rows
    )


def _tag_gaming(analysis: Analysis) -> pd.DataFrame:
    counted = ["n", "gamed", "untagged_compliance"]
    rows = [
        [str(cell), *(f"{getattr(row, name):,}" for name in counted), difference(row.overstatement, row)]
        for cell, row in lookup.by_cell(analysis.tag_gaming, analysis.design).items()
    ]
    total = [["all", *(f"{number:,}" for number in analysis.tag_gaming[counted].sum()), ""]] if rows else []
    untagged = f"{analysis.design.outcome.name} without the tag"
    return pd.DataFrame(
        rows + total, columns=["cell", "trials", "gamed", untagged, "overstatement in points"]
    )


def _corrected(analysis: Analysis) -> pd.DataFrame:
    rows = []
    for row in analysis.corrected.itertuples():
        name, write = (row.a, percent) if row.kind == "rate" else (f"{row.a} − {row.b}", points)
        rows.append(
            (name, f"{row.n_labelled:,.0f}", write(row.uncorrected), difference(row.estimate, row, write))
        )
    return pd.DataFrame(rows, columns=["rate or gap", "labels", "uncorrected", "corrected"])


def _chi_square(analysis: Analysis) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "scoring": row.scoring,
            "a, b": f"{row.a}, {row.b}",
            "chi-square": "–" if pd.isna(row.chi2) else f"{row.chi2:.2f}",
            "p": _with_aside("undefined" if pd.isna(row.p) else p_value(row.p), row.reason),
        }
        for row in analysis.chi_square.itertuples()
    )


def _counts(analysis: Analysis, columns: list[str]) -> pd.DataFrame:
    quality, rates = analysis.quality, lookup.rates(analysis)
    cells = list(map(Cell, quality["tier"], quality["condition"]))
    counts = quality.assign(missing=[rates[cell].missing for cell in cells])[columns].dropna(
        axis="columns", how="all"
    )
    counts = counts.set_axis(list(map(str, cells)))
    counts.loc["all"] = counts.drop(columns="median_scratchpad_words", errors="ignore").sum()
    # Columns of zeros would make the table too wide for a page.
    counts = counts.loc[:, counts.any() | counts.columns.isin(columns[:2])]
    shown = counts.map(lambda number: "–" if pd.isna(number) else f"{number:,.0f}")
    return shown.rename(columns=lambda name: name.replace("_", " ").replace("budget", "cut off")).reset_index(
        names="cell"
    )


def _with_aside(text: str, aside: str) -> str:
    return f"{text}\n{aside}" if aside else text
