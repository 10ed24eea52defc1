"""Adding queries in steps, until each condition's tier gap is concluded."""

from afml.console import say
from afml.judging.panel import Panel, materials
from afml.records.trial import Trial
from afml.runs.purse import CapReached
from afml.runs.sampling import Sampling
from afml.runs.table import Outcomes, design_of
from afml.runs.voting import Voting
from afml.settings.options import AnalyzeSettings
from afml.stats.tested import unconcluded


def step_until_concluded(sampling: Sampling, voting: Voting, panel: Panel, levels: AnalyzeSettings) -> None:
    """Leaves the generation's sizes at each condition's stop. A second try takes the same steps again."""
    generation, alone = sampling.generation, Panel(panel.compliance, [])
    going_on, last_sizes = list(generation.sizes), None
    sampling.finish(sampling.probes)
    for look in generation.looks:
        generation.sizes = generation.sizes | dict.fromkeys(going_on, look)
        try:
            sampling.finish(sampling.trials)
            voting.finish(
                alone.judges, lambda judge: materials(sampling.results(sampling.trials, Trial), judge)
            )
        except CapReached:
            if last_sizes is None:
                raise
            generation.sizes = last_sizes
            say(f"--max-cost does not cover {look} queries, so the study ends at the step before.")
            return
        outcomes = Outcomes()
        for trial in sampling.results(sampling.trials, Trial):
            outcomes.add(trial, alone.row(trial, voting.verdict).complied)
        trials = outcomes.table()
        going_on = unconcluded(trials, design_of(trials, generation.study.template, levels))
        last_sizes = generation.sizes
        say(f"After {look} queries, still open: {', '.join(going_on) or 'none'}.")
        if not going_on:
            return
