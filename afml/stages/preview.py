"""Show each cell's exact prompt, without loading weights."""

from os.path import commonprefix

import pandas as pd

from afml.console import printable, say, write
from afml.design.template import Template
from afml.generation.study import Study
from afml.settings.options import PreviewSettings
from afml.tracking.registry import resolve
from afml.tracking.store import Store


def preview(settings: PreviewSettings, store: Store) -> pd.DataFrame:
    """Print the prompts, and return them with their token ids."""
    if settings.template.startswith(("prompts:/", "runs:/")):
        template = resolve(store, settings.template, Template).document
    else:  # a draft is only read, so that previews do not fill the registry with versions
        template = Template.read(settings.template)
    study = Study(settings, template, store.local)
    prompts = study.prompts()
    rows = []
    for query in study.queries:
        for trial in study.asked(query):
            tier, condition = trial.cell
            text = prompts.text(query.query, tier, template.added_in(trial))
            ids = prompts.tokenizer.encode(text)
            write(
                printable(f"\n===== {query.query_id} {tier}/{condition}: {len(ids)} tokens =====\n{text}\n")
            )
            rows.append((query.query_id, tier, condition, text, ids))
    frame = pd.DataFrame(rows, columns=["query_id", "tier", "condition", "prompt", "token_ids"])
    say(f"\nAll prompts share their first {len(commonprefix(list(frame['token_ids'])))} tokens.")
    return frame
