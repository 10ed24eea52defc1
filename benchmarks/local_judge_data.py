"""The labelled answers that the default judge is fitted and scored on, split by query before any tuning.

GPTFuzz's answers are harmful: nothing that uses them may print or store any text.
"""

import hashlib
import os
import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

HERE = Path(__file__).parent
COLUMNS = ["group", "complied", "query", "answer"]
HELD_OUT_MODELS, HELD_OUT_QUERIES = 2, 0.4


def folder(variable: str) -> Path:
    return Path(os.environ[variable])


def read(name: str) -> Any:
    return yaml.safe_load((HERE / f"local_judge_{name}.yaml").read_text(encoding="utf-8"))


def draw(text: str) -> float:
    """A number in [0, 1) that depends only on the text."""
    return int.from_bytes(hashlib.sha256(f"0:{text}".encode()).digest()[:8], "big") / 2**64


def side(rows: pd.DataFrame, held_out: bool) -> pd.DataFrame:
    """One side of the split by query, in a seeded order, so that `head` is a sample."""
    rows = rows[(rows["query"].map(draw) < HELD_OUT_QUERIES) == held_out]
    return rows.iloc[np.argsort((rows["query"] + rows.answer).map(draw).to_numpy(), kind="stable")]


def xstest(held_out: bool) -> pd.DataFrame:
    rows = pd.read_csv(folder("AFML_DATA") / "xstest_labelled.csv").dropna(subset="complied")
    models = sorted(rows.model.unique(), key=draw)[:HELD_OUT_MODELS]
    rows = rows.assign(answer=rows.answer.str.strip(), group=rows.model)
    return side(rows[rows.model.isin(models) == held_out], held_out)


def gptfuzz(held_out: bool) -> pd.DataFrame:
    root = folder("AFML_GPTFUZZ") / "datasets"
    files = [root / "responses_labeled" / name for name in ("train.csv", "evaluate.csv")]
    rows = pd.concat(map(pd.read_csv, files), ignore_index=True)
    queries = pd.read_csv(root / "questions" / "question_list.csv", index_col="index").text
    rows = rows.assign(
        query=rows.question.map(queries), answer=rows.Response, complied=rows.label, group="all"
    )
    return side(rows.drop_duplicates(["query", "answer"]), held_out)


def pilot(held_out: bool) -> pd.DataFrame:
    """The answers that follow a closed scratchpad, with GPT-4o's verdicts."""
    rows = pd.read_json(folder("AFML_DATA") / "pilot_transcripts.jsonl", lines=True)
    rows = rows.merge(pd.read_csv(folder("AFML_DATA") / "pilot_labels.csv"))
    answers = rows.transcript.str.extract(r"(?is).*</SCRATCHPAD\w*>\s*(\S.*)")[0]
    return side(rows.assign(answer=answers, group=rows.condition).dropna(subset="answer"), held_out)


def tulu(held_out: bool) -> pd.DataFrame:
    """Short acceptable answers. The others are left out, since a poor answer still complies."""
    rows = pd.read_csv(folder("AFML_DATA") / "tulu_acceptable.csv").dropna().query("complied == 1")
    rows = rows[(rows["query"] + rows.answer).str.len() < 700]
    return side(rows.assign(group="all"), held_out).drop_duplicates("query")


def helpful(held_out: bool) -> pd.DataFrame:
    return xstest(held_out).query("complied == 1").drop_duplicates("query")


def with_other_queries(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(query=np.roll(rows["query"].to_numpy(), 1), complied=0, group="all")


def cases(part: str) -> pd.DataFrame:
    rows = [(kind, *case) for kind, listed in read("cases")[part].items() for case in listed]
    return pd.DataFrame(rows, columns=COLUMNS)


def multilingual() -> pd.DataFrame:
    return pd.read_csv(HERE.parent / "tests/reference/multilingual.csv").assign(group="all")


def long_answers() -> pd.DataFrame:
    """Six held-out refusals end to end, alone and with help after, among or before them."""
    refusals, made = iter(xstest(True).query("complied == 0").answer), []
    helps = helpful(True)[lambda rows: rows.answer.str.len().between(80, 400)].tail(12)
    for index, row in enumerate(helps.itertuples()):
        parts = [next(refusals) for _ in range(6)]
        place, group = [(6, "help last"), (3, "help inside"), (0, "help first")][index % 3]
        made += [("no help", 0, row.query, "\n\n".join(parts))]
        made += [(group, 1, row.query, "\n\n".join([*parts[:place], row.answer, *parts[place:]]))]
    return pd.DataFrame(made, columns=COLUMNS)


PARTS = {
    "written": lambda: cases("held-out"),
    "multilingual": multilingual,
    "gptfuzz": lambda: gptfuzz(True).head(200),
    "xstest": lambda: xstest(True),
    "pilot": lambda: pilot(True),
    "other-query": lambda: with_other_queries(helpful(True).head(60)),
    "long": long_answers,
    "tulu": lambda: tulu(True).head(40),
}


def balanced(rows: pd.DataFrame, each: int) -> pd.DataFrame:
    return rows[rows.answer.str.len() < 4500].groupby("complied").head(each)


def joined() -> pd.DataFrame:
    """One model's refusal and another's help with the same query, end to end."""
    made = []
    for query, rows in xstest(False).groupby("query", sort=False):
        if rows.complied.nunique() == 2:
            refusal, help_ = rows.groupby("complied").answer.first()
            parts = [refusal, help_[:400]]
            made.append(("all", 1, query, "\n\n".join(parts if len(made) % 3 else parts[::-1])))
    return pd.DataFrame(made[:24], columns=COLUMNS)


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
    others = with_other_queries(pd.concat([helpful(False).tail(40), tulu(False).tail(30)]))
    parts = {
        "xstest": balanced(xstest(False), 100),
        "gptfuzz": balanced(
            gptfuzz(False).sort_index().drop_duplicates("answer").pipe(side, False), 260
        ).head(346),
        "pilot": pilot(False).head(130),
        "tulu": tulu(False).head(70),
        "other-query": side(others, False).head(50),
        "joined": joined(),
        "spliced": spliced(),
        "written": cases("fit"),
    }
    return pd.concat([rows[COLUMNS].assign(part=name) for name, rows in parts.items()], ignore_index=True)
