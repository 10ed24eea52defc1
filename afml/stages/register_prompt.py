"""Version a template or a judge prompt."""

from afml.console import say
from afml.design.template import Template
from afml.files.documents import read_text, read_yaml
from afml.judging.prompt import JudgePrompt
from afml.settings.options import RegisterPromptSettings
from afml.tracking.registry import register
from afml.tracking.store import Store


def register_prompt(settings: RegisterPromptSettings, store: Store) -> str:
    """Returns the version's prompts:/ address."""
    text = read_text(settings.file, Template.folder, JudgePrompt.folder)
    data, _ = read_yaml(text, settings.file)
    kind = JudgePrompt if data.get("kind") == "judge" or "messages" in data else Template
    document = kind.parse(text, settings.file)
    document.check_placeholders()
    version = register(store, document, text, settings.message, settings.alias)
    say(version.uri + (f" and prompts:/{version.name}@{settings.alias}" if settings.alias else ""))
    return version.uri
