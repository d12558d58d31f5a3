"""`report.html`, driven in headless Chromium."""

import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
from report.made_results import EVIDENCE, HOSTILE, failure, layer, row

from conformance.judge.results import Claim, Results
from conformance.report.entries import anchor
from conformance.spec.port import Port

expect = pytest.importorskip("playwright.sync_api").expect

MIXED = [
    *(failure(f"edge-{number}") for number in range(5)),
    failure("edge-0", backend="torch", against="port.py"),
    row("edge-0", backend="torch", max_error_over_bound=0.25),
    row("pool", "error", op="maxpool", backend="torch", diagnosis="segmentation fault"),
    row("cubic", "skip", diagnosis="no cubic"),
]


def test_it_opens_with_each_ports_own_cases_and_then_the_causes(show):
    rows = [
        *(
            row(f"right-{number}", against=other)
            for number in range(2)
            for other in ("reference", "golden:x")
        ),
        *(row(f"right-{number}", backend="reference", against="golden:x") for number in range(9)),
        *(row("two outputs", "known", output=output, diagnosis="rare") for output in "ab"),
        *(row(f"in {op}", "known", op=op, diagnosis="common") for op in ("maxpool", "route")),
        row("in route", against="golden:x"),
        row("open", "unspecified", elements=4, unspecified=4, why_unspecified="It overflows."),
        *(row(f"cubic-{number}", "skip", diagnosis="no cubic") for number in range(4)),
        failure(backend="other.py"),
    ]
    page = show(
        Results(rows, claims=[Claim("port.py", "conforms", "Fine."), Claim("other.py", "fails", "No.")])
    )
    expect(page.locator(".port .heading")).to_have_text(
        ["other.py does not conform 1 case", "port.py conforms 10 cases"]
    )
    expect(page.locator(".port").last.locator(".tiles li")).to_have_text(
        ["2 right 20%", "0 wrong", "3 known wrong 30%", "1 undecided 10%", "4 skipped 40%"]
    )
    expect(page.locator("#witnesses")).to_contain_text("9 right")
    expect(page.locator("#causes .share")).to_have_text(["1", "2", "1", "1", "4"])
    expect(page.locator("#causes a")).to_have_text(
        ["only at the border", "common", "rare", "It overflows.", "no cubic"]
    )


def test_what_is_said_of_one_port_stands_under_it(show):
    page = show(
        Results([failure(), row(backend="torch")], opening=["port.py: layer 3 is wrong", "dialect x"])
    )
    expect(page.locator(".port", has_text="layer 3 is wrong").locator("h2")).to_have_text("port.py")
    expect(page.locator("header .notes")).to_have_text("dialect x")


def test_the_counts_are_those_of_the_verdict(show, gate):
    results = gate(
        Path(__file__).parents[2] / "examples" / "my_port.py", selection="bilinear+zeros and 2x2x5x7"
    )
    page = show(results)
    right, wrong, *_ = map(int, page.locator(".tiles b").all_inner_texts())
    assert right and f"fails {wrong} of {results.totals['cases']} cases" in results.claims[0].sentence
    expect(page.locator("#matrix tbody tr")).to_contain_text(re.compile(r"\d ulps\s+· 1\d bits"))


def test_tightness_is_a_median_and_no_tolerance_is_offered_that_hides_a_failure(show):
    bounds = [(0, math.inf), (4, 21), (8, 20), (1e9, -7)]
    rows = [row(str(ulps), bound_ulps=ulps, bound_bits=bits, max_mixed_error=1e-6) for ulps, bits in bounds]
    page = show(Results([*rows, failure(op="maxpool", max_mixed_error=40.0)]))
    expect(page.locator("#matrix tr", has_text="grid_sample")).to_contain_text(
        "8 ulps · 20 bits · exact in 25%"
    )
    page.click("#tolerances summary")
    right, wrong = page.locator("#tolerances tbody tr").all()
    expect(right).to_contain_text("e-06")
    expect(wrong).to_have_text("maxpool port.py any would hide 1 failure – – –", use_inner_text=True)


def test_known_errors_and_unspecified_elements_say_why(show):
    known = row(
        "k", "known", diagnosis="It pads.", excused="has the shape (3,), not (2,)", rerun="conformance run"
    )
    page = show(Results([known, row(elements=9, unspecified=2, why_unspecified="A NaN follows.")]))
    expect(page.locator("#known .measure")).to_have_text(known.excused)
    expect(page.locator("#partial h3")).to_have_text("A NaN follows.")


def test_a_failure_shows_its_elements_plots_and_command(show):
    page = show(Results(MIXED, participants=[Port("cuda-host", "1", "host execution")]))
    expect(page.locator("h1")).to_have_text("Does not conform")
    expect(page.locator("#participants")).to_contain_text("not a GPU run")
    port, torch = page.locator("#matrix tr", has_text="grid_sample").all()
    expect(port).to_contain_text("5 wrong")
    expect(torch).to_contain_text("1 right – 25%", use_inner_text=True)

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


def test_users_text_stays_text(show):
    texts = dict.fromkeys(["op", "backend", "output", "diagnosis", "rerun"], HOSTILE)
    page = show(Results([failure(HOSTILE, **texts)], command=HOSTILE, notes=[HOSTILE]))
    page.click("#matrix a")
    expect(page.locator("#showing")).to_have_text("Showing all: 1 case.")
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
    hint = page.locator(".hint:has(+ .scroll > #matrix)")
    expect(hint).to_be_visible()
    page.set_viewport_size({"width": 1200, "height": 700})
    expect(hint).to_be_hidden()


def test_a_network_is_plotted_by_layer(show):
    passing = [row("net.cfg", **layer(at), max_error_over_bound=0.5) for at in range(11)]
    page = show(Results([*passing, failure("net.cfg", **layer(11), max_error_over_bound=2.0)]))
    half = page.locator(".bars").bounding_box()["height"] / 2
    above = [bar.bounding_box()["height"] > half for bar in page.locator(".bars i").all()]
    assert above == [False] * 11 + [True]
    page.click(".bars a.wrong")
    expect(page.locator(".linked")).to_contain_text("layer 11")


def test_named_nodes_are_counted_once_and_each_wrong_one_has_its_place(show):
    def node(position, name):
        return {"op": "Conv", **layer(position, name, "node", nodes=6)}

    rows = [
        failure("net.onnx", **node(1, "/a")),
        failure("net.onnx", **node(0, "/z")),
        *(row("net.onnx", **node(2, "/split") | {"output": output}) for output in ("left", "right")),
        row("net.onnx", op="yolo_boxes", output="2.scores"),
    ]
    page = show(Results(rows))
    expect(page.locator(".tiles b")).to_have_text(["1", "2", "0", "0", "0", "3"])
    expect(page.locator("#causes small")).to_have_text("Conv: nodes /z (line 0), /a (line 10)")
    expect(page.locator("#fail .line code")).to_have_text(["node /z, Conv, line 0", "node /a, Conv, line 10"])
    expect(page.locator("#pass h2 small")).to_have_text("1 node and 1 other check")
    expect(page.locator(".bars a")).to_have_class(["wrong", "wrong", "right"])
    for text, found in [("node /a", 1), ("LINE 10", 1), ("conv wrong", 2)]:
        page.fill("[name=text]", text)
        expect(page.locator(".occurrence")).to_have_count(found)


def test_ten_thousand_failures_stay_small_and_each_has_a_link(show, tmp_path):
    large = replace(EVIDENCE, heat=((5.0,) * 32,) * 32, right_locations=((0.12, -0.34),) * 200)
    rows = [failure(f"{'long-name-' * 10}{number}", evidence=large) for number in range(10_000)]
    rows.append(failure("rare", diagnosis="a shift by one"))
    page = show(Results(rows), "#" + anchor(rows[9_999]))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    linked = page.locator(".linked")
    expect(linked).to_be_in_viewport()
    expect(linked.locator(".command code")).to_have_text(rows[9_999].rerun)
    page.click("#clear")
    expect(page.locator(".finding", has_text="a shift by one").locator(".heat")).to_be_visible()
    expect(page.locator("#unlisted")).to_have_count(0)
    assert page.locator("*").count() < 2_000  # what keeps it responsive


def test_what_is_past_the_budget_is_counted(show, monkeypatch):
    monkeypatch.setattr("conformance.report.page_data.LISTING_BYTES", 600)
    page = show(Results([failure(f"case-{number}") for number in range(20)]))
    expect(page.locator(".occurrence")).to_have_count(2)
    expect(page.locator("#unlisted")).to_contain_text("18 outputs")
