"""Faults that only a size, a fast path or an earlier call shows; and ports that are slow or narrow."""

from functools import partial

import pytest

from conformance.errors import InputError
from conformance.jobs.run.op_run import TOO_LARGE, TOO_SLOW
from conformance.jobs.run.pace import Pace
from conformance.spec import Case

RIGHT = """
def _right(x, stride, scale):
    if stride < 0:
        raise NotImplementedError("no downsampling")
    return x.repeat(stride, 2).repeat(stride, 3) * np.float32(scale)

seen = {}
def upsample(x, *, stride, scale):
    y = _right(x, stride, scale)
    %s
    return y
"""
FAULTS = {
    "short index": (
        "big",
        "y = _right(x.ravel()[np.arange(x.size) % 2**16].reshape(x.shape), stride, scale)",
    ),
    "grid limit": ("big", "y.reshape(-1, *y.shape[2:])[65535:] = 0"),
    "last tile": ("big", "y[..., max(4096, y.shape[3] // 4096 * 4096) :] = 0"),
    "fast path": ("crossed", "y = _right(x, 4, 1) if stride == 4 and x.shape[1] % 32 == 0 else y"),
    "plan by shape": ("again", "y = _right(x, stride, seen.setdefault((x.shape, stride), scale))"),
    "result by start": ("again", "y = seen.setdefault((x.shape, stride, scale, x.flat[0]), y)"),
}


@pytest.fixture
def gate(gate, monkeypatch):
    monkeypatch.setattr("conformance.jobs.run.gate.explain_failures", lambda *_: None)  # it takes the longest
    return partial(gate, generated=True)


def failing(results):
    return {row.case for row in results.rows if row.is_failure}


@pytest.mark.parametrize(("tier", "fault"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_in_the_tier_that_is_there_for_it(gate, port, tier, fault):
    assert failing(
        gate(port(RIGHT % fault), selection=f"upsample/ and +{tier} and not x416 and not x1031", causes=False)
    )


def test_the_right_kernel_passes_them_all(gate, port):
    results = gate(port(RIGHT % ""), selection="upsample/")
    assert results.verdict == "conforms" and "too big" not in results.claims[0].sentence


def test_only_built_in_backends_take_a_sample(gate, port, monkeypatch):
    taken = []

    def stop(cases, *_):
        taken.append([case for case in cases if not case.in_sample])
        raise InputError("enough")

    monkeypatch.setattr("conformance.jobs.run.gate.run_and_judge", stop)
    for backend, selection in [("numpy", None), ("numpy", "/"), (port(RIGHT % ""), None)]:
        with pytest.raises(InputError, match="enough"):
            gate(backend, selection=selection)
    assert list(map(bool, taken)) == [False, True, True]


def test_a_narrow_port_meets_the_sizes_of_the_cases_that_it_declines(gate, port):
    narrow = "if len(x) > 1 or x.shape[2] != x.shape[3] or stride != 3: raise NotImplementedError\n    "
    path = port(RIGHT % (narrow + "y.reshape(-1)[2**20 :] = 0"))
    case = min(failing(gate(path, selection="upsample/ and (+again or +crossed or +big)", causes=False)))
    assert failing(gate(path, selection=case, causes=False)) == {case}


def test_a_decoder_of_square_grids_that_ignores_scale_x_y_fails(gate, port):
    path = port("""
        from conformance import reference
        DIALECT = "alexeyab"
        def yolo_boxes(x, *, classes, anchors, mask, scale_x_y, thresh, net_height, net_width):
            if x.shape[2] != x.shape[3] or net_height != net_width:
                raise NotImplementedError("square only")
            return reference("yolo_boxes", x, classes=classes, anchors=anchors, mask=mask, thresh=thresh,
                             net_height=net_height, net_width=net_width, dialect=DIALECT)
    """)
    cases = failing(gate(path, selection="yolo_boxes/ and +again and not Gaussian", causes=False))
    assert cases and all("scale_x_y" in case for case in cases)


def test_a_slow_port_skips_big_cases_and_is_told(gate, port):
    path = port("import time\n" + RIGHT % "time.sleep(x.size * 2e-5 * (x.size > 60000))")
    results = gate(path, selection="upsample/stride:2/ and (+crossed or +big)", timeout=3)
    assert results.verdict == "conforms"
    assert any(row.diagnosis == TOO_SLOW for row in results.rows)
    assert "too big for it, and unchecked" in results.claims[0].sentence


def test_a_table_too_large_for_memory_is_a_skip_unless_skips_fail(gate, port):
    path = port(RIGHT % "if x.size > 60000: raise MemoryError")
    selection = "upsample/stride:2/1x3x5x7+crossed or upsample/stride:2/1x3x5x7000+big"
    assert TOO_LARGE in [row.diagnosis for row in gate(path, selection=selection).rows]
    assert gate(path, selection=selection, no_skips=True).verdict == "fails"


def case(tier, work):
    return Case("upsample", {}, tier=tier, work=work)


def pace_after(*times):
    pace = Pace(timeout=30)
    for tier, work, seconds in times:
        pace.took(case(tier, work), seconds)
    return pace


def test_a_quick_port_that_stops_answering_has_hung():
    pace = pace_after(("", 0, 0.001), ("crossed", 10_000, 0.001))
    assert not any(
        pace.excusing_limit(one) for one in (case("", 0), case("crossed", 9000), case("big", 100_000))
    )
    assert pace_after(("crossed", 10_000, 2)).excusing_limit(case("big", 100_000))
    assert not pace_after(("crossed", 10_000, 2)).excusing_limit(case("", 0))


def test_compiling_for_each_call_is_not_slowness():
    times = [("", 0, 2.0), *[(tier, 100_000, 2.01) for tier in ("crossed", "big")] * 50]
    assert not any(pace_after(*times).is_too_slow(case(tier, 4_000_000)) for tier in ("crossed", "big"))
    assert all(pace_after(*times[1:]).is_too_slow(case(tier, 4_000_000)) for tier in ("crossed", "big"))


def test_one_slow_call_is_not_slowness():
    assert not pace_after(("big", 70_000, 5.0)).is_too_slow(case("big", 80_000))
    assert pace_after(*[("big", 70_000, 5.0)] * 3).is_too_slow(case("big", 80_000))
