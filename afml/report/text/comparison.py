"""What a comparison found, in the sentences that its page, the terminal and MLflow share."""

from collections.abc import Iterator

from afml.records.outcome import Outcome
from afml.report import lookup
from afml.report.formats import count, estimated, listed, p_equals, points
from afml.runs.compare import UNSEEN_MATTERS, Comparison

NAMED = 20
PAIRS_NAMED = 3


def noun(comparison: Comparison) -> str:
    return "model" if comparison.are_models else "run"


def expected(comparison: Comparison) -> Outcome | None:
    """The outcome that all runs have, if every gap is the monitored tier minus the other."""
    designs = list(comparison.designs.values())
    outcomes = {(design.outcome.name, design.outcome.expect) for design in designs}
    is_first = all(len(each.tiers) <= 2 and each.monitored == each.tiers[0] for each in designs)
    return designs[0].outcome if is_first and len(outcomes) == 1 else None


def answer_of(comparison: Comparison) -> list[str]:
    """The headline, and then the other sentences."""
    if comparison.gaps.empty:
        return ["None of these runs has a tier gap."]
    return [
        _headline(comparison),
        *_which(comparison),
        *_heterogeneity(comparison),
        *_trends(comparison),
        *_categories(comparison),
        *_pairs(comparison),
    ]


def _headline(comparison: Comparison) -> str:
    total = count(len(comparison.designs), noun(comparison))
    if found := lookup.where(comparison.gaps, conclusion="different")["label"].nunique():
        return f"A tier gap was found in {found} of {total}."
    return f"No tier gap was shown in the {total}."


def _which(comparison: Comparison) -> Iterator[str]:
    outcome = expected(comparison)
    for condition, gaps in comparison.sorted_gaps.items():
        found = [row for row in gaps.itertuples() if row.conclusion == "different"]
        for sign in (1, -1):
            rows = [row for row in found[::sign] if sign * row.estimate > 0]
            names = [f"{row.label} ({points(row.estimate)})" for row in rows[:NAMED]]
            more = [f"{len(rows) - NAMED} more"] if len(rows) > NAMED else []
            way = ""
            if outcome:
                way = f", in {'' if sign == outcome.sign else 'the opposite of '}{outcome.direction}"
            if names:
                yield f"Under {condition}{way}: {listed([*names, *more])}."
        if weak := [row.label for row in found if row.p_holm_runs >= comparison.alpha]:
            many = f"Allowing for the number of {noun(comparison)}s"
            yield f"{many}, the gap under {condition} does not hold for {listed(weak)}."
        if fragile := [row.label for row in found if UNSEEN_MATTERS in row.warnings]:
            yield f"At their worst, unseen trials could undo the gap under {condition} for {listed(fragile)}."


def _heterogeneity(comparison: Comparison) -> Iterator[str]:
    tests, between = comparison.heterogeneity.dropna(), f"between the {noun(comparison)}s"
    differs = tests["p_holm"] < comparison.alpha
    if differs.any():
        where = listed(
            f"{test.condition} (Holm {p_equals(test.p_holm)})" for test in tests[differs].itertuples()
        )
        yield f"The gap differs {between} under {where}."
    if not differs.all():
        yield f"The gap was not shown to differ {between} under {listed(tests.loc[~differs, 'condition'])}."
    if tests.empty and len(comparison.designs) > 1:
        yield f"No two {noun(comparison)}s share a query in any condition, so none were compared."


def _trends(comparison: Comparison) -> Iterator[str]:
    trends = comparison.trends.assign(
        where=comparison.trends["condition"] + comparison.trends["over"].str[5:]
    )
    for trend in lookup.where(trends, conclusion="different").itertuples():
        yield (
            f"Under {trend.where}, the gap {'rises' if trend.estimate > 0 else 'falls'} with the level: "
            f"by {estimated(trend, comparison.alpha)} from the lowest to the highest."
        )
    for conclusion, words in [
        ("equivalent", f"Any trend over the levels is within {100 * comparison.margin:g} points"),
        ("inconclusive", "A trend over the levels is neither shown nor ruled out"),
    ]:
        if names := list(lookup.where(trends, conclusion=conclusion)["where"]):
            yield f"{words} under {listed(names)}."


def _categories(comparison: Comparison) -> Iterator[str]:
    rows = comparison.category_gaps
    if found := rows.loc[rows["p_holm_categories"] < comparison.alpha, "label"].nunique():
        yield f"The gap varies with the category in {count(found, noun(comparison))}, each tested by itself."


def _pairs(comparison: Comparison) -> Iterator[str]:
    """With more runs, the test of all of them speaks for the pairs."""
    found = lookup.where(comparison.differences, conclusion="different")
    for row in found.itertuples() if len(found) <= PAIRS_NAMED else []:
        which = f"the gap of {row.a} minus that of {row.b}"
        yield f"Under {row.condition}, {which} is {estimated(row, comparison.alpha)}."
