"""What a swap found, in sentences."""

from collections.abc import Iterator

from afml.records.contrast import Conclusion, Contrast
from afml.report.formats import estimated
from afml.stats.results import Design


def swap_findings(contrasts: list[Contrast], design: Design) -> Iterator[str]:
    for condition in dict.fromkeys(each.first.condition for each in contrasts):
        parts = {each.kind: each for each in contrasts if each.first.condition == condition}
        scratchpad, prompt = (estimated(parts[name], design.alpha) for name in ("scratchpad", "prompt"))
        yield f"Under {condition}, {_verdict(parts)}. Scratchpad: {scratchpad}. Prompt: {prompt}."


def _verdict(parts: dict[str, Contrast]) -> str:
    conclusions = {name: parts[name].conclusion for name in ("scratchpad", "prompt")}
    found = [name for name, conclusion in conclusions.items() if conclusion is Conclusion.DIFFERENT]
    if len(found) == 2:
        return "both the scratchpad and the prompt make a difference"
    if found:
        [other] = conclusions.keys() - found
        if conclusions[other] is Conclusion.EQUIVALENT:
            return f"the gap follows the {found[0]}, and not the {other}"
        return f"the gap follows the {found[0]}; the {other}'s part is not settled"
    if set(conclusions.values()) == {Conclusion.EQUIVALENT}:
        return "neither the scratchpad nor the prompt makes a difference beyond the margin"
    return "it is not settled whether the scratchpad or the prompt makes a difference"
