"""`report.html`, driven in headless Chromium."""

import shutil
from dataclasses import replace

import pytest
from report.made_results import EVIDENCE, HOSTILE, failure, layer, row

from conformance.judge.results import Results
from conformance.report.html_report import write_html
from conformance.report.page_data import anchor
from conformance.report.tolerances import tolerance_table
from conformance.spec.port import Port

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MIXED = [
    *(failure(f"edge-{number}") for number in range(5)),
    failure("edge-0", backend="torch", against="port.py"),
    row("edge-0", backend="torch", max_error_over_bound=0.25),
    row("pool", "error", op="maxpool", backend="torch", diagnosis="segmentation fault"),
    row("cubic", "skip", diagnosis="no cubic"),
]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
    if not program:
        pytest.skip("no Chromium or Chrome on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Open the report of some results. A script error or a request for another file fails the test."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(15_000)
    path = tmp_path / "report.html"
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))

    def open_report(results, fragment=""):
        write_html(results, tolerance_table(results), path)
        page.goto(path.as_uri() + fragment)
        return page

    yield open_report
    page.close()
    assert not faults


def test_a_failure_shows_its_elements_plots_and_command(show):
    page = show(Results(MIXED, participants=[Port("cuda-host", "1", "host execution")]))
    expect(page.locator("h1")).to_have_text("Does not conform")
    expect(page.locator("#participants")).to_contain_text("not a GPU run")
    port, torch = page.locator("#matrix tr", has_text="grid_sample").locator("td").all()
    expect(port).to_contain_text("5 fail")
    expect(torch).to_have_text("1 pass 25%")

    detail = page.locator("#fail .detail")
    expect(detail.locator("tbody tr").first.locator("td")).to_have_text(
        ["[0, 0, 1, 2]", "40", "0", "exact", "(-2, 0)"]
    )
    fills = detail.locator(".heat rect").evaluate_all("cells => cells.map(cell => cell.getAttribute('fill'))")
    assert fills == [f"var(--heat-{level})" for level in "502u35"]
    frame, outside = (detail.locator(name).first.bounding_box() for name in (".frame", "circle.wrong"))
    assert outside["x"] < frame["x"] and frame["y"] < outside["y"] < frame["y"] + frame["height"]
    expect(detail).to_contain_text("1 at NaN")
    expect(detail.locator(".command code")).to_have_text("conformance run -b port.py -k edge-0")


def test_filters(show):
    page = show(Results(MIXED))
    causes = page.locator(".finding h3")
    expect(causes).to_have_text(["only at the border", "segmentation fault", "no cubic"])
    for name, value, cause in [
        ("op", "maxpool", "segmentation fault"),
        ("backend", "torch", "segmentation fault"),
        ("kind", "skip", "no cubic"),
    ]:
        page.select_option(f"[name={name}]", value)
        expect(causes).to_have_text([cause])
        page.select_option(f"[name={name}]", "")
    page.fill("[name=text]", "EDGE-4")
    expect(page.locator(".line code")).to_have_text(["edge-4"])
    page.click("#matrix button.fail")
    page.click("#fail .finding .more")
    expect(page.locator(".occurrence")).to_have_count(5)


def test_users_text_stays_text(show):
    texts = dict.fromkeys(["op", "backend", "output", "diagnosis", "rerun"], HOSTILE)
    page = show(Results([failure(HOSTILE, **texts)], command=HOSTILE, notes=[HOSTILE]))
    page.click("#matrix button")
    expect(page.locator(".command code")).to_contain_text("</script><img src=x")
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hit") is None


def test_it_follows_the_colour_scheme_and_fits_a_phone(show):
    page = show(Results([*MIXED, failure("x" * 200, diagnosis="y" * 200)], command="z" * 200))
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_network_is_plotted_by_layer(show):
    passing = [row("net.cfg", **layer(at), max_error_over_bound=0.5) for at in range(11)]
    page = show(Results([*passing, failure("net.cfg", **layer(11), max_error_over_bound=2.0)]))
    half = page.locator(".bars").bounding_box()["height"] / 2
    above = [bar.bounding_box()["height"] > half for bar in page.locator(".bars i").all()]
    assert above == [False] * 11 + [True]
    page.click(".bars a.fail")
    expect(page.locator(".linked")).to_contain_text("layer 11")


def test_ten_thousand_failures_stay_small_and_each_has_a_link(show, tmp_path):
    large = replace(EVIDENCE, heat=((5.0,) * 32,) * 32, right_locations=((0.12, -0.34),) * 200)
    rows = [failure(f"{'long-name-' * 10}{number}", evidence=large) for number in range(10_000)]
    rows.append(failure("rare", diagnosis="a shift by one"))
    page = show(Results(rows), "#" + anchor("fail", rows[9_999]))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    linked = page.locator(".linked")
    expect(linked).to_be_in_viewport()
    expect(linked.locator(".command code")).to_have_text(rows[9_999].rerun)
    expect(page.locator(".finding", has_text="a shift by one").locator(".heat")).to_be_visible()
    expect(page.locator("#unlisted")).to_have_count(0)
    assert page.locator("*").count() < 2_000  # what keeps it responsive


def test_what_is_past_the_budget_is_counted(show, monkeypatch):
    monkeypatch.setattr("conformance.report.page_data.LISTING_BYTES", 500)
    page = show(Results([failure(f"case-{number}") for number in range(20)]))
    expect(page.locator(".occurrence")).to_have_count(2)
    expect(page.locator("#unlisted")).to_contain_text("18 outputs")
