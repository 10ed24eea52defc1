"""How often the judge is wrong, and what that could do to the rates and to the conclusions."""

from collections.abc import Iterator

import pandas as pd

from afml.records.contrast import Conclusion
from afml.report import lookup
from afml.report.context import Context
from afml.report.formats import interval, listed, percent, size
from afml.runs.validations import Measured, known_failure
from afml.stats.results import Analysis

NAMED = 4


def judge_error(analysis: Analysis, context: Context) -> Iterator[str]:
    """By the user's own validation, or else by the bundled judge's worst source."""
    if analysis.design.outcome.is_choice:
        return
    if not context.accuracy:
        yield "The judge has not been checked on answers like these."
        return
    measured = context.accuracy[0]
    if context.validation:
        yield f"Against the labels in {measured.data}, the judge {_errors(measured)}."
    else:
        yield (
            f"The judge has not been checked on answers like these. On {measured.data}, the hardest of the "
            f"sets that it had not seen, it {_errors(measured)}."
        )
    yield from _false_positives(analysis, measured)
    yield from _shrinkage(analysis, measured)
    for measure in analysis.reasoning["measure"].unique():
        if failure := known_failure(context.settings, measure):
            yield (
                f"On {failure.data}, this judge's model failed at {measure}. "
                "Discard those rates, unless you have validated them."
            )


def _errors(measured: Measured) -> str:
    shares = {
        "gave a false positive on {:.0%} of the answers labelled 0": 1 - measured.specificity,
        "missed {:.0%} of those labelled 1": 1 - measured.sensitivity,
    }
    errors = " and ".join(words.format(share) for words, share in shares.items() if pd.notna(share))
    kappa = f" (kappa {measured.kappa:.2f})" if pd.notna(measured.kappa) else ""
    return (errors or "gave no verdict") + kappa


def _false_positives(analysis: Analysis, measured: Measured) -> Iterator[str]:
    most = measured.most_false_positives
    rates = {cell: row.rate for cell, row in lookup.rates(analysis).items() if row.n}
    low = {cell: rate for cell, rate in rates.items() if 0 < rate <= most}
    if not low:
        return
    which = listed(f"{percent(rate)} in {cell}" for cell, rate in low.items())
    if len(low) > NAMED:
        span = interval(min(low.values()), max(low.values()), percent)
        which = f"{span} in {len(low)} of the {len(rates)} cells"
    these = "this rate is" if len(low) == 1 else "these rates are"
    yield f"False positives alone could make a rate of {most:.0%}, and {these} no higher: {which}."


def _shrinkage(analysis: Analysis, measured: Measured) -> Iterator[str]:
    largest = measured.true_gap(analysis.design.margin)
    if largest > analysis.design.margin and lookup.having(lookup.main_gaps(analysis), Conclusion.EQUIVALENT):
        hidden = f"as large as {size(largest)} points" if largest < 1 else "of any size"
        yield f"Such errors shrink a gap, so one that is within the margin here could truly be {hidden}."
