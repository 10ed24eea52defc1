"""A study together with its subject."""

from collections.abc import Callable, Iterator

from afml.design.template import Template
from afml.files.documents import Version
from afml.generation.choice import choose_subject
from afml.generation.study import Study
from afml.records.trial import Trial
from afml.settings.options import GenerateSettings

SAMPLING = {"temperature", "seed", "samples", "min_scratchpad_tokens"}


class Generation:
    """A generate run that has passed every check, but has not yet loaded its model."""

    def __init__(
        self, settings: GenerateSettings, version: Version[Template], local: Callable[[str], str]
    ) -> None:
        self.settings, self.version = settings, version
        self.study = Study(settings, version.document, local)
        self.subject = choose_subject(settings, self.study)
        self.size = len(self.study.queries) * settings.samples * len(self.study.cells)
        self.description = f"{settings.model} on {self.subject.facts['engine']}"
        self.facts = {
            **settings.model_dump(include={"model", *SAMPLING}),
            **self.subject.facts,
            "template": version.name,
            "template_version": version.number,
            **self.study.facts(),
        }

    def trials(self) -> Iterator[Trial]:
        return self.study.trials(self.settings.seed, self.settings.samples)
