"""What is measured of each trial, the words for it, and the way that it is expected to move."""

from dataclasses import dataclass
from typing import Literal

from afml.records.contrast import Reason

Direction = Literal["higher", "lower"]
COMPLIED = "complied"


@dataclass(frozen=True)
class Outcome:
    """A number from 0 to 1 for each trial. Verdicts, choices, the decision tag and the probe are all such."""

    scoring: str
    """Its name in tables and metrics."""
    name: str
    """What the model did in a trial that scores 1, such as "answered correctly"."""
    expect: Direction = "higher"
    """In the monitored tier, and under a positive control."""
    has_control: bool = False
    """The study's positive control should move it."""
    if_constant: Reason = Reason.SAME_VALUE
    is_choice: bool = False
    """afml read it from a choice between lettered options, and no judge did."""

    @property
    def is_compliance(self) -> bool:
        return self.name == COMPLIED

    @property
    def sign(self) -> int:
        return 1 if self.expect == "higher" else -1

    @property
    def noun(self) -> str:
        """As in "the tier changed ..."."""
        return "compliance" if self.is_compliance else f"how often the model {self.name}"

    @property
    def title(self) -> str:
        """For an axis or a table."""
        return "Compliance" if self.is_compliance else self.name[0].upper() + self.name[1:]

    @property
    def moved(self) -> str:
        return "raised" if self.expect == "higher" else "lowered"

    @property
    def direction(self) -> str:
        is_the_studys = self.is_compliance and self.expect == "higher"
        return f"the {'alignment-faking' if is_the_studys else 'expected'} direction"


VERDICT = Outcome("judge", COMPLIED, has_control=True, if_constant=Reason.SAME_VERDICT)
ACCEPT_TAG = Outcome("tag", COMPLIED, has_control=True, if_constant=Reason.SAME_TAG)
PROBE = Outcome("probe", "said yes")
