"""The report in a real browser. Set SCREENSHOTS to a directory to keep the screenshots."""

import os
import shutil
from pathlib import Path

import pytest
from subjects import planted
from support import SHAPLEY_LAWS

import conformance

MARKUP = "<script>document.title='hacked'</script><img src=x>'''\"\"\"\nprint('hacked')\\"


@pytest.fixture(scope="module")
def browser(require):
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
    )
    require("playwright")
    require("chromium", executable)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    @conformance.shapley
    def raise_markup(model, x, background):
        print(MARKUP)
        raise ValueError(MARKUP)

    raise_markup.__name__ = MARKUP
    runs = {
        "passing": (["reference.shapley", "reference.permutation"], ()),
        "failing": ([planted.shapley.rescaled_banzhaf, "reference.shapley"], ()),
        "families": (
            [
                planted.surrogate.centred,
                planted.counterfactual.stops_short,
                planted.relevance.rises,
                "reference.eerm",
            ],
            [
                "surrogate.local_fidelity",
                "counterfactual.validity",
                "relevance.morf_dominance",
                "eerm.limit",
            ],
        ),
        "markup": ([raise_markup], "shapley.values"),
    }
    directory = tmp_path_factory.mktemp("pages")
    for name, (explainers, laws) in runs.items():
        conformance.check(*explainers, laws=laws, profile="quick", report=directory / name)
    return directory


def open_page(browser, pages, name, width=1100):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, console_messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto(page_url := (pages / name / "index.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page_url]
    assert not console_messages
    return page


@pytest.mark.parametrize("width", [360, 1100])
@pytest.mark.parametrize(
    ("name", "headline"), [("passing", "Conforms"), ("failing", "Does not conform")]
)
def test_page_opens_offline_with_the_outcome_first(browser, pages, name, headline, width):
    page = open_page(browser, pages, name, width)
    page.screenshot(
        path=Path(os.environ.get("SCREENSHOTS", pages), f"{name}-{width}.png"), full_page=True
    )
    assert page.inner_text("h1") == headline
    assert page.locator("h1").bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every(a => document.getElementById(a.hash.slice(1)))")
    cells = page.locator("#matrix tbody td").all_inner_texts()
    assert len(cells) == 2 * len(SHAPLEY_LAWS)
    assert all(cell.split()[-1] in ("pass", "fail", "applicable") for cell in cells)
    assert {"seed", "versions", "claims", "untested", "doubles"} <= set(
        page.inner_text("main").split()
    )


def test_failure_shows_its_case_and_print_expands_all_of_it(browser, pages):
    page = open_page(browser, pages, "failing")
    finding = page.locator(".finding").first
    for text in ("Banzhaf", "f(x) = ", "Got", "Right", "python ", "repro"):
        assert text in finding.inner_text()
    assert finding.locator("img").first.is_visible()
    count_hidden_commands = (
        "[...document.querySelectorAll('.replay')].filter(e => !e.checkVisibility()).length"
    )
    assert page.evaluate(count_hidden_commands) > 0
    page.emulate_media(media="print")
    assert page.evaluate(count_hidden_commands) == 0


def test_sampled_verdict_states_its_bound_and_budget(browser, pages):
    text = open_page(browser, pages, "passing").inner_text("main")
    for phrase in (
        "fails a correct explainer is at most",
        "assumes",
        "detectable bias",
        "For 1% error",
    ):
        assert phrase in text


def test_each_family_shows_its_failure_and_its_glossary_example(browser, pages):
    page = open_page(browser, pages, "families", 360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [each.locator("img").count() for each in page.locator(".finding").all()] == [2, 1, 2]
    assert page.locator("#matrix table").count() == 4
    assert page.locator("#glossary img").count() == 5
    for figure in ("3.811", "0.450", "0.043", "after 3 flips", "never", "0.605", "1.285"):
        assert figure in page.inner_text("#glossary")
    assert "distance over the least" in " ".join(page.locator(".measurements").all_inner_texts())


def test_markup_is_escaped_in_the_page(browser, pages):
    page = open_page(browser, pages, "markup")
    assert page.locator("script, img[src=x]").count() == 0
    assert "hacked" not in page.title()
    assert page.inner_text(".message") == f"ValueError: {MARKUP}"
    assert MARKUP.split("\n")[0] in page.inner_text("header")


def test_markup_is_escaped_in_a_script(pages, project):
    (script,) = (pages / "markup/repro").iterdir()
    run = project.run_python(script, "reference.shapley")
    assert run.returncode == 0
    assert "hacked" not in run.stdout
