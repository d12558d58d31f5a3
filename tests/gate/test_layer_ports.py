"""The gate fails wrong layers and passes right ones, however they are written."""

import pytest


def failed_cases(results):
    assert not results.counts["error"]
    return {row.case for row in results.rows if row.status == "fail"}


def test_a_maxpool_padded_with_zeros_fails(gate, port):
    wrong = port("""
        import plain_layers
        def maxpool(x, *, size, stride, padding):
            return plain_layers.maxpool(x, size=size, stride=stride, padding=padding, fill=0)
    """)
    results = gate(wrong, selection="maxpool and 2x2x6x7")
    assert not results.conforms
    assert "maxpool/size:2/2x2x6x7+negative" in failed_cases(results)
    assert not any("padding:0" in case for case in failed_cases(results))


def test_a_maxpool_written_with_loops_passes(gate, port):
    results = gate(port("from plain_layers import maxpool"))
    assert results.conforms
    assert {row.against for row in results.rows if row.backend == "port.py"} == {
        "reference",
        "golden:darknet",
    }


def test_one_dropped_term_of_4608_fails(gate, port):
    wrong = port("""
        from plain_layers import convolution, pairwise
        convolutional = convolution(lambda terms, biases: pairwise(terms[:4607], biases))
    """)
    failed = failed_cases(gate(wrong, selection="convolutional/ and (1x512x4x5 or 1x64x4x5)", causes=False))
    assert any(case.endswith("exact") for case in failed)
    assert all("1x512x4x5" in case for case in failed)


@pytest.mark.parametrize("variant", ["bias_first", "backwards", "pairwise", "pairwise, np.float64"])
def test_other_summation_orders_pass_without_a_warning(gate, port, variant):
    right = port(f"from plain_layers import *\ndel maxpool\nconvolutional = convolution({variant})")
    results = gate(right, selection="convolutional/ and (1x512x4x5 or variances or 2x2x5x6)", strict=True)
    assert results.conforms
    assert results.counts["pass"] > 50


def test_tf32_hides_inside_the_bound_but_not_from_the_grade(gate, port):
    tf32 = port("""
        from plain_layers import convolution, pairwise
        def shorten(a):
            return ((a.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
        def convolutional(x, weights, biases, *, padding, activation):
            absent = dict.fromkeys(["scales", "rolling_mean", "rolling_variance"])
            return convolution(pairwise)(
                shorten(x), shorten(weights), biases, stride=1, padding=padding, activation="linear", **absent
            )
    """)
    selection = "convolutional/padding:1+linear/1x512x4x5+filters:8+size:3+normal"
    lenient = gate(tf32, selection=selection)
    (row,) = [row for row in lenient.rows if row.warning]
    assert lenient.conforms
    assert 10.5 < row.effective_bits < 12.5
    assert not gate(tf32, selection=selection, strict=True).conforms
