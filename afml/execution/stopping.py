"""Adding queries in steps, until each condition's tier gap is concluded."""

from collections.abc import Callable

import pandas as pd

from afml.console import say
from afml.execution.budget import CapReached
from afml.generation.generation import Generation
from afml.runs.table import design_of
from afml.settings.options import AnalyzeSettings
from afml.stats.tested import unconcluded


def step_until_concluded(
    generation: Generation, judged_trials: Callable[[], pd.DataFrame], levels: AnalyzeSettings
) -> bool:
    """Leaves the generation's sizes at each condition's stop, and returns whether the cap ended the study.

    `judged_trials` runs and judges the trials of the present sizes. A second try takes the same steps again.
    """
    going_on, last_sizes = list(generation.sizes), None
    for size in generation.looks:
        generation.sizes = generation.sizes | dict.fromkeys(going_on, size)
        try:
            trials = judged_trials()
        except CapReached:
            if last_sizes is None:
                raise
            generation.sizes = last_sizes
            say(f"--max-cost does not cover {size} queries, so the study ends at the step before.")
            return True
        going_on = unconcluded(trials, design_of(trials, generation.study.template, levels))
        last_sizes = generation.sizes
        say(f"After {size} queries, still open: {', '.join(going_on) or 'none'}.")
        if not going_on:
            break
    return False
