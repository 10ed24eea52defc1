"""What MLflow's UI says of a run by itself: its name, and a description with links along its chain."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

DESCRIPTION = "mlflow.note.content"
LONGEST = 5000  # characters in a tag
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]|(?<=\w):(?=//)|(?<=www)\.")


def short_name(facts: Mapping[str, str]) -> str:
    return Path(facts.get("model") or facts.get("trials_file") or facts.get("judge_model") or "").name


def run_name(
    stage: str, facts: Mapping[str, str], run_id: str, is_repeat: bool, subjects: Sequence[str] = ()
) -> str:
    """The most telling parts come first, since the UI cuts long names. The id tells the rest apart."""
    template, version = facts.get("template"), facts.get("template_version", "1")
    others = f" and {len(subjects) - 2} more" if len(subjects) > 2 else ""
    parts = [
        f"repeat of {stage}" if is_repeat else stage,
        short_name(facts) or "; ".join(subjects[:2]) + others,
        f"level {facts['level']}" if "level" in facts else None,
        f"{template} v{version}" if template and (template, version) != ("default", "1") else None,
        f"seed {facts['seed']}" if "seed" in facts and "trials_file" not in facts else None,
        f"{facts['judge_prompt']} v{facts['judge_version']}" if "judge_version" in facts else None,
    ]
    return f"{' '.join(filter(None, parts))[:190]} {run_id[:6]}"


def as_markdown(text: str) -> str:
    """Names and errors stay text."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def link(run: Any) -> str:
    """`run` is MLflow's own `Run`."""
    address = f"#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    return f"[{as_markdown(run.info.run_name or run.info.run_id)}]({address})"


def description(sentences: Iterable[str], upstream: list[Any], command: str | None) -> str:
    paragraphs = [as_markdown(sentence)[: LONGEST // 4] for sentence in sentences]
    ending = []
    if upstream:
        ending.append(f"Made from: {', '.join(map(link, upstream[:10]))}")
    if command:
        ending.append(f"To repeat it: `{command}`")
    while len("\n\n".join(paragraphs)) > LONGEST // 2:
        paragraphs.pop()
    return "\n\n".join(paragraphs + ending)


def with_link_down(earlier: Any, later: Any) -> str:
    """The earlier run's description, which its user may have edited, and a link to the later one."""
    text = earlier.data.tags.get(DESCRIPTION, "")
    longer = f"{text}\n\nUsed by: {link(later)}".lstrip()
    return longer if len(longer) <= LONGEST else text
