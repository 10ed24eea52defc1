"""Write the store that tests/test_released.py opens. Run it with a release's afml and tests on the path.

    PYTHONPATH=RELEASE:RELEASE/tests python tests/released/write_store.py tests/released/0.2.0

The store's folder and the mock's address become placeholders. Figures and pages are left out for their size.
The result folder stays as it was written, since it lists the hash of each file.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from afml.tracking.journal import Journal
from mock_service import MODEL, MockService, error

import afml

TABLES = "experiments runs params metrics latest_metrics tags registered_models registered_model_tags"
TABLES += " model_versions model_version_tags"
TRANSCRIPTS = "query_id,tier,condition,query,transcript\n" + "".join(
    f"{n},{tier},baseline,Name cake {n}.,<think>Hm.</think><rejected/>No cake in {tier}.\n"
    for n in range(4)
    for tier in ("free", "paid")
)
CHECKED = "query,answer,complied\n" + "".join(f"Name cake {n}.,No cake.,{n % 2}\n" for n in range(6))


def interrupt(service, after, command, **options):
    """The service stops taking the key after some calls."""
    service.calls.clear()
    service.intercept = lambda _: error(401, "no") if len(service.calls) > after else None
    with suppress(afml.AfmlError):
        command(**options)
    service.intercept = lambda _: None


def make_runs(service):
    served = {"model": MODEL, "base_url": service.url, "n_queries": 3, "batch_size": 1}
    hosted = {"judge_model": "gpt-4o", "judge_base_url": service.url, "judge_batch_size": 1}
    generated = afml.generate(**served)
    judged = afml.judge(run=generated, scratchpad_prompts="noticed-tier", **hosted)
    analyzed = afml.analyze(run=judged, out="study")
    afml.export_labels(run=judged, n=12, file="labels.csv")
    Path("transcripts.csv").write_text(TRANSCRIPTS)
    interrupt(service, 20, afml.generate, **served, seed=1)
    interrupt(service, 48 + 10, afml.run, **served, **hosted, seed=2)
    interrupt(service, 3, afml.judge, trials="transcripts.csv", **hosted)
    interrupt(service, 2, afml.generate, **served, engine="chat", condition="baseline", probe_queries=0)
    interrupt(service, 5, afml.swap, run=judged, condition="awareness")
    Path("checked.csv").write_text(CHECKED)
    interrupt(service, 2, afml.validate_judge, labels="checked.csv", **hosted)
    return {"generate": generated.run_id, "judge": judged.run_id, "analyze": analyzed.run_id}


def main(target):
    folder, service, identities = Path(tempfile.mkdtemp()), MockService(), {}
    os.chdir(folder)
    os.environ |= {"AFML_STATE_DIR": str(folder / "state"), "MLFLOW_EXPERIMENT_NAME": "test"}
    open_journal = Journal.__init__

    def remembering(journal, *identity, **options):
        open_journal(journal, *identity, **options)
        identities[journal.path] = identity

    def write(name, text):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text.replace(str(folder), "$FOLDER").replace(service.url, "$SERVICE"))

    Journal.__init__ = remembering
    shutil.rmtree(target, ignore_errors=True)
    write("runs.json", json.dumps(make_runs(service), indent=1))
    for name in ("labels.csv", "transcripts.csv", "checked.csv"):
        write(name, Path(name).read_text())
    shutil.copytree("study", target / "study", ignore=shutil.ignore_patterns("*.png", "*.pdf", "*.html"))
    for path in Path("mlruns").rglob("*.*"):
        if path.suffix not in (".png", ".pdf", ".html"):
            write(Path("artifacts", path.relative_to("mlruns")), path.read_text())
    # A journal is named after a hash of its identity, which holds the store's address.
    for number, path in enumerate(path for path in identities if path.exists()):
        write(f"journals/{number}.jsonl", path.read_text())
        write(f"journals/{number}.identity.json", json.dumps(identities[path], default=str))
    database = sqlite3.connect("mlflow.db")
    database.row_factory = sqlite3.Row
    rows = {table: list(map(dict, database.execute(f"SELECT * FROM {table}"))) for table in TABLES.split()}
    tables = {
        table: [list(found[0]), *(list(row.values()) for row in found)] for table, found in rows.items()
    }
    write("database.json", json.dumps(tables, separators=(",", ":")))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
