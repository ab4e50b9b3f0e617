"""Every kind of report in a real browser, and every result in the real MultiQC."""

import json
import shutil
import subprocess

import pytest
from support import ENVIRONMENT, needs

NAME = "<img src=x onerror=alert(1)> $a_b$ & co"
KINDS = ["cluster", "richness", "scan", "compare", "kmeans"]


@pytest.fixture(scope="module")
def results(run, examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    named = folder / "inputs" / NAME
    named.parent.mkdir()

    def make(kind, *words):
        run(*words, "--report", "--multiqc", "-o", folder / kind)

    shutil.copy(examples / "esprit/gut-1.fastq.gz", reads := f"{named}.fastq.gz")
    make("cluster", "esprit", "cluster", reads, examples / "esprit/soil-1.fastq.gz")
    shutil.copy(folder / "cluster/otu_table.0.03.tsv", table := f"{named}.tsv")
    make("richness", "esprit", "richness", table)
    cohort = examples / "trhist"
    shutil.copy(cohort / "reference.fa", reference := f"{named}.fa")
    scan = "trhist", "scan", "--reference", reference
    make("scan", *scan, *sorted(cohort.glob("patient_*")))
    run(*scan, *sorted(cohort.glob("mother_*")), "-o", named)
    make("compare", "trhist", "compare", "--case", folder / "scan", "--control", named)
    shutil.copy(examples / "kmeans/counts.tsv", matrix := f"{named}.txt")
    make("kmeans", "kmeans", matrix, "-k", "2..6")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@needs("playwright", "chromium")
@pytest.mark.parametrize("kind", KINDS)
def test_a_report_loads_alone_and_without_errors(results, browser, kind, tmp_path):
    address = (tmp_path / "report.html").as_uri()
    shutil.copy(results / kind / "report.html", tmp_path)
    page = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True)
    events = []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)
    assert [event for event in events if not str(event).startswith("data:")] == [address]
    assert NAME in page.inner_text("body")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list((results / kind).glob("figure-*.png"))) and min(widths) > 500
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_report_is_the_same(results, run, kind, tmp_path):
    moved = shutil.copytree(results / kind, tmp_path / kind)
    (moved / "report.html").unlink()
    run("report", moved)
    assert (moved / "report.html").read_bytes() == (results / kind / "report.html").read_bytes()


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_in_other_formats(results, run, tmp_path, suffix, start):
    moved = shutil.copytree(results / "kmeans", tmp_path / "moved")
    names = {path.stem for path in moved.glob("figure-*")}
    run("report", moved, "--figure-format", suffix)
    assert all((moved / f"{name}.{suffix}").read_bytes().startswith(start) for name in names)
    assert "figure-heatmap" in names


@needs("multiqc")
def test_multiqc_picks_up_every_result(results, tmp_path):
    words = ["multiqc", results, "-o", tmp_path, "--no-version-check", "--no-ai", "--strict"]
    subprocess.run(words, env=ENVIRONMENT, check=True, capture_output=True)
    saved = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())
    tables = saved["report_saved_raw_data"]
    for kind in KINDS:
        assert [len(rows) > 0 for name, rows in tables.items() if kind in name] == [True]
