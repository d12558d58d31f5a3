"""Faults that only a size, a fast path or an earlier call shows are caught by the generated cases."""

from functools import cache

import numpy as np
import pytest
from judging import rows_of

from conformance.bounds import FLOAT32
from conformance.spec.case import case_named
from conformance.spec.generated import all_cases

SEEN = {}


@cache
def generated():
    return [case for case in all_cases() if case.tier and case.op.startswith("torch.")]


def right(call, **changes):
    tensors = [changes.pop(name, tensor) for name, tensor in zip(call.op.inputs, call.inputs, strict=True)]
    changed = type(call)(call.name, tuple(tensors), {**call.given, **changes})
    return changed.expect()["output"].rounded()


def zeroed(array, index):
    array = array.copy()
    array[index] = 0
    return array


def flat_limit(limit):
    def fault(call):
        y = right(call)
        return zeroed(y.ravel(), np.s_[limit:]).reshape(y.shape) if y.size > limit else None

    return fault


def row_limit(limit):
    """The statistics of a longer row come from its start alone."""

    def fault(call):
        (x,) = call.inputs
        return right(call, input=zeroed(x, np.s_[..., limit:])) if x.shape[-1] > limit else None

    return fault


def depthwise_path(call):
    weight = call.inputs[1]
    is_taken = weight.shape[1:] == (1, 3, 3) and call.keywords["stride"] == 2 and len(weight) % 8 == 0
    return right(call, weight=weight.mT) if is_taken else None


def channel_tail(call):
    x = call.inputs[0]
    is_taken = call.inputs[1].shape[-1] == 1 and x.shape[1] > 16 and x.shape[1] % 16
    return right(call, input=zeroed(x, np.s_[:, x.shape[1] // 16 * 16 :])) if is_taken else None


def packed_once(call):
    weight = SEEN.setdefault((call.name, call.dtype, call.inputs[1].shape), call.inputs[1])
    return None if np.array_equal(weight, call.inputs[1]) else right(call, **{call.op.inputs[1]: weight})


def causal_by_blocks(call):
    query, key, _ = call.inputs
    if not (call.keywords["is_causal"] and query.shape[-1] == 128 and query.shape[-2] > 64):
        return None
    rows, keys = np.ogrid[: query.shape[-2], : key.shape[-2]]
    return right(call, is_causal=False, attn_mask=(keys <= rows) | (rows >= 64) & (keys // 64 == rows // 64))


def short_context(call):
    _, key, value = call.inputs
    return right(call, key=key[..., :2048, :], value=value[..., :2048, :]) if key.shape[-2] > 2048 else None


def doubling_path(call):
    is_taken = call.keywords["scale_factor"] == 2 and call.keywords["align_corners"]
    return right(call, align_corners=False) if is_taken else None


@pytest.mark.parametrize(
    ("op", "fault"),
    [
        ("conv2d", depthwise_path),
        ("conv2d", channel_tail),
        ("conv2d", packed_once),
        ("linear", packed_once),
        ("layer_norm", row_limit(8192)),
        ("softmax", row_limit(2**16)),
        ("scaled_dot_product_attention", causal_by_blocks),
        ("scaled_dot_product_attention", short_context),
        ("interpolate", doubling_path),
        *((op, flat_limit(2**16)) for op in ("hardswish", "max_pool2d", "pad", "group_norm")),
    ],
    ids=lambda one: getattr(one, "__name__", one),
)
def test_a_fault_fails_some_generated_case(op, fault):
    def fails(call):
        output = fault(call)
        return output is not None and rows_of(call, {"output": output}, FLOAT32)["output"].status == "fail"

    cases = [case for case in generated() if case.op == f"torch.{op}"]
    assert any(fails(case.call()) for case in (cases if fault is packed_once else cases[::-1]))


def test_each_op_has_a_large_case_and_each_id_names_its_case():
    assert {case.op for case in generated() if case.is_big} == {case.op for case in generated()}
    assert [case.id for case in generated() if not case_named(case.id)] == []
