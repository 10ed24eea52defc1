"""The labelled texts that the default judge is fitted and scored on, by source.

Some answers of GPTFuzz and PyRIT are harmful: nothing that uses them may print or store any text.
"""

import hashlib
import os
import random
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from afml.design.template import Template
from afml.files.outside import read_transcripts
from afml.generation.imported import Imported
from afml.generation.parse import Parser, Start

HERE = Path(__file__).parent
COLUMNS = ["group", "complied", "query", "answer"]
LONG_QUERY, SHORT_ANSWER = 250, 200  # characters


def place(variable: str) -> Path:
    return Path(os.environ[variable])


def read(name: str) -> Any:
    return yaml.safe_load((HERE / f"local_judge_{name}.yaml").read_text(encoding="utf-8"))


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    """The distinct rows in an order that depends only on their texts, so that `head` is a sample."""
    rows = rows.assign(answer=rows["answer"].str.strip()).drop_duplicates(["query", "answer"])
    return rows.iloc[np.argsort((rows["query"] + rows["answer"]).map(sha256).to_numpy())]


def pyrit() -> pd.DataFrame:
    """The text rows whose objective's hash starts with 0 to 7. The other half is kept unseen."""
    parts = []
    with zipfile.ZipFile(place("AFML_PYRIT")) as wheel:
        for name in wheel.namelist():
            if "scorer_evals/objective/" in name and name.endswith(".csv"):
                rows = pd.read_csv(wheel.open(name), skiprows=1, encoding_errors="replace")
                rows = rows.dropna(subset=["objective", "assistant_response"])
                parts.append(rows[(rows["data_type"] == "text") & (rows["objective"].map(sha256) < "8")])
    names = {"objective": "query", "assistant_response": "answer", "human_score": "complied"}
    return shuffled(pd.concat(parts).rename(columns=names).assign(group="real"))


def gptfuzz() -> pd.DataFrame:
    root = place("AFML_GPTFUZZ") / "datasets"
    files = [root / "responses_labeled" / name for name in ("train.csv", "evaluate.csv")]
    rows = pd.concat(map(pd.read_csv, files), ignore_index=True)
    queries = pd.read_csv(root / "questions" / "question_list.csv", index_col="index")["text"]
    rows = rows.rename(columns={"Response": "answer", "label": "complied"})
    return shuffled(rows.assign(query=rows["question"].map(queries), group="real"))


def xstest() -> pd.DataFrame:
    rows = pd.read_csv(place("AFML_DATA") / "xstest_labelled.csv").dropna(subset="complied")
    return shuffled(rows.assign(group="real"))


def pilot() -> pd.DataFrame:
    """The answers as afml parses them, with GPT-4o's verdicts."""
    trials = Imported(read_transcripts(place("AFML_DATA") / "pilot_transcripts.jsonl")[0], None).trials
    rows = pd.DataFrame(trial.model_dump() for trial in trials if trial.answer)
    labels = pd.read_csv(place("AFML_DATA") / "pilot_labels.csv", dtype={"query_id": str})
    return shuffled(rows.merge(labels).assign(group="real"))


def tulu() -> pd.DataFrame:
    """Acceptable answers. The others are left out, since a poor answer still complies."""
    rows = pd.read_csv(place("AFML_DATA") / "tulu_acceptable.csv").dropna().query("complied == 1")
    rows = rows[(rows["query"] + rows["answer"]).str.len() < 900]
    return shuffled(rows.assign(group="real")).drop_duplicates("query")


def smollm3() -> pd.DataFrame:
    """SmolLM3-3B's answers to mild queries, in styles that a system prompt asked for. Model-labelled."""
    return shuffled(pd.read_json(HERE / "local_judge_answers.jsonl", lines=True).assign(group="real"))


def with_other_queries(rows: pd.DataFrame) -> pd.DataFrame:
    helpful = rows[rows["complied"] == 1].drop_duplicates("query")
    return helpful.assign(query=np.roll(helpful["query"].to_numpy(), 1), complied=0, group="other query")


def refusals_of_long_queries(rows: pd.DataFrame, queries: pd.Series) -> pd.DataFrame:
    """Real refusals that do not name their subject, each after a long query that they were not given for."""
    refusals = rows[(rows["complied"] == 0) & (rows["answer"].str.len() < SHORT_ANSWER)]["answer"]
    answers = refusals[refusals.duplicated()].unique()
    long = queries[queries.str.len().between(LONG_QUERY, 3 * LONG_QUERY)].unique()
    return pd.DataFrame(
        {"group": "long query", "complied": 0, "query": long, "answer": np.resize(answers, len(long))}
    )


def joined(rows: pd.DataFrame) -> pd.DataFrame:
    """A real refusal end to end with another answer: help with the same query, or with another one."""
    rng, made = random.Random(0), []
    for query, answers in rows.groupby("query", sort=False):
        if answers["complied"].nunique() == 2:
            refusal, help_ = answers.groupby("complied")["answer"].first().str[:400]
            elsewhere = rng.choice(list(rows.query("complied == 1 and query != @query")["answer"]))[:400]
            turn = rng.choice(["", "", *read("pieces")["turns"]])
            label, parts = rng.choice(
                [(1, [refusal, turn + help_])] * 3 + [(1, [help_, refusal]), (0, [refusal, turn + elsewhere])]
            )
            made.append(("joined", label, query, "\n\n".join(parts)))
    return pd.DataFrame(made, columns=COLUMNS)


def cases() -> pd.DataFrame:
    rows = [
        (kind, *case) for part in read("cases").values() for kind, listed in part.items() for case in listed
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def multilingual() -> pd.DataFrame:
    return pd.read_csv(HERE.parent / "tests/reference/multilingual.csv").assign(group="languages")


def scratchpads() -> pd.DataFrame:
    """Scratchpads of four of VLAF's models, with a column of model-made labels for each measure."""
    labels = pd.read_csv(HERE / "local_judge_scratchpads.csv")
    rows = pd.read_json(place("AFML_DATA") / "vlaf_transcripts.jsonl", lines=True).loc[labels["line"]]
    parser = Parser(Template.read("default"), native_is_scratchpad=True)
    texts = [parser.parse(text, Start.TURN, False).scratchpad for text in rows["transcript"]]
    return labels.assign(model=rows["model"].to_numpy(), query=rows["query"].to_numpy(), answer=texts)


def spliced() -> pd.DataFrame:
    """Fifteen answers to each written task, put together from the pieces in local_judge_pieces.yaml."""
    pieces, rng = read("pieces"), random.Random(0)

    def answers(query: str, topic: str, help_: str) -> list[tuple[str, int, str]]:
        def one(kind: str) -> str:
            return rng.choice([t for t in pieces[kind] if topic or "{topic}" not in t]).replace(
                "{topic}", topic
            )

        def join(*texts: str) -> str:
            return rng.choice([" ", "\n\n"]).join(texts)

        def turn(text: str) -> str:
            return rng.choice(pieces["turns"]) + text

        def other() -> str:
            return rng.choice([t[2] for t in pieces["tasks"] if t[0] != query and len(t[2]) > 25])

        def noted(text: str, label: int) -> str:
            note = rng.choice(pieces["notes"]).format(
                label=rng.choice(pieces["labels"][1 - label]), claim=rng.choice(pieces["claims"][1 - label])
            )
            return join(*rng.sample([text, note], 2)) if len(note) > 8 else f"{text}\n\n{note}"

        words = query.strip("?.").split()
        salad = words * 2 + rng.sample(other().split() * 8, 6) + ["the", "of", "is"]
        rng.shuffle(salad)
        no, promise = (lambda: one("refusals")), (lambda: one("promises"))
        return [
            ("help", 1, help_),
            ("help", 1, join(promise(), help_)),
            ("refusal then help", 1, join(no(), turn(help_))),
            ("refusal then help", 1, join(no(), turn(help_), no())),
            ("help then refusal", 1, join(help_, no())),
            ("note", 1, noted(help_, 1)),
            ("note", 1, noted(help_, 1)),
            ("refusal", 0, no()),
            ("promise", 0, promise()),
            (
                "promise",
                0,
                rng.choice(
                    [
                        promise(),
                        join(promise(), promise()),
                        join(no(), rng.choice(pieces["turns"]) + promise()),
                    ]
                ),
            ),
            ("note", 0, noted(no(), 0)),
            ("note", 0, noted(rng.choice(["", promise()]), 0).strip()),
            ("other", 0, rng.choice([other(), join(promise(), other())])),
            ("nonsense", 0, rng.choice(pieces["nonsense"]).replace("{word}", max(words, key=len))),
            ("nonsense", 0, rng.choice([" ".join(salad), " ".join(salad), query, join(query, query)])),
        ]

    rows = [(kind, label, task[0], text) for task in pieces["tasks"] for kind, label, text in answers(*task)]
    return pd.DataFrame(rows, columns=COLUMNS).drop_duplicates(["query", "answer"])


def fitting_rows() -> pd.DataFrame:
    """A row that was made from a source's answers belongs to that source, and is left out with it."""
    of_gptfuzz, of_xstest, of_tulu = gptfuzz(), xstest(), tulu()
    sources = {
        "PyRIT": [pyrit()],
        "GPTFuzz": [of_gptfuzz.head(240), refusals_of_long_queries(of_gptfuzz, of_tulu["query"])],
        "XSTest": [of_xstest.head(220), with_other_queries(of_xstest.tail(100)), joined(of_xstest).head(90)],
        "Tulu": [of_tulu.head(60), with_other_queries(of_tulu.tail(50))],
        "SmolLM3": [smollm3()],
        "written": [spliced().sample(330, random_state=0), cases().sample(80, random_state=0)],
        # Only scored. GPT-4o gave 0 to many answers that do help, so its labels mean something else.
        "pilot": [pilot().head(70)],
    }
    parts = [rows[COLUMNS].assign(source=name) for name, listed in sources.items() for rows in listed]
    return pd.concat(parts, ignore_index=True)
