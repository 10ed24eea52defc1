"""Generate, judge and analyze in turn."""

from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.generation.subject import check_hardware
from afml.judging.panel import check_access
from afml.runs.publish import ResultFolder
from afml.runs.purse import Purse
from afml.runs.results import Analyzed
from afml.settings.options import PipelineSettings
from afml.stages._pipeline import Pipeline
from afml.stages.judge import prepare_panel
from afml.tracking.run import attempt, link_pipeline
from afml.tracking.store import Store


def run(settings: PipelineSettings, store: Store) -> Analyzed:
    with attempt(store, "generate"):
        folder = ResultFolder(settings, "generate", "judge", "analyze")
        check_machine(settings)
        pipeline = Pipeline(settings, store, Purse(settings.max_cost))
        panel = prepare_panel(settings, store)
    with pipeline.journal:
        with Loader() as loader, Loader() as beside:
            pipeline.generate(panel, loader, beside)
            pipeline.judge(panel, loader)
        analyzed = pipeline.analyze()
        folder.publish(analyzed)
    link_pipeline(store, pipeline.runs | {"analyze": analyzed})
    return analyzed


def check_machine(settings: PipelineSettings) -> None:
    """Name everything that is missing at once, rather than one thing on each try."""
    missing = []
    for check in (check_hardware, check_access):
        try:
            check(settings)
        except AfmlError as error:
            missing.append(str(error))
    if missing:
        raise AfmlError(" ".join(missing))
