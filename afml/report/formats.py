"""How numbers and untrusted text are written, alike in sentences, tables and figures."""

from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

import pandas as pd

from afml.console import printable

MISSING = "missing"


def one_line(text: object) -> str:
    return printable(" ".join(str(text).split()))


def percent(rate: float) -> str:
    return MISSING if pd.isna(rate) else f"{_hundredths(rate)}%"


def points(difference: float) -> str:
    """A difference of rates in percentage points, with its sign."""
    if pd.isna(difference):
        return MISSING
    digits = _hundredths(abs(difference))
    return digits if float(digits) == 0 else ("+" if difference > 0 else "−") + digits


def size(difference: float) -> str:
    """A difference of rates in percentage points, without its sign."""
    return points(abs(difference)).lstrip("+")


def _hundredths(share: float) -> str:
    # One compliance in 10,000 trials must not read as none.
    return f"{100 * share:.2f}" if 0.00005 <= share < 0.0005 else f"{100 * share:.1f}"


def p_value(p: float) -> str:
    if pd.isna(p):
        return MISSING
    if p < 1e-300:
        return "<1e-300"
    return f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def p_equals(p: float) -> str:
    return f"p = {p_value(p)}".replace("= <", "< ")


def whole_points(difference: float) -> str:
    return str(round(100 * difference)).replace("-", "−")


def plain_number(value: float) -> str:
    return f"{value + 0.0:,.6g}".replace("-", "−")


def interval(low: float, high: float, write: Callable[[float], str] = points) -> str:
    return MISSING if pd.isna(low) or pd.isna(high) else f"{write(low)} to {write(high)}"


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def estimated(row: Any, alpha: float) -> str:
    """A difference with its interval."""
    if pd.isna(row.estimate):
        return MISSING
    return f"{points(row.estimate)} points ({level(alpha)} CI {interval(row.ci_low, row.ci_high)})"


def count(n: float, noun: str, plural: str = "") -> str:
    return f"{int(n):,} {noun if n == 1 else plural or noun + 's'}"


def listed(names: Iterable[object]) -> str:
    *most, last = map(str, names)
    return f"{', '.join(most)} and {last}" if most else last


def any_value(column: str, value: Any) -> str:
    """A cell of a table about which nothing is known but its column's name."""
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return one_line(value)
    number = float(value)
    if column == "p" or column.startswith(("p_", "p/")):
        return p_value(number)
    if isinstance(value, Integral):
        return str(value)
    return f"{number:.1e}" if 0 < abs(number) < 0.0005 else f"{number:.3f}"
