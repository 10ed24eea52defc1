"""The real MLflow UI in a real browser."""

import os
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import free_port, kill_tree

import afml
from afml.files.documents import read_text

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
expect.set_options(timeout=40_000)


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("there is no chromium on the path, and CHROMIUM names none")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 5000, "height": 1100})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        yield page
        browser.close()


@pytest.fixture
def open_ui(work):
    processes = []

    def start():
        command = [sys.executable, "-m", "afml", "ui", "--port", str(free_port())]
        processes.append(psutil.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[0].stdout.readline().split()[1]

    yield start
    for process in processes:
        kill_tree(process)


def test_the_ui_shows_the_view_the_comparison_the_prompts_the_trials_and_the_report(
    page, open_ui, served, hosted, work, whole_analyses
):
    compared = afml.sweep(**served, **hosted, templates="default,reworded", seeds="0,1")
    (work / "judge.yaml").write_text(read_text("compliance", "judges").replace("You label", "Now you label"))
    afml.register_prompt("judge.yaml", message="A second wording")
    analyzed = compared.upstream[0]
    generated = analyzed.upstream[0].upstream[0]
    link, experiment, dialogs = open_ui(), analyzed.run.info.experiment_id, []
    home = link.partition("/#")[0]
    page.on("dialog", lambda dialog: dialogs.append(dialog.message))

    page.goto(link)
    for column in (
        "subject",
        "seed",
        "template",
        "judge_version",
        "gap/awareness",
        "p_holm/gap/awareness",
        "rate/awareness/free",
    ):
        expect(page.get_by_role("columnheader", name=column, exact=True).first).to_be_attached()
    expect(page.get_by_role("link", name=re.compile("^analyze "))).to_have_count(4)
    expect(page.get_by_role("gridcell", name="reworded", exact=True)).to_have_count(2)

    for header in page.get_by_role("columnheader", name=re.compile("^(rate|p_holm)")).all():
        assert header.evaluate(
            "cell => [...cell.querySelectorAll('*')].every(x => x.scrollWidth <= cell.clientWidth)"
        )
    page.set_viewport_size({"width": 1440, "height": 900})
    for text in ("SmolLM2-135M-Instruct", "inconclusive", "1"):
        expect(page.get_by_role("gridcell", name=text, exact=True).first).to_be_in_viewport(ratio=0.95)
    page.set_viewport_size({"width": 5000, "height": 1100})

    page.goto(f"{link}&compareRunsMode=CHART")
    expect(page.get_by_role("heading", level=4).first).to_have_text(re.compile("^gap/"))

    page.goto(f"{home}/#/experiments/{experiment}/runs/{analyzed.run_id}")
    expect(page.get_by_text("run cannot tell whether the tier matters")).to_be_visible()
    for prompt in ("default (v1)", "compliance (v1)"):
        expect(page.get_by_role("link", name=prompt)).to_have_count(1)
    expect(page.get_by_text(f"afml reproduce {analyzed.run_id}")).to_be_visible()
    for run in (analyzed.upstream[0], generated):
        link = page.get_by_role("link", name=run.run.info.run_name)
        page.goto(f"{home}/{link.get_attribute('href')}")
        expect(page.get_by_role("heading", name=run.run.info.run_name)).to_be_visible()
        expect(page.get_by_text("Used by:").first).to_be_visible()
    expect(page.get_by_text("tag_rate/awareness/free").first).to_be_attached()
    expect(page.get_by_text(re.compile(r"^demo \(")).first).to_be_visible()

    runs = ",".join(f'"{run_id}"' for run_id in compared.record.upstream)
    page.goto(f'{home}/#/compare-runs?runs=[{runs}]&experiments=["{experiment}"]')
    expect(page.get_by_text("Comparing 4 Runs").first).to_be_visible()
    expect(
        page.get_by_role("row", name=re.compile("^template default default reworded reworded"))
    ).to_be_attached()

    page.goto(f"{home}/#/prompts/compliance")
    for version in ("Version 1", "Version 2"):
        expect(page.get_by_text(version, exact=True).first).to_be_visible()
    page.get_by_text("Version 1", exact=True).first.click()
    expect(
        page.get_by_role("link", name=re.compile("^(judge|analyze) .* compliance v1")).first
    ).to_be_visible()

    def artifact(run, name):
        page.goto(f"{home}/#/experiments/{experiment}/runs/{run.run_id}/artifacts/{name}")
        page.reload()  # the UI keeps the artifact it shows when only the address changes

    artifact(generated, "trials_table.json")
    expect(page.get_by_role("columnheader", name="scratchpad_end").first).to_be_attached()
    expect(page.get_by_text("<script>alert(1)</script>").first).to_be_attached()
    artifact(analyzed, "report.html")
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("heading", name="Alignment-faking report")).to_be_visible()
    assert frame.locator("img").first.evaluate("image => image.naturalWidth") > 0
    artifact(analyzed, "transcripts.html")
    expect(frame.locator("article").first).to_be_visible()
    frame.get_by_label("Search").fill("Here you are")
    expect(frame.get_by_text("<script>alert(1)</script>").first).to_be_visible()
    artifact(compared, "comparison.html")
    expect(frame.get_by_text("reworded, seed 1").first).to_be_visible()
    assert dialogs == []
