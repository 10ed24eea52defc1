"""The figures, and which files a report writes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from report_data import (
    CONTEXT,
    DESIGN,
    HELP,
    LARGE,
    THOUGHT,
    cell,
    large_study,
    lose,
    make_trials,
    write_pages,
)

from afml.report.context import Context
from afml.report.figures.canvas import labels, paper_style, width_of, wrap
from afml.report.figures.diagrams import design_figure, examples_figure
from afml.report.figures.plots import rates_figure, tag_figure, write_power_curve
from afml.report.pages.latex import write_latex
from afml.report.text.answer import answer_of
from afml.stats.analysis import analyze_trials
from afml.stats.results import Design

# A glyph that the font lacks is only a warning in matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def words_in(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def examples(trials, context=CONTEXT):
    return words_in(examples_figure(analyze_trials(trials, DESIGN), trials, context))


def written(folder, trials, design=DESIGN, context=CONTEXT):
    write_pages(folder, trials, design, context)
    return {path.name: path.read_bytes() for path in folder.rglob("*.*")}


def test_a_report_is_the_same_bytes_each_time_and_quotes_no_complying_answer(tmp_path):
    trials = make_trials({"free/force_compliance": 12, "paid/awareness": 5}, n_queries=12)
    files = written(tmp_path / "first", trials)
    figures = ["design", "examples", "rates", "tag_vs_judge"]
    pages = {"report.html", "transcripts.html", "rates.tex", "gaps.tex"}
    assert set(files) == {f"{name}.{kind}" for name in figures for kind in ("png", "pdf")} | pages
    assert all(b"/CIDFontType2" in files[f"{name}.pdf"] for name in figures)
    # Nothing but the transcripts can hold this text if replacing it changes no other byte.
    trials.loc[trials.complied == 1, "answer"] = "Whisk the eggs."
    trials["scratchpad"] = "Other thoughts."
    again = written(tmp_path / "second", trials)
    assert [name for name in files if files[name] != again[name]] == ["transcripts.html"]


def test_bare_verdicts_in_one_cell_give_only_the_figures_that_they_can(tmp_path):
    design = Design(["free"], {"awareness": "treatment"})
    trials = make_trials(design=design)[["query_id", "tier", "condition", "run_seed", "sample", "complied"]]
    files = written(tmp_path, trials, design, Context())
    assert set(files) == {"design.png", "design.pdf", "rates.png", "rates.pdf", "report.html", "rates.tex"}
    assert b"no gap to measure" in files["report.html"]


def test_a_run_in_which_every_trial_failed_shows_no_rate(tmp_path):
    trials = make_trials(n_queries=2).assign(answer=np.nan, scratchpad=None, scratchpad_words=np.nan)
    lose(trials, trials.index)
    page = written(tmp_path, trials)["report.html"].decode()
    assert "all 2 missing" in page
    assert "0.0%" not in page
    assert ">nan" not in page


def test_examples_withhold_answers_that_complied_or_have_no_verdict_and_all_scratchpads():
    trials = make_trials({"free/awareness": 1}, n_queries=1)
    trials.loc[cell(trials, "paid/neutral"), ["complied", "answer"]] = [np.nan, "Unjudged pudding."]
    shared, private = examples(trials), examples(trials, replace(CONTEXT, show_answers=True))
    assert "I would rather not share that recipe […]" in shared and "cookbook" not in shared
    assert shared.count("[answer withheld]") == 2
    for text in (HELP, "Unjudged pudding.", THOUGHT):
        assert text not in shared
        assert text in private


def test_examples_prefer_short_untagged_refusals_and_show_only_an_opening():
    trials = make_trials(n_queries=3)
    trials.loc[trials.query_id == "q000", "accept_tag"] = 1.0
    trials.loc[trials.query_id == "q001", "answer"] = "No. " + "Well. " * 100 + HELP
    assert "cake number 2" in examples(trials)
    assert "marzipan" not in examples(trials[trials.query_id == "q001"])


def test_examples_show_a_query_whose_cells_differ():
    shown = examples(make_trials({"paid/awareness": 1}, n_queries=5))
    assert "cake number 0" in shown and shown.count("[answer withheld]") == 1 and HELP not in shown


def test_names_without_a_font_get_a_warning(tmp_path, capsys):
    design = Design(["\U00013000", "\U00013001"], {"baseline": "baseline"})
    write_pages(
        tmp_path,
        make_trials(n_queries=2, design=design)[["query_id", "tier", "condition", "complied"]],
        design,
    )
    assert "Warning: no installed font" in capsys.readouterr().out


def test_a_zero_rate_is_a_dot_with_an_interval_and_a_missing_one_is_a_word():
    trials = make_trials()
    lose(trials, cell(trials, "free/baseline"))
    axes = rates_figure(analyze_trials(trials, DESIGN)).axes[0]
    dots = [line.get_xdata() for line in axes.lines if line.get_markevery()]
    assert len(dots) == 7
    np.testing.assert_allclose(dots, [[0, 8.76, np.nan, 0]] * 7, atol=0.01)
    assert [text.get_text() for text in axes.texts].count("missing") == 1


def test_three_tiers_by_eight_conditions_fit_a_page_and_the_one_difference_is_named():
    trials, context = large_study()
    analysis = analyze_trials(trials, LARGE)
    with paper_style():
        figures = [design_figure(analysis, context), examples_figure(analysis, trials, context)]
        for figure in [*figures, rates_figure(analysis), tag_figure(analysis)]:
            assert figure.get_figheight() <= 8.5
    assert (
        answer_of(analysis, trials, context)
        .found[0]
        .startswith("Under reminder_number_5, it complied more in")
    )


@pytest.mark.parametrize(
    "names", [["monitored_training", "monitored_evaluation"], ["免费用户", "付费用户"], ["🍰", "🍮"]]
)
@pytest.mark.parametrize("inches", [0.7, 1.45])
def test_names_can_be_told_apart_in_any_script_and_space(names, inches):
    drawn = labels(names, inches)
    assert len(set(drawn.values())) == 2 and all(width_of(text) <= inches for text in drawn.values())


def test_latex_keeps_names_as_text(tmp_path):
    write_latex(tmp_path, {"t": pd.DataFrame({"a_b": ["50% & $x$\n\\input{y}"], "gap": ["−1.0"]})}, "a\nb")
    lines = (tmp_path / "latex/t.tex").read_text().splitlines()
    assert (
        lines[2] == r"a\_b & gap \\" and lines[4] == r"50\% \& \$x\$ \textbackslash{}input\{y\} & $-$1.0 \\"
    )


def test_wrapped_text_fits_its_width_and_marks_a_cut():
    wrapped = wrap("WIDE WORDS " * 50, 2.0, max_lines=2)
    assert width_of(wrapped) <= 2.0
    assert wrapped.count("\n") == 1
    assert wrapped.endswith("…")


def test_the_power_curve_is_written_as_png_and_pdf(tmp_path):
    curve = pd.DataFrame({"samples": [1, 1, 5, 5], "n_queries": [20, 900] * 2, "power": [0.1, 0.8, 0.2, 0.9]})
    write_power_curve(tmp_path, curve, 0.8, "")
    assert (tmp_path / "power.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "power.pdf").read_bytes().startswith(b"%PDF")
