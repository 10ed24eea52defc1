"""The one cap on what a command spends, over its subjects, its judges and all of its tries."""

import asyncio
import threading
from collections.abc import Sequence

from afml.errors import AfmlError
from afml.execution.journal import Journal
from afml.records.usage import Usage, as_money

CAUTION = 2
"""A service that has billed more than a call's bound is taken to bill this many times that excess again."""
WAIT_SECONDS = 0.02


class CapReached(AfmlError):
    pass


class Budget:
    """Money, in the unit of the user's prices.

    A call goes into the `ledger` at its most before it is sent, so that a kill cannot lose a charge.
    """

    def __init__(self, cap: float | None, ledger: Journal | None) -> None:
        self.cap, self.ledger = cap, ledger
        self.before: float = ledger["spent"] if ledger and "spent" in ledger else 0.0
        self.earlier_work: dict[str, float] = {}
        self.now = self.reserved = 0.0
        self.under_way = 0
        self.lock = threading.Lock()  # services are called from a thread of their own

    @property
    def spent(self) -> float:
        """By this try and the earlier ones, without the calls that are under way."""
        return self.before + self.now

    def include(self, work: str, cost: float) -> None:
        """Count finished work that this command takes over, where its ledger does not hold as much."""
        self.earlier_work.setdefault(work, cost)
        self.before = max(self.before, sum(self.earlier_work.values()))

    def covers(self, amount: float) -> bool:
        """A cap of zero covers no work at all, so that it only shows the cost."""
        return self.cap is None or (self.cap > 0 and (not amount or self.spent + amount <= self.cap))

    def change(self, spent: float, reserved: float, calls: int) -> None:
        with self.lock:
            self.now += spent
            self.under_way += calls
            self.reserved = self.reserved + reserved if self.under_way else 0.0
            if self.ledger is not None and (spent or reserved):
                self.ledger.write("spent", self.spent + self.reserved)

    def reached(self, left: str) -> CapReached:
        return CapReached(
            f"Stopped at --max-cost {self.cap:g}, with {as_money(self.spent)} spent and {left} left. "
            "Finished work is kept: raise the cap to go on."
        )


class Meter:
    """Charges one model's calls to the budget. `prices` are for a million prompt and completion tokens."""

    def __init__(self, budget: Budget, prices: Sequence[float]) -> None:
        self.budget, self.prices = budget, prices
        self.excess = 0.0
        """The most by which one call has cost more than its bound."""
        self._used = Usage()

    @property
    def is_capped(self) -> bool:
        return self.budget.cap is not None and any(self.prices)

    def worst_cost(self, bound: Usage) -> float:
        return bound.cost(self.prices) + CAUTION * self.excess * bound.calls

    async def reserve(self, bound: Usage) -> float:
        """Wait until the cap covers one more call at its worst. Raises `CapReached` if it never will."""
        budget = self.budget
        # A cap of zero lets the harmless call through, since the forecast needs what it finds.
        while budget.cap and not budget.covers(budget.reserved + self.worst_cost(bound)):
            if not budget.under_way:
                raise budget.reached("some calls")
            await asyncio.sleep(WAIT_SECONDS)
        reserved = self.worst_cost(bound)
        budget.change(0.0, reserved, 1)
        return reserved

    def settle(self, reserved: float, bound: Usage, used: Usage) -> None:
        self.excess = max(self.excess, used.cost(self.prices) - bound.cost(self.prices))
        self._charge(used, reserved, 1)

    def charge(self, used: Usage) -> None:
        """For a model in this process, whose calls need no reserve."""
        self._charge(used, 0.0, 0)

    def _charge(self, used: Usage, reserved: float, calls: int) -> None:
        with self.budget.lock:
            self._used += used
        self.budget.change(used.cost(self.prices), -reserved, -calls)

    def take(self) -> Usage:
        """What was charged since this was last asked."""
        with self.budget.lock:
            used, self._used = self._used, Usage()
        return used
