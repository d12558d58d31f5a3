"""Where ONNX and torch differ, a call is translated to what torch means, or declined."""

import numpy as np
import pytest

from conformance.frameworks.torch.one_node import one_node, serialized
from conformance.spec import Call

reference = pytest.importorskip("onnx.reference")

PLANE = np.arange(30, dtype=np.float32).reshape(1, 1, 5, 6)
OVERHANGING = {"kernel_size": 3, "stride": 2, "ceil_mode": True}


def test_an_average_without_padding_never_counts_what_overhangs():
    model = one_node(Call("torch.avg_pool2d", (PLANE,), OVERHANGING))
    (result,) = reference.ReferenceEvaluator(serialized(model.text, model.weights)).run(None, model.inputs)
    assert result[0, 0, 0, -1] == PLANE[..., :3, 4:].mean()


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (Call("torch.avg_pool2d", (PLANE,), OVERHANGING | {"padding": 1}), "past the padding"),
        (Call("torch.max_pool2d", (np.where(PLANE == 7, np.nan, PLANE),), {"kernel_size": 2}), "NaN"),
        (Call("torch.scaled_dot_product_attention", (PLANE.astype(np.float64),) * 3), "scale in float32"),
    ],
)
def test_what_onnx_leaves_open_is_declined(call, reason):
    with pytest.raises(NotImplementedError, match=reason):
        one_node(call)
