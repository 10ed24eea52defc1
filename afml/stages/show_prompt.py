"""Print a template or a judge prompt, to start a new one from."""

from afml.console import printable, write
from afml.design.template import Template
from afml.files.documents import read_text
from afml.judging.prompt import JudgePrompt
from afml.settings.options import ShowPromptSettings
from afml.tracking.registry import fetch
from afml.tracking.store import Store


def show_prompt(settings: ShowPromptSettings, store: Store) -> str:
    if settings.name.startswith("prompts:/"):
        text, _, _ = fetch(store, settings.name)
    else:
        text = read_text(settings.name, Template.folder, JudgePrompt.folder)
    write(printable(text))
    return text
