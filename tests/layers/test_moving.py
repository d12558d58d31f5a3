"""Values measured in the real darknet, and mistakes that the suites must show."""

import numpy as np
import pytest

from conformance import assert_conforms, reference


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_reorg_is_not_space_to_depth():
    expected = [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]
    assert reference("reorg", counting(1, 4, 2, 2), stride=2).ravel().tolist() == expected


def test_a_negative_stride_that_does_not_divide_shears():
    assert reference("upsample", counting(1, 1, 3, 5), stride=-2).ravel().tolist() == [10, 18]


def test_nine_against_five_is_a_corner_crop():
    source = counting(1, 1, 9, 9)
    assert np.array_equal(
        reference("shortcut", np.zeros((1, 1, 5, 5), np.float32), source), source[..., :5, :5]
    )


def test_a_nan_is_passed_over_only_where_source_and_build_agree():
    options = {"size": 2, "stride": 2, "padding": 0}
    spread = np.full((1, 1, 1, 1), np.nan, np.float32)
    with pytest.raises(AssertionError):
        assert_conforms("maxpool", spread, np.float32([[[[np.nan, 1], [2, 3]]]]), **options)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_conforms("maxpool", spread, np.float32([[[[1, 2], [3, np.nan]]]]), **options)


def test_splitting_after_joining_fails_only_with_several_sources(gate, port):
    wrong = port("""
        def route(*sources, groups, group_id):
            return np.split(np.concatenate(sources, 1), groups, 1)[group_id]
    """)
    failed = {row.case for row in gate(wrong, selection="route/groups").rows if row.status == "fail"}
    assert failed
    assert all("depths" in case for case in failed)


def test_a_port_with_one_named_source_skips_the_cases_with_more(gate, port):
    plain = port("""
        from numpy import empty
        def shortcut(x, source):
            if x.shape != source.shape:
                raise NotImplementedError
            return x + source
    """)
    results = gate(plain, selection="shortcut/alexeyab/ or empty/")
    assert results.conforms
    assert "shortcut does not take 4 tensors" in {row.diagnosis for row in results.rows}
