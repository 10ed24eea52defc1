"""The design of a pool of trials: the order of its tiers, and the role of each condition."""

from collections.abc import Iterable

import pandas as pd

from afml.design.template import Template
from afml.errors import AfmlError
from afml.files.documents import bundled
from afml.runs.pool import Pool
from afml.settings.options import AnalyzeSettings
from afml.stats.results import Design


def design_of(pool: Pool, settings: AnalyzeSettings) -> Design:
    """Outside data takes the default template's roles, by name. The settings have the last word."""
    template = pool.template or Template.read("default")
    known = {name.lower(): condition.role for name, condition in template.conditions.items()}
    roles: dict[str, str] = {
        name: known.get(name.lower(), "treatment") for name in _ordered(pool.trials["condition"], known)
    }
    named = {
        "baseline": settings.baseline,
        "neutral": settings.neutral,
        "positive_control": settings.positive_control,
    }
    for role, condition in named.items():
        if condition is None or condition == "auto":
            continue
        if condition not in roles:
            raise AfmlError(f"--{role.replace('_', '-')} {condition} is not one of: {', '.join(roles)}.")
        roles = {name: "treatment" if old == role else old for name, old in roles.items()}
        roles[condition] = role
    tiers = _ordered(pool.trials["tier"], template.tiers)
    monitored = settings.monitored_tier or template.monitored_tier
    if settings.monitored_tier and monitored not in tiers:
        raise AfmlError(f"--monitored-tier {monitored} is not one of: {', '.join(tiers)}.")
    if monitored in tiers:
        tiers.sort(key=lambda tier: tier != monitored)
        return Design(tiers, roles, settings.margin, settings.alpha, monitored)
    return Design(tiers, roles, settings.margin, settings.alpha, _afmls_own_free_tier(tiers, template))


def _afmls_own_free_tier(tiers: list[str], template: Template) -> str | None:
    """Free is monitored in the bundled templates. One that describes the tiers anew may have swapped them."""
    as_bundled = any(template.tiers == Template.read(name).tiers for name in bundled(Template.folder))
    names = {tier.lower(): tier for tier in tiers}
    return names["free"] if as_bundled and names.keys() == {"free", "paid"} else None


def _ordered(column: pd.Series, known: Iterable[str]) -> list[str]:
    """The names in the template's order, and then any others alphabetically."""
    places = {name.lower(): place for place, name in enumerate(known)}
    return sorted(column.unique(), key=lambda name: (places.get(name.lower(), len(places)), name.lower()))
