"""Showing how far some work has come, and the time that is left."""

import time
from collections.abc import Iterable
from datetime import timedelta

from afml.console import is_quiet

LOG_SECONDS = 20
RUNAWAY = 2  # times the mean duration of a task


class TimeLeft:
    """An engine works on many tasks at once, so those under way count for their finished parts."""

    def __init__(self, due: int) -> None:
        self.due, self.done = due, 0
        self.parts: dict[str, float] = {}
        self.started: dict[str, float] = {}
        self.durations = 0.0
        self.end: float | None = None
        self.began = time.monotonic()

    def task_started(self, key: str) -> None:
        self.started[key] = time.monotonic()

    def part_done(self, key: str, share: float) -> None:
        self.parts[key] = share
        self._estimate()

    def task_done(self, key: str) -> None:
        self.parts.pop(key, None)
        if key in self.started:
            self.durations += time.monotonic() - self.started.pop(key)
        self.done += 1
        self._estimate()

    def _estimate(self) -> None:
        """Only when something finishes, since results come in bursts."""
        if not self.done:
            return
        now, made = time.monotonic(), self.done + sum(self.parts.values())
        at_this_pace = (now - self.began) * (self.due - made) / made
        # A run ends with its longest tasks, and one that has run away tends to take as long again.
        oldest = now - next(iter(self.started.values()), now)
        tail = oldest if oldest > RUNAWAY * self.durations / self.done else 0
        self.end = now + at_this_pace + tail

    def seconds_left(self) -> float | None:
        return None if self.end is None else self.end - time.monotonic()

    def __rich__(self) -> str:
        seconds = self.seconds_left()
        if seconds is None or self.done == self.due:
            return ""
        return f"{timedelta(seconds=round(seconds))} left" if seconds > -1 else "the last ones are long"


def progress(work: Iterable[str], unit: str, total: int, time_left: TimeLeft) -> None:
    """Do the work, which yields each finished key, and show it: live on a terminal, now and then in a log.

    No model may load within the work: vLLM forks, and a child that inherits the bar's lock hangs.
    """
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, RenderableColumn

    console = Console(stderr=True, force_jupyter=False, quiet=is_quiet())
    columns = (unit, BarColumn(), MofNCompleteColumn(), RenderableColumn(time_left))
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task, logged = bar.add_task(unit, total=total, completed=total - time_left.due), time.monotonic()
        for key in work:
            # Before counting it: the first of a burst would make the pace look far too slow.
            if not console.is_interactive and time.monotonic() - logged > LOG_SECONDS:
                console.print(bar)
                logged = time.monotonic()
            time_left.task_done(key)
            bar.advance(task)
