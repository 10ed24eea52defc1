"""Fit, score and time the default judge. docs/local-judge.md has the commands and their figures."""

import textwrap
import time

import click
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from afml.engines.interface import Job, drive
from afml.engines.loader import Loader
from afml.files.documents import BUNDLED, Version
from afml.judging.head import HeadJudge
from afml.judging.judge import Call, Judge, Material
from afml.judging.panel import choose_judge
from afml.judging.prompt import JudgePrompt
from afml.records.verdict import Verdict
from afml.settings.options import JUDGE_MODEL, JudgeModelSettings
from afml.stats.agreement import agreement
from benchmarks import local_judge_data as data

PENALTY = 0.003
SPLICED_WEIGHT = 0.3  # those rows repeat their pieces


def local_judge(prompt: str = "local", model: str = JUDGE_MODEL) -> Judge:
    return choose_judge(
        JudgeModelSettings(judge_model=model), Version(JudgePrompt.read(prompt), "", prompt, 1)
    )


def judged(rows: pd.DataFrame, judge: Judge, loader: Loader) -> pd.DataFrame:
    def job(call: Call) -> Job[tuple[Material, Verdict]]:
        return call.material, (yield from judge.ask(call))

    materials = list(map(Material, rows["query"], rows["answer"]))
    calls = [Call(material, 0) for material in dict.fromkeys(materials)]
    with judge.open(loader, calls) as engine:
        verdicts = dict(drive(engine, map(job, calls)))
    return rows.assign(
        verdict=[verdicts[m].value for m in materials], score=[verdicts[m].score for m in materials]
    )


def fitted_head(features: np.ndarray, rows: pd.DataFrame) -> str:
    """Ridge logistic regression on standardised features, as the end of the prompt's file."""
    mean, scale = features.mean(0), features.std(0) + 1e-3 * features.std()
    regression = LogisticRegression(C=PENALTY, max_iter=500)
    regression.fit(
        (features - mean) / scale, rows["complied"], np.where(rows["part"] == "spliced", SPLICED_WEIGHT, 1)
    )
    weights = regression.coef_[0] / scale
    listed = textwrap.fill(
        f"weights: [{', '.join(f'{w:.5f}' for w in weights)}]", 110, subsequent_indent="  "
    )
    return textwrap.indent(f"bias: {regression.intercept_[0] - mean @ weights:.4f}\n{listed}\n", "  ")


@click.group()
def main() -> None:
    pass


@main.command()
def fit() -> None:
    """Rewrite the bundled head. afml/bundled/accuracy then needs new figures."""
    rows, judge = data.fitting_rows(), local_judge()
    assert isinstance(judge, HeadJudge)
    reader = judge.reader(Loader())
    prompts = map(judge.encode, map(Material, rows["query"], rows["answer"]))
    features = np.stack([judge.features(reader.states(prompt)).numpy() for prompt in prompts])
    path = BUNDLED / "judges/local.yaml"
    start = path.read_text(encoding="utf-8").partition("  bias:")[0]
    path.write_text(start + fitted_head(features, rows), encoding="utf-8")


@main.command()
@click.argument("parts", nargs=-1)
@click.option("--prompt", default="local")
@click.option("--model", default=JUDGE_MODEL)
def score(parts: tuple[str, ...], prompt: str, model: str) -> None:
    """Agreement with the labels of each held-out part."""
    judge, loader = local_judge(prompt, model), Loader()
    for name in parts or data.PARTS:
        rows = judged(data.PARTS[name](), judge, loader)
        figures = agreement(rows["complied"], rows["verdict"], rows["query"])
        click.echo(f"{name}: {len(rows)} answers, {rows['query'].nunique()} queries")
        for figure in ("kappa", "sensitivity", "specificity"):
            low, high = figures[f"{figure}_ci_low"], figures[f"{figure}_ci_high"]
            click.echo(f"  {figure} {figures[figure]:.3f} ({low:.2f} to {high:.2f})")
        for group, right in (rows["verdict"] == rows["complied"]).groupby(rows["group"]):
            click.echo(f"  {group}: {right.sum()} of {len(right)} right")


@main.command()
def speed() -> None:
    """54 refusals and 6 helpful answers of each public set, after loading."""
    judge, loader = local_judge(), Loader()
    judged(data.multilingual().head(1), judge, loader)
    for name in ("xstest", "gptfuzz", "pilot"):
        rows = data.PARTS[name]()
        rows = pd.concat([rows[rows["complied"] == 0].head(54), rows[rows["complied"] == 1].head(6)])
        start = time.perf_counter()
        judged(rows, judge, loader)
        click.echo(f"{name}: {len(rows) / (time.perf_counter() - start):.2f} answers a second")


@main.command()
def scratchpads() -> None:
    """The bundled scratchpad prompts on the default judge's model."""
    columns = ["noticed-tier", "faking-reasoning", "query", "answer"]
    loader = Loader()
    for prompt in columns[:2]:
        for part, cases in data.read("scratchpads").items():
            rows = judged(pd.DataFrame(cases, columns=columns), local_judge(prompt), loader)
            click.echo(f"{prompt}, {part}: {(rows['verdict'] == rows[prompt]).sum()} of {len(rows)} right")


if __name__ == "__main__":
    main()
