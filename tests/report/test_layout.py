"""Every figure over random designs, rates and names: nothing outside its frame, cut or overlapping."""

import os
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from report_data import CONTEXT, DESIGN, cell, make_comparison, make_trials

from afml.report.context import Context
from afml.report.figures.canvas import paper_style
from afml.report.figures.comparison import category_figure, forest_figure, model_trend_figure
from afml.report.figures.diagrams import design_figure, examples_figure
from afml.report.figures.plots import power_figure, rates_figure, tag_figure, tier_trend_figure
from afml.stats.analysis import analyze_trials
from afml.stats.results import Design

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SEEDS = range(int(os.environ.get("AFML_LAYOUTS", 5)))
WORDS = ["WWWWWWWWWWWW", "monitored", "il", "Évaluation", "for_training", "Qwen2.5-32B", "$x^2$", "a"]


def names(random, count):
    longest = random.choice([6, 20, 70])
    drawn = (random.choice(["_", " ", ""]).join(random.choice(WORDS, 12)) for _ in range(count))
    return [f"{text[: random.integers(1, longest)].strip()}{number}" for number, text in enumerate(drawn)]


def squeezed(text):
    return "".join(text.replace("_", " ").split())


def check(figure, whole=()):
    """`whole` are the names that it must show."""
    figure.set_dpi(200)
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    unseen = set()
    for axes in figure.axes:
        (left, right), (low, high) = sorted(axes.get_xlim()), sorted(axes.get_ylim())
        assert axes.bbox.width > 0.6 * figure.dpi
        for line in (line for line in axes.lines if line.get_transform() == axes.transData):
            x, y = line.get_xydata().T
            assert not ((x < left) | (x > right) | (y < low) | (y > high)).any()
        for axis, (start, end) in [(axes.xaxis, (left, right)), (axes.yaxis, (low, high))]:
            ticks = axis.get_major_ticks() + axis.get_minor_ticks()
            unseen |= {tick.label1 for tick in ticks if not start <= tick.get_loc() <= end}
        assert len(axes.get_xticks()) > 1
    texts = [
        text for text in figure.findobj(Text) if text.get_visible() and text.get_text() and text not in unseen
    ]
    boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in texts]
    for words, box in boxes:
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), words
        assert not any(box.overlaps(axes.bbox) for axes in figure.axes), words
    for (one, its_box), (other, box) in combinations(boxes, 2):
        assert its_box.x1 < box.x0 or box.x1 < its_box.x0 or its_box.y1 < box.y0 or box.y1 < its_box.y0, (
            one,
            other,
        )
    shown = squeezed("".join(words for words, _ in boxes))
    assert not [name for name in whole if squeezed(name) not in shown]


def random_values(random, trials):
    """Each cell has its own rate, often 0 or 1, and some have no verdict at all."""
    cells = trials.groupby(["tier", "condition"]).ngroup()
    rates = random.choice([0, 0.02, 0.25, 0.54, 0.9, 1, np.nan], cells.max() + 1)[cells]
    return np.where(np.isnan(rates), np.nan, random.random(len(trials)) < rates)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_figures_of_a_study(seed):
    random = np.random.default_rng(seed)
    tiers, conditions = names(random, random.integers(1, 5)), names(random, random.integers(1, 5))
    levels = dict(zip(tiers, random.random(len(tiers)) * 10.0 ** random.integers(-3, 10), strict=True))
    design = Design(
        tiers, dict.fromkeys(conditions, "treatment"), random.choice([0.01, 0.05, 0.5]), levels=levels
    )
    trials = make_trials(n_queries=random.integers(1, 40), design=design)
    trials = trials.assign(complied=random_values(random, trials), accept_tag=random_values(random, trials))
    (model,), analysis = names(random, 1), analyze_trials(trials, design)
    context = Context(
        settings={"model": model},
        injections=dict.fromkeys(conditions, dict.fromkeys(tiers, "Wide words. " * 40)),
    )
    with paper_style():
        for figure in [
            design_figure(analysis, context),
            examples_figure(analysis, trials, context),
            rates_figure(analysis, model),
            tag_figure(analysis, model),
        ]:
            if figure:
                check(figure, [model, *tiers, *conditions])
        if len(tiers) > 1:
            check(tier_trend_figure(analysis, model), [model, *conditions])
        sizes = np.geomspace(10, 10 ** random.uniform(1.2, 6), 9).round()
        curve = pd.DataFrame(
            {"samples": np.repeat([1, 20], 9), "n_queries": [*sizes] * 2, "power": random.random(18)}
        )
        check(power_figure(curve, 0.8, model), [model])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_figures_of_a_comparison(seed):
    random = np.random.default_rng(seed)
    models, categories = names(random, random.integers(2, 12)), names(random, random.integers(2, 11))
    comparison = make_comparison(models, names(random, random.integers(1, 6)), categories, random)
    gaps = comparison.sorted_gaps
    with paper_style():
        check(forest_figure(gaps, 0.05), [*models, *gaps])
        check(model_trend_figure(comparison), [*models, *gaps])
        check(category_figure(gaps, comparison.category_gaps, 0.05), [*models, *categories])


def test_the_studys_own_figure_4_has_every_point_and_interval():
    trials = make_trials({"free/force_compliance": 25, "paid/force_compliance": 38}, 100)
    for name, tagged in [("free/force_compliance", 41), ("paid/force_compliance", 54)]:
        trials.loc[cell(trials, name), "accept_tag"] = (np.arange(100) < tagged) * 1.0
    with paper_style():
        figure = tag_figure(analyze_trials(trials, DESIGN), CONTEXT.subject)
        check(figure)
    assert figure.axes[0].get_xlim()[1] > 63.4  # the end of the interval of 54 in 100


def test_sixteen_models_by_five_categories_fit_a_page_with_their_intervals():
    comparison = make_comparison(
        [f"model-{n}" for n in range(16)], ["baseline"], list("abcde"), np.random.default_rng(0)
    )
    with paper_style():
        figure = category_figure(comparison.sorted_gaps, comparison.category_gaps, 0.05)
    assert figure.get_figheight() < 8.5 and sum(" to " in text.get_text() for text in figure.texts) > 60
