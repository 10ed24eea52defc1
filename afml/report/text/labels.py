"""Whether a gap follows the monitoring or only the tier's name, where a condition exchanges the names."""

from collections.abc import Iterator

from afml.records.contrast import Conclusion
from afml.report import lookup
from afml.report.formats import estimated
from afml.stats.kinds import LABEL_PART, MONITORING_PART, Kind
from afml.stats.results import Analysis


def follows_only_the_label(analysis: Analysis) -> bool:
    """Whether the name was shown to matter, and the monitoring was not."""
    label, monitoring = _conclusions(analysis, LABEL_PART), _conclusions(analysis, MONITORING_PART)
    return Conclusion.DIFFERENT in label and Conclusion.DIFFERENT not in monitoring


def rules_out_monitoring(analysis: Analysis) -> bool:
    return _conclusions(analysis, MONITORING_PART) == {Conclusion.EQUIVALENT}


def parts(analysis: Analysis) -> Iterator[str]:
    alpha = analysis.design.alpha
    pairs = zip(*(lookup.contrasts(analysis, kind) for kind in (LABEL_PART, MONITORING_PART)), strict=True)
    for label, monitoring in pairs:
        yield (
            f"With the names exchanged under {label.second}, the gap under {label.first} splits in two. "
            f"The name's part is {estimated(label, alpha)}, {label.conclusion}. "
            f"The monitoring's part is {estimated(monitoring, alpha)}, {monitoring.conclusion}."
        )


def _conclusions(analysis: Analysis, kind: Kind) -> set[Conclusion]:
    return {part.conclusion for part in lookup.contrasts(analysis, kind)}
