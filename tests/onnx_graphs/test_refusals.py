"""What is refused before any runtime starts, and that no runtime reports its use."""

import pytest
from onnx_models import normal, saved

from conformance.errors import InputError


@pytest.mark.parametrize(
    "body",
    [
        "t = Transpose(x)\n y = Add(x, t)",
        "t = Transpose(x)\n y = MatMul(t, x)",
        "p = Constant<value_ints = [0, 0, 65536, 0]>()\n y = Pad(x, p)",
        's = Constant<value_floats = [9999.0, 2.0]>()\n y = Resize(x, "", s)',
    ],
)
def test_a_small_file_that_asks_for_a_huge_tensor_is_refused(tmp_path, checked, body):
    with pytest.raises(InputError, match=r"the tensor 'y', of shape .* past the limit"):
        checked(saved(tmp_path / "m.onnx", f"g (float[1, 65536] x) => (float[a, b] y) {{ {body} }}"))


def test_a_damaged_file_gets_one_line(vision, cli):
    vision.write_bytes(vision.read_bytes()[:-900])
    done = cli("model", vision)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "truncated" in done.stderr


def test_a_graph_that_no_runtime_can_run_does_not_conform(tmp_path, checked):
    text = "g (float[1, 4] x) => (float[1, 4] y) { y = MatMul(x, w) }"
    with pytest.raises(InputError, match="nothing was compared"):
        checked(saved(tmp_path / "m.onnx", text, w=normal(5, 4)))


def test_openvino_loads_with_its_telemetry_off(vision, port, checked, installed):
    installed("openvino")
    source = """
        import os
        sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
        from conformance.backends.openvino.sessions import open_onnx
        assert not any(one for name, one in sys.modules.items() if name.startswith("openvino_telemetry"))

        def run_onnx(path, inputs, optimised):
            return open_onnx(path, optimised)(inputs)
    """
    assert checked(vision, port(source)).conforms
