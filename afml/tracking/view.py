"""A saved view of the runs table, where analyze runs stand side by side."""

import json

from afml.stats.results import Design
from afml.tracking.description import short_name
from afml.tracking.run import ActiveRun
from afml.tracking.store import Store

KEY = "afml"
VIEW_TAG = f"mlflow.sharedViewState.{KEY}"
CONDITIONS_TAG = "afml.shown_conditions"
USUAL_CONDITIONS = ["baseline", "awareness"]
METRICS = ("gap", "p_holm/gap", "comprehension", "rate")
# Widths in pixels. The first three stay in sight on a laptop, even beside the UI's side panels.
FIRST = {"tags.`subject`": 170, "tags.`conclusion`": 135, "params.`seed`": 60, "params.`template`": 90}
LAST = {
    "params.`model`": 280,
    "params.`template_version`": 130,
    "params.`judge_prompt`": 120,
    "params.`judge_version`": 110,
}
CHARACTER, PADDING = 7, 28
MOST_METRICS = 20  # the view is one tag, of limited length


def show_in_view(run: ActiveRun, design: Design, conclusion: str) -> None:
    shown = [name for name, role in design.roles.items() if role in ("baseline", "treatment")]
    subject = short_name(run.record.facts)  # the column is too narrow for a model's owner
    run.tags |= {CONDITIONS_TAG: json.dumps(shown[:20]), "subject": subject, "conclusion": conclusion}


def update_view(analyzed: ActiveRun) -> None:
    """Give a saved view the columns of a new condition, since `afml ui` may be running."""
    store = analyzed.store
    saved = store.client.get_experiment(store.experiment).tags.get(VIEW_TAG)
    shown = tuple(f"gap/{condition}/" for condition in json.loads(analyzed.tags[CONDITIONS_TAG]))
    if saved and any(f"`{name}`" not in saved for name in analyzed.metrics if f"{name}/".startswith(shown)):
        save_view(store)


def save_view(store: Store) -> str:
    """Save the view with the metrics that recent runs have, and return its address within the UI.

    MLflow does not document this format, so a browser test covers it.
    """
    metrics = {f"metrics.`{name}`": PADDING + CHARACTER * len(name) for name in _metrics(store)}
    widths = FIRST | metrics | LAST
    view = {
        "searchFilter": "tags.stage = 'analyze'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": False,
        "startTime": "ALL",
        "lifecycleFilter": "Active",
        "datasetsFilter": [],
        "modelVersionFilter": "All Runs",
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        # The UI adds the charts, and the other sections after these.
        "compareRunCharts": [],
        "compareRunSections": [{"uuid": name, "name": name, "display": True} for name in METRICS[:2]],
        "isAccordionReordered": True,
    }
    store.client.set_experiment_tag(store.experiment, VIEW_TAG, json.dumps(view))
    return f"/#/experiments/{store.experiment}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"


def _metrics(store: Store) -> list[str]:
    found = {f"{metric}/{condition}" for metric in METRICS[:2] for condition in USUAL_CONDITIONS}
    if runs := store.search("analyze", 20):
        found = set()
    for run in runs:
        conditions = json.loads(run.tags.get(CONDITIONS_TAG, json.dumps(USUAL_CONDITIONS)))
        shown = tuple(f"{metric}/{condition}/" for metric in METRICS for condition in conditions)
        found |= {name for name in run.metrics if f"{name}/".startswith(shown)}
    in_order = [name for metric in METRICS for name in sorted(found) if name.startswith(f"{metric}/")]
    return in_order[:MOST_METRICS]
