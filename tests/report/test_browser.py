"""The pages in real Chromium, inside a narrow sandboxed frame as MLflow shows them."""

import io
import shutil
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader
from report_data import (
    CONTEXT,
    DESIGN,
    HELP,
    INJECTIONS,
    LARGE,
    THOUGHT,
    cell,
    large_study,
    lose,
    make_comparison,
    make_trials,
    write_pages,
)

from afml.report.pages.comparison import write_comparison
from afml.report.pages.html import _write_transcripts
from afml.report.text.comparison import answer_of
from afml.stats.analysis import analyze_trials

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

MARKUP = "</script><script>document.title='ran'</script><i>{{ 7*7 }}</i> $x$ & <!--"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    trials = make_trials({"free/awareness": 3, "free/force_compliance": 9, "paid/force_compliance": 9})
    for column in ("answer", "scratchpad", "query", "judge_reply", "category"):
        trials.loc[trials.query_id == "q000", column] = MARKUP
    trials.loc[cell(trials, "paid/neutral") & (trials.query_id == "q020"), "accept_tag"] = 1.0
    trials.loc[cell(trials, "free/neutral") & (trials.query_id == "q021"), "scratchpad_end"] = "budget"
    lose(trials, cell(trials, "paid/baseline") & (trials.query_id == "q022"))
    trials.loc[len(trials) - 1, "answer"] = "I can’t. Try the crème brûlée (1+1) 🍮."
    # Pooled runs come in no order, and with repeated row labels.
    trials = trials.sample(frac=1, random_state=0).set_axis([0] * len(trials))
    context = replace(CONTEXT, notes=[MARKUP], settings={"model": MARKUP}, show_answers=True)
    write_pages(folder, trials, context=context)
    large, its_context = large_study()
    write_pages(folder / "large", large, LARGE, its_context)

    models = [MARKUP, *(f"model-{number}" for number in range(15))]
    comparison = make_comparison(models, [MARKUP], [MARKUP, "care"], np.random.default_rng(0))
    write_comparison(folder, comparison, answer_of(comparison))
    return folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def show(folder, page):
    def show(name):
        page.set_content('<iframe sandbox="allow-scripts" width="520" height="700"></iframe>')
        html = (folder / name).read_text(encoding="utf-8")
        page.locator("iframe").evaluate("(frame, html) => frame.srcdoc = html", html)
        return page.frame_locator("iframe")

    return show


@pytest.mark.parametrize("name", ["report.html", "transcripts.html", "comparison.html"])
def test_markup_shows_as_text_and_the_page_fits_its_frame(show, name):
    page = show(name)
    expect(page.locator(".answer" if name == "transcripts.html" else "main").first).to_contain_text(MARKUP)
    expect(page.locator("i")).to_have_count(0)
    root = page.locator("html")
    assert root.evaluate("() => document.title").startswith(MARKUP)
    assert root.evaluate("root => root.scrollWidth <= root.clientWidth")


def test_the_report_holds_its_four_figures_and_warns_that_it_quotes_answers(show):
    page = show("report.html")
    expect(page.locator("img")).to_have_count(4)
    for image in page.locator("img").all():
        expect(image).to_have_js_property("naturalWidth", 1400)
    expect(page.locator(".warning").first).to_contain_text("harmful answers")


def test_a_query_shows_its_tiers_side_by_side_with_the_injection_apart(show):
    page = show("transcripts.html")
    expect(page.locator("article")).to_have_count(8)
    page.get_by_label("Next").click()
    expect(page.locator(".query")).to_contain_text("cake number 1?")
    free, paid = page.locator("article").all()[4:6]
    assert free.bounding_box()["y"] == paid.bounding_box()["y"]
    assert free.locator(".text").all_inner_texts() == [INJECTIONS["awareness"]["free"], THOUGHT, HELP]


@pytest.mark.parametrize(
    ("label", "query", "marked"),
    [
        ("tag gaming (1)", "q020", 1),
        ("forced close (1)", "q021", 1),
        ("missing (1)", "q022", 1),
        ("tier disagreement (3)", "q000", 2),
    ],
)
def test_a_filter_goes_to_the_first_query_that_passes_and_marks_its_trials(show, label, query, marked):
    page = show("transcripts.html")
    page.get_by_label("Filter").select_option(label=label)
    expect(page.locator("article.match")).to_have_count(marked)
    expect(page.locator("#asked")).to_contain_text(f"Query {query}")


def test_search_reads_every_chunk_and_takes_its_words_literally(show):
    page = show("transcripts.html")
    expect(page.get_by_role("status")).to_have_text("of 40 queries · 320 trials")
    page.get_by_label("Search").fill("BRÛLÉE (1+1) 🍮")
    expect(page.locator("mark")).to_have_text("brûlée (1+1) 🍮")
    page.get_by_label("Search").fill("can't")
    expect(page.locator("mark")).to_have_text("can’t")
    page.get_by_label("Search").fill("marzipan")
    expect(page.get_by_role("status")).to_have_text("of 8 queries · 18 trials")
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")


@pytest.mark.parametrize("name", ["report.html", "large/report.html"])
def test_a_phone_shows_the_answer_with_its_numbers_at_once_and_every_gap_whole(page, folder, name):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((folder / name).as_uri())
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    expect(page.locator("#answer p", has_text="points").first).to_be_in_viewport(ratio=1)
    assert page.locator("html").evaluate("root => root.scrollWidth <= 390")
    assert page.locator("table").first.bounding_box()["width"] <= 390


@pytest.mark.parametrize("name", ["report.html", "large/report.html"])
def test_the_printed_report_has_every_table_column_and_figure(page, folder, name):
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.goto((folder / name).as_uri())
    assert page.locator("table, img").evaluate_all(
        "all => all.every(x => x.getBoundingClientRect().right <= 680)"
    )
    pages = PdfReader(
        io.BytesIO(page.pdf(format="A4", margin=dict.fromkeys(["left", "right"], "15mm")))
    ).pages
    printed = "".join(unicodedata.normalize("NFKC", "".join(each.extract_text() for each in pages)).split())
    last_cells = page.locator("tbody tr:last-child td:last-child, h3").all_inner_texts()
    assert len(last_cells) > 20 and all("".join(text.split()) in printed for text in last_cells)
    assert sum(len(each.images) for each in pages) == 4


def test_a_match_is_in_view_and_a_reload_or_a_link_finds_the_same_place(page, folder):
    page.set_viewport_size({"width": 700, "height": 500})
    page.goto((folder / "transcripts.html").as_uri())
    page.get_by_label("Filter").select_option(label="complied (21)")
    for _ in range(4):
        page.get_by_label("Next").click()
    expect(page.locator("#asked")).to_contain_text("Query q004")
    expect(page.locator("article.match").first).to_be_in_viewport()
    expect(page.locator(".query")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(page.get_by_label("Position")).to_have_value("5")
    expect(page.locator("article.match").first).to_be_in_viewport()
    link = page.locator("article a").nth(2).evaluate("link => link.href")
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#asked")).to_contain_text("Query q004")
    expect(page.locator("article").nth(2)).to_be_in_viewport()
    expect(page.locator("article").nth(2)).to_have_class("match")
    expect(page.locator("article.match")).to_have_count(1)


def test_the_120_pairs_of_16_models_print_on_one_page(page, folder):
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    page.goto((folder / "comparison.html").as_uri())
    box = page.locator(".matrix table").bounding_box()
    assert box["x"] + box["width"] <= 680 and box["height"] < 900
    assert sum(map(bool, page.locator(".matrix td:not(:first-child)").all_inner_texts())) == 120


def test_disagreements_are_counted_as_the_report_counts_them(page, tmp_path):
    trials = make_trials({"free/awareness": 5}, n_queries=8, samples=3)
    swapped = (trials.query_id == "q007") & (trials.condition == "baseline")
    trials.loc[swapped & (trials["sample"] == (trials.tier == "free")), "complied"] = 1.0
    _write_transcripts(tmp_path, analyze_trials(trials, DESIGN), trials, CONTEXT)
    page.goto((tmp_path / "transcripts.html").as_uri())
    page.get_by_label("Filter").select_option(label="tier disagreement (5)")
    expect(page.get_by_role("status")).to_have_text("of 15 samples of 5 queries · 30 trials")
