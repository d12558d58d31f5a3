"""Filters, links, Back and the keyboard in `report.html`."""

import hashlib

import pytest
from report.made_results import failure, row

from conformance.judge.results import Results
from conformance.report.entries import anchor

expect = pytest.importorskip("playwright.sync_api").expect

EPSILON = {"cause": "bn-epsilon", "diagnosis": "another epsilon"}
ROWS = [
    *(failure(f"conv-{number}", op="convolutional", **EPSILON) for number in range(5)),
    *(failure(f"dense-{number}", op="connected", **EPSILON) for number in range(2)),
    failure("dense-shift", op="connected", diagnosis="a shift by one"),
    row("dense-good", op="connected", max_error_over_bound=0.5),
    row("pool", "error", op="maxpool", backend="torch", diagnosis="segmentation fault"),
    row("cubic", "skip", diagnosis="no cubic"),
]


def listed(page):
    return page.locator(".line code")


def controls(page):
    return [page.input_value(f"[name={name}]") for name in ("status", "op", "backend", "text")]


def test_each_filter_narrows_the_list_and_its_counts(show):
    page = show(Results(ROWS))
    expect(page.locator("[name=op] option")).to_have_text(
        ["all", "connected", "convolutional", "grid_sample", "maxpool"]
    )
    for name, value, cases in [
        ("op", "maxpool", ["pool"]),
        ("backend", "torch", ["pool"]),
        ("status", "skipped", ["cubic"]),
    ]:
        page.select_option(f"[name={name}]", value)
        expect(listed(page)).to_have_text(cases)
        page.click("#clear")
        assert controls(page) == [""] * 4
    expect(page.locator("#fail .extent")).to_have_text(["· 7 cases", "· 1 case"])
    page.fill("[name=text]", "CONV-4")
    expect(page.locator("#fail .extent, #fail h2 small")).to_have_text(["1 case", "· 1 case"])
    page.fill("[name=text]", "no such thing")
    expect(page.locator("#showing")).to_have_text("Nothing matches these filters.")


def test_a_count_lists_only_its_own_op_of_a_cause_that_spans_several(show):
    page = show(Results(ROWS))
    cell = page.locator("#matrix tr", has_text="connected")
    cell.get_by_text("3 wrong").click()
    expect(listed(page)).to_have_text(["dense-0", "dense-1", "dense-shift"])
    expect(page.locator(".finding header").first).to_contain_text("connected on port.py · 2 cases")
    cell.get_by_text("1 right").click()
    expect(listed(page)).to_have_text(["dense-good"])
    page.locator("#causes").get_by_text("another epsilon").click()
    expect(page.locator(".finding header")).to_contain_text("convolutional, connected on port.py · 7 cases")
    expect(listed(page)).to_have_count(7)


def test_a_case_is_listed_under_the_one_status_that_counts_it(show):
    rows = [failure("both"), row("both", "known", output="z"), row("only", "known")]
    page = show(Results(rows))
    page.locator(".tiles").get_by_text("known wrong").click()
    expect(listed(page)).to_have_text(["only"])


def test_back_forward_and_reload_keep_the_controls_and_the_list_together(show, tmp_path):
    page = show(Results(ROWS))
    page.select_option("[name=op]", "connected")
    page.locator("[name=text]").press_sequentially("shift")
    expect(listed(page)).to_have_text(["dense-shift"])
    page.go_back()
    expect(listed(page)).to_have_count(4)
    assert controls(page) == ["", "connected", "", ""]
    page.go_forward()
    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    for step in (page.go_back, page.reload):
        step()
        expect(listed(page)).to_have_text(["dense-shift"])
        assert controls(page) == ["", "connected", "", "shift"]


def test_the_keyboard_follows_a_count_and_show_more_and_comes_back(show):
    page = show(Results(ROWS))
    count = page.locator("#matrix").get_by_text("5 wrong")
    count.press("Enter")
    expect(page.locator("#showing")).to_be_focused()
    expect(page.locator("#showing")).to_be_in_viewport()
    page.keyboard.press("Tab")
    expect(page.locator("summary.line").first).to_be_focused()
    page.go_back()
    expect(count).to_be_focused()
    page.locator("#fail .finding .more").first.press("Enter")
    expect(page.locator("summary.line", has_text="conv-3")).to_be_focused()


@pytest.mark.parametrize(("status", "now"), [("fail", "wrong"), ("known", "known wrong"), ("pass", "right")])
def test_a_link_finds_its_case_in_a_later_run_whatever_became_of_it(show, status, now):
    link = show(Results(ROWS)).locator(".occurrence", has_text="dense-shift").get_by_label("Link to this")
    page = show(Results([*ROWS[:7], row("dense-shift", status)]), link.get_attribute("href"))
    expect(page.locator("#showing")).to_contain_text(f"is {now} in this run")
    expect(page.locator(".linked > .line")).to_contain_text("dense-shift")
    expect(page.locator(".linked > .line")).to_be_focused()
    expect(page.locator(".linked")).to_be_in_viewport()


def test_a_link_to_an_absent_case_says_so(show):
    page = show(Results(ROWS))
    page.goto(f"{page.url}#{anchor(failure('gone'))}")
    expect(page.locator("#showing")).to_contain_text("not in this report")
    expect(page.locator("#showing")).to_be_in_viewport()


def test_links_to_failures_are_those_of_the_first_release():
    name = b"('fail', 'a', 'port.py', 'reference', 'y')"
    assert anchor(failure()) == hashlib.sha256(name).hexdigest()[:12]


def test_the_rarer_causes_wait_behind_a_button(show):
    page = show(Results([failure(f"case-{number}", diagnosis=f"cause {number}") for number in range(12)]))
    expect(page.locator("#causes tbody tr")).to_have_count(8)
    page.get_by_text("Show all 12").press("Enter")
    expect(page.locator("#causes a").nth(8)).to_be_focused()
