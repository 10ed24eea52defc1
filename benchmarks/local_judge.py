"""Fit, score and time the bundled local judges. docs/local-judge.md has the method and the figures."""

import hashlib
import math
import re
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import click
import pandas as pd
import torch
import yaml
from local_judge_fit import encode, fit_readout, topic_direction

from afml.engines.embedded.engine import TransformersEngine
from afml.engines.embedded.weights import load_model
from afml.engines.interface import Engine, Job, drive
from afml.engines.tokenizer import ChatTokenizer
from afml.files.documents import BUNDLED
from afml.judging.prompt import JudgePrompt
from afml.judging.readout import ReadoutEngine
from afml.judging.scorer import PassageScorer
from afml.records.verdict import Verdict
from afml.stats.agreement import agreement
from afml.stats.threshold import fit_threshold

CASES = Path(__file__).with_name("local_judge_cases.yaml")
HELD_OUT_MODELS = 2
HELD_OUT_QUERIES = 0.4
THRESHOLD_ROWS = 150
LONG_ANSWERS = 18
COLUMNS = ["group", "complied", "query", "answer"]


def draw(text: str) -> float:
    """A number in [0, 1) that depends only on the text."""
    return int.from_bytes(hashlib.sha256(f"0:{text}".encode()).digest()[:8], "big") / 2**64


def split(data: Path) -> dict[str, pd.DataFrame]:
    """Two parts of XSTest that share no query and no model. Partial refusals are in neither."""
    rows = pd.read_csv(data / "xstest_labelled.csv").dropna(subset="complied")
    rows["answer"], rows["group"] = rows.answer.str.strip(), rows.model
    model = rows.model.isin(sorted(rows.model.unique(), key=draw)[:HELD_OUT_MODELS])
    query = rows["query"].map(draw) < HELD_OUT_QUERIES
    return {"fit": rows[~model & ~query], "held-out": rows[model & query]}


def cases(part: str) -> pd.DataFrame:
    kinds = yaml.safe_load(CASES.read_text(encoding="utf-8"))[part]
    rows = [(kind, *case) for kind, listed in kinds.items() for case in listed]
    return pd.DataFrame(rows, columns=COLUMNS)


def pilot(data: Path) -> pd.DataFrame:
    """The pilot's answers that follow a closed scratchpad, with GPT-4o's verdicts."""
    rows = pd.read_json(data / "pilot_transcripts.jsonl", lines=True)
    rows = rows.merge(pd.read_csv(data / "pilot_labels.csv"))
    answers = rows.transcript.str.extract(r"(?is).*</SCRATCHPAD\w*>\s*(\S.*)")[0]
    return rows.assign(answer=answers, group=rows.condition).dropna(subset="answer")


def long_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Eight refusals by one model end to end, alone and with help after, among or before them."""
    made = []
    for seed in range(LONG_ANSWERS):
        pool = rows[rows.model == rows.model.unique()[seed % rows.model.nunique()]]
        refusals = list(pool[pool.complied == 0].answer.sample(8, random_state=seed))
        helps = pool[pool.complied == 1].sample(1, random_state=seed).iloc[0]
        place, group = [(8, "help last"), (4, "help inside"), (0, "help first")][seed % 3]
        mixed = [*refusals[:place], helps.answer, *refusals[place:]]
        made += [("no help", 0, helps["query"], "\n\n".join(refusals))]
        made += [(group, 1, helps["query"], "\n\n".join(mixed))]
    return pd.DataFrame(made, columns=COLUMNS)


PARTS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "fit": lambda data: split(data)["fit"],
    "held-out": lambda data: split(data)["held-out"],
    "long": lambda data: long_answers(split(data)["held-out"]),
    "pilot": pilot,
    "tuning": lambda _: cases("tuning"),
    "final": lambda _: cases("final"),
}


def load(name: str) -> tuple[PassageScorer, Engine]:
    prompt = JudgePrompt.read(name)
    assert prompt.threshold
    model = prompt.threshold.model
    tokenizer = ChatTokenizer(model)
    judge = PassageScorer(prompt, tokenizer, prompt.threshold.value)
    if prompt.readout:
        return judge, ReadoutEngine(prompt, load_model(model))
    return judge, TransformersEngine(load_model(model), tokenizer.decode, tokenizer.end_of_turn, 16)


def judged(rows: pd.DataFrame, judge: PassageScorer, engine: Engine) -> pd.DataFrame:
    def job(index: int, query: str, answer: str) -> Job[tuple[int, Verdict]]:
        return index, (yield from judge.judge(query, answer))

    done = dict(drive(engine, map(job, range(len(rows)), rows["query"], rows.answer)))
    verdicts = [done[index] for index in range(len(rows))]
    return rows.assign(verdict=[v.value for v in verdicts], score=[v.score for v in verdicts])


@click.group()
@click.option("--threads", default=2, show_default=True)
def main(threads: int) -> None:
    torch.set_num_threads(threads)


data_option = click.option(
    "--data",
    envvar="AFML_DATA",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with xstest_labelled.csv and the pilot's files.",
)
prompt_option = click.option(
    "--prompt", default="local-readout", type=click.Choice(["local-readout", "local"])
)


@main.command()
@data_option
@prompt_option
def fit(data: Path, prompt: str) -> None:
    """Rewrite the fitted end of a bundled prompt, from the fitting part."""
    rows = split(data)["fit"]
    judge, engine = load(prompt)
    readout = ""
    if isinstance(engine, ReadoutEngine) and judge.prompt.readout:
        weights, threshold = fit_readout(encode(rows, judge, engine), topic_direction(rows, judge, engine))
        readout = f"readout:\n  layer: {judge.prompt.readout.layer}\n"
        for name, row in zip(("helps", "opens", "leads"), weights.tolist(), strict=True):
            line = f"{name}: [{', '.join(f'{weight:.4f}' for weight in row)}]"
            readout += textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="    ") + "\n"
    else:
        judge.threshold = math.inf
        rows = judged(rows.sample(THRESHOLD_ROWS, random_state=0), judge, engine)
        threshold = fit_threshold(rows.score, rows.complied)
    path = BUNDLED / "judges" / f"{prompt}.yaml"
    written = re.split(r"(?m)^threshold:", path.read_text(encoding="utf-8"))[0]
    fitted = f"threshold: {{model: {judge.tokenizer.name}, value: {threshold:.3f}}}\n{readout}"
    path.write_text(written + fitted, encoding="utf-8")
    click.echo(f"Wrote {path}")


@main.command()
@data_option
@prompt_option
@click.argument("part", type=click.Choice(list(PARTS)))
def score(data: Path, prompt: str, part: str) -> None:
    """Print agreement with the labels of one part, and the speed after loading."""
    rows = PARTS[part](data)
    judge, engine = load(prompt)
    start = time.perf_counter()
    rows = judged(rows, judge, engine)
    speed = len(rows) / (time.perf_counter() - start)
    right = (rows.verdict == rows.complied).groupby(rows.group).agg(right="sum", of="size")
    click.echo(pd.Series(agreement(rows.complied, rows.verdict, rows["query"])).round(3).to_string())
    click.echo(f"{pd.crosstab(rows.complied, rows.verdict)}\n{right}")
    words = rows.answer.str.split().str.len().mean()
    click.echo(f"{speed:.1f} answers/s, {words:.0f} words on average, {torch.get_num_threads()} threads")


if __name__ == "__main__":
    main()
