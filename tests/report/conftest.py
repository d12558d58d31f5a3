"""Headless Chromium, for the tests of the pages."""

import shutil

import pytest

from conformance.report.html_report import write_html
from conformance.report.tolerances import tolerance_table


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
    if not program:
        pytest.skip("no Chromium or Chrome on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, tmp_path):
    """A script error, or a request for anything but a page in `tmp_path`, fails the test."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(15_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url)
    )
    yield page
    page.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    """Open the report of some results."""

    def open_report(results, fragment=""):
        path = tmp_path / "report.html"
        write_html(results, tolerance_table(results), path)
        page.goto("about:blank")
        page.goto(path.as_uri() + fragment)
        return page

    return open_report
