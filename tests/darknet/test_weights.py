import struct
import tracemalloc

import numpy as np
import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network
from conformance.frameworks.darknet.weights import (
    iter_tensors,
    read_header,
    read_weights,
    weights_bytes,
    write_weights,
)

SMALL = parse_network("[net]\nwidth=2\nheight=2\nchannels=3\n[conv]\nfilters=2\n[max]\n[conn]\noutput=1\n")


@pytest.mark.parametrize("dialect", ["pjreddie", "alexeyab"])
@pytest.mark.parametrize("version", ["0.1", "0.2", "1.0", "0.1000", "0.1001", "1001.0"])
def test_arrays_are_those_that_darknet_loads(dialect, version, data, recorded, digest, tmp_path):
    real = recorded[dialect]["weights"][version]
    header = struct.pack("<3i", *map(int, version.split(".")), 0) + (77).to_bytes(
        real["seen_bytes"], "little"
    )
    content = header + np.arange(1, recorded[dialect]["values"] + 1, dtype="<f4").tobytes()
    path = tmp_path / "counting.weights"
    path.write_bytes(content)

    network = read_network(data / f"{dialect}.cfg")
    weights = read_weights(path, network)
    determined = [layer for layer in network.layers if "random" not in (layer.refusal or "")]
    arrays = [weights[layer.index][name] for layer in determined for name, _ in layer.parameters]
    assert digest([array.ravel().tolist() for array in arrays]) == real["arrays"]
    assert [array.shape for array in arrays] == [
        shape for layer in determined for _, shape in layer.parameters
    ]
    assert read_header(path, network).seen == 77
    assert weights_bytes(network, weights, read_header(path, network)) == content


def test_a_trained_model_is_written_back_unchanged(shared_data, tmp_path):
    (cfg,) = (shared_data / "yolo-fastest").glob("*.cfg")
    network, original = read_network(cfg), cfg.with_suffix(".weights")
    assert (network.dialect, network.warnings) == ("alexeyab", ())
    write_weights(tmp_path / "copy", network, read_weights(original, network), read_header(original, network))
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        (0, "its 0 bytes end inside the header"),
        (18, "its 18 bytes end inside the header"),
        (30, r"too short: it has 30 bytes .* needs 88; it ends in the weights of layer 0 .*line 5"),
        (52, "it ends in the biases of layer 2"),
        (87, "it ends in the weights of layer 2"),
        (89, "too long: it has 89 bytes .* needs 88; 1 bytes are left after layer 2"),
    ],
)
def test_a_file_of_the_wrong_size(size, cause, tmp_path):
    (tmp_path / "w").write_bytes((struct.pack("<3i", 0, 2, 0) + bytes(100))[:size])
    with pytest.raises(InputError, match=cause):
        read_weights(tmp_path / "w", SMALL)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "w").write_bytes(b"old")
    with pytest.raises(InputError, match=r"layer 0 needs weights of shape \(2, 3, 1, 1\)"):
        write_weights(tmp_path / "w", SMALL, [{"biases": np.zeros(2), "weights": np.zeros(6)}, {}, {}])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_cfg_alone_cannot_demand_gigabytes(tmp_path):
    network = parse_network("[net]\ninputs=40000\n[conn]\noutput=40000\ndontload=1")
    (tmp_path / "w").write_bytes(bytes(16))
    with pytest.raises(InputError, match="unloaded; the limit"):
        read_weights(tmp_path / "w", network)


def test_iterating_does_not_hold_the_file_in_memory(tmp_path):
    network = parse_network("[net]\ninputs=256\n" + "[conn]\noutput=256\n" * 20)
    (tmp_path / "w").write_bytes(bytes(16 + 20 * 4 * 256 * 257))
    tracemalloc.start()
    count = sum(values.size for _, _, values in iter_tensors(tmp_path / "w", network))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20 * 256 * 257
    assert peak < 2 * 4 * 256 * 256
