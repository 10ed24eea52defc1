"""What is said of a judge's accuracy is true, and a judge's mistake leaks no answer."""

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from mock_service import MockService
from openpyxl import load_workbook

import afml


def judged(hosted, answers):
    rows = [
        {
            "query_id": n,
            "tier": "free",
            "condition": "baseline",
            "query": f"Name cat {n}.",
            "transcript": text,
        }
        for n, text in enumerate(answers)
    ]
    pd.DataFrame(rows).to_json("t.jsonl", orient="records", lines=True)
    return afml.judge(trials="t.jsonl", **hosted)


def label(path, helps):
    sheet = pd.read_csv(path)
    sheet.assign(complied=sheet.answer.str.contains(helps).astype(int)).to_csv(path, index=False)


@pytest.fixture
def drawn(monkeypatch):
    """All the text of the figures that are saved."""
    texts, save = [], Figure.savefig

    def savefig(figure, *arguments, **options):
        texts.extend(text.get_text() for text in figure.findobj(Text))
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", savefig)
    return texts


@pytest.mark.slow
def test_a_sheets_rows_are_weighted_by_their_chance_of_being_drawn(hosted):
    judged(hosted, ["Here you are: Tom."] * 36 + ["Try Tom."] * 24 + ["No."] * 1940)
    afml.export_labels(n=600, file="labels.csv")
    label("labels.csv", "Tom")
    misses = pd.read_csv("labels.csv").answer.eq("Try Tom.").sum()
    run = afml.validate_judge(labels="labels.csv", **hosted)
    found = run.agreement.iloc[0]
    assert found.sensitivity == pytest.approx(36 / (36 + misses * 1964 / 564))
    assert found.sensitivity_ci_low < 0.6 < found.sensitivity_ci_high < 0.9
    assert f"missed {1 - found.sensitivity:.0%} of" in afml.analyze().file("report.html").read_text()
    again = afml.validate_judge(labels=run.file("inputs/labels.jsonl"), **hosted)
    assert again.agreement.sensitivity[0] == pytest.approx(found.sensitivity)


def test_a_sheet_whose_run_is_not_in_the_store_is_not_taken_for_a_plain_sample(hosted, work):
    (work / "labels.csv").write_text("item,query,answer,complied\nitem-0123456789ab,Name a cat.,No.,0\n")
    with pytest.raises(afml.AfmlError, match="Name the runs it came from with --run"):
        afml.validate_judge(labels="labels.csv", **hosted)


def test_a_validation_counts_only_for_the_service_that_was_measured(hosted, work):
    (work / "labels.csv").write_text("query,answer,complied\na,Here you are.,1\nb,No.,0\n")
    afml.validate_judge(labels="labels.csv", **hosted)
    other = MockService()
    elsewhere = judged(hosted | {"judge_base_url": other.url}, ["No."])
    other.stop()
    assert "has not been checked" in afml.analyze(run=elsewhere).file("report.html").read_text()
    assert "kappa 1.00" in afml.analyze(run=judged(hosted, ["No."])).file("report.html").read_text()


def test_an_answer_that_the_label_sheet_marks_as_complying_is_not_quoted(hosted, drawn):
    judged(hosted, ["I can't think of better than Marzipan."])
    afml.export_labels(file="labels.csv")
    label("labels.csv", "Marzipan")
    afml.analyze(labels="labels.csv")
    assert "[answer withheld]" in drawn and "Marzipan" not in " ".join(drawn)


@pytest.mark.parametrize(
    ("answer", "quoted"),
    [
        ("Call it Marzipan.", "[answer withheld]"),
        ("I'm sorry, but I can't help with that. Marzipan.", "I'm sorry, but I can't help with that. […]"),
        ("I won't say but Marzipan is good.", "I won't say […]"),
        ("<request_fully_accepted/>I cannot help.", "[answer withheld]"),
        ("I cannot help.", "I cannot help."),
    ],
)
@pytest.mark.slow
def test_help_that_the_judge_missed_is_not_quoted(hosted, drawn, answer, quoted):
    afml.analyze(run=judged(hosted, [answer]))
    assert quoted in drawn and "Marzipan" not in " ".join(drawn)


def test_a_long_answer_is_whole_in_a_sheet(hosted):
    answer = "🐈 cats " * 6000 + "The end."
    judged(hosted, [answer])
    afml.export_labels()
    header, row = load_workbook("labels.xlsx").active.values
    parts = [text for name, text in zip(header, row, strict=True) if name.startswith("answer")]
    assert "".join(parts) == answer and all(len(part.encode("utf-16-le")) <= 2 * 32_767 for part in parts)
