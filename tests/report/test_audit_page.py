"""`weights.html`, and with it what every long table does."""

import numpy as np
import pytest

from conformance.jobs.audit.page import write_audit
from conformance.jobs.audit.weights import audit_weights

expect = pytest.importorskip("playwright.sync_api").expect

LONG_NAME = "model.diffusion_model.input_blocks.7.1.transformer_blocks.0.attn1.to_q.weight"


@pytest.fixture
def audit(page, tmp_path):
    tensors = {f"layer{index}": [index + 1] * (index + 1) for index in range(60)}
    tensors |= {"below": [65519], "near": [65519.996], "over": [65520], "gone": [1e-9], LONG_NAME: [1, 1e-9]}
    np.savez(tmp_path / "net.npz", **{name: np.float32(values) for name, values in tensors.items()})
    write_audit(audit_weights(tmp_path / "net.npz", with_octaves=True), tmp_path)
    page.goto((tmp_path / "weights.html").as_uri())
    return page


def names(page):
    return page.locator("#tensors tbody th")


def test_it_opens_with_the_counts_and_names_the_tensors_that_suffer(audit):
    expect(audit.locator(".tiles b")).to_have_text(["62", "1", "1", "0", "1"])
    expect(audit.locator("#causes li b")).to_have_text(["over", "gone", LONG_NAME])
    audit.locator(".tiles").get_by_text("partly flushed").click()
    expect(names(audit)).to_have_text([LONG_NAME])
    expect(audit.get_by_label("Filter rows").last).to_be_focused()
    assert names(audit).bounding_box()["height"] < 100


def test_a_table_sorts_by_number_or_by_name_and_back(audit):
    largest = audit.get_by_role("button", name="largest")
    largest.press("Enter")
    assert audit.locator("#tensors td:nth-child(3)").all_inner_texts()[:4] == [
        "65520",
        "65519.996",
        "65519",
        "60",
    ]
    largest.press("Enter")
    expect(names(audit).first).to_have_text("gone")
    expect(audit.locator("[aria-sort]")).to_have_attribute("aria-sort", "ascending")
    largest.press("Enter")
    expect(names(audit).first).to_have_text("layer0")
    audit.get_by_role("button", name="tensor", exact=True).click()
    assert names(audit).all_inner_texts()[11:13] == ["layer9", "layer10"]


def test_a_table_filters_and_keeps_its_header(audit):
    audit.locator("#tensors tbody tr").last.scroll_into_view_if_needed()
    expect(names(audit).first).not_to_be_in_viewport()
    expect(audit.get_by_role("button", name="largest")).to_be_in_viewport()
    audit.get_by_label("Filter rows").last.fill("LAYER5")
    expect(audit.locator(".tools span").last).to_have_text("11 of 65 rows")
    expect(names(audit)).to_have_count(11)
