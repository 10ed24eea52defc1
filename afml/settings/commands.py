"""The table of commands."""

from dataclasses import dataclass

from afml.settings import options
from afml.settings.values import Settings


@dataclass(frozen=True)
class Command:
    settings: type[Settings]
    summary: str
    returns: str
    """The type of its result in Python."""
    positional: str | None = None
    """The option that is given without its name."""
    runs_as: str | None = None
    """The command whose code it runs, if it differs from that one only in its defaults."""


COMMANDS = {
    "run": Command(options.RunSettings, "Generate, judge and analyze in turn.", "Analyzed"),
    "replicate": Command(
        options.ReplicateSettings, "The same, with the study's values.", "Analyzed", runs_as="run"
    ),
    "generate": Command(options.GenerateSettings, "Run every query in every cell.", "Generated"),
    "judge": Command(options.JudgeSettings, "Give each answer a verdict.", "Judged"),
    "analyze": Command(options.AnalyzeSettings, "Make the tables, figures and report.", "Analyzed"),
    "preview": Command(options.PreviewSettings, "Show each cell's exact prompt.", "DataFrame"),
    "sweep": Command(options.SweepSettings, "Run models x templates x seeds, and compare them.", "Compared"),
    "compare": Command(
        options.CompareSettings, "Say which runs have a tier gap, and test whether they differ.", "Compared"
    ),
    "swap": Command(options.SwapSettings, "Answer again with the tiers' scratchpads exchanged.", "Swapped"),
    "reproduce": Command(options.ReproduceSettings, "Repeat a run from what it stored.", "Reproduced", "run"),
    "import-results": Command(
        options.ImportResultsSettings, "Load a result folder into the store.", "StoredRun", "folder"
    ),
    "plan": Command(options.PlanSettings, "Find the queries and samples that a study needs.", "Planned"),
    "validate-judge": Command(options.ValidateJudgeSettings, "Score a judge against labels.", "Validated"),
    "export-labels": Command(
        options.ExportLabelsSettings, "Draw a blind sample for people to label.", "DataFrame"
    ),
    "register-prompt": Command(
        options.RegisterPromptSettings, "Version a template or a judge prompt.", "str", "file"
    ),
    "show-prompt": Command(options.ShowPromptSettings, "Print a template or a judge prompt.", "str", "name"),
    "ui": Command(options.UiSettings, "Open the runs in a light MLflow server.", "None"),
}
