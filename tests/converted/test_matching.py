"""Tensors are matched by value and order, and the wrong layer is the one named."""

import numpy as np
import pytest

from conformance.errors import InputError

torch = pytest.importorskip("torch")

from ports.torch_detector import Detector  # noqa: E402

LAYERS = [index for index in range(19) if index not in (12, 18)]
CHANGES = {
    "slightly scaled": lambda y, inputs: y * 1.001,
    "an activation more": lambda y, inputs: y.relu(),
    "mirrored": lambda y, inputs: y.flip(-1),
    "noise": lambda y, inputs: torch.randn(y.shape, generator=torch.Generator().manual_seed(0)),
}


def run(detector, wrong=None, change=None, form="stepwise"):
    """Every tensor in order, the steps within a convolution among them, and each layer's place."""
    module, outputs, tensors, places = (
        Detector(*detector.files, form=form),
        {-1: torch.tensor(detector.x)},
        [],
        {},
    )
    for layer, weights in zip(module.network.layers, module.tensors, strict=True):
        inputs, step = [outputs[source] for source in layer.sources], getattr(module, layer.type)
        if layer.options.get("activation", "linear") != "linear":
            tensors.append(step(*inputs, **weights, **layer.options | {"activation": "linear"}))
        y = outputs[layer.index] = step(*inputs, **weights, **layer.options)
        if layer.index == wrong:
            outputs[wrong] = change(y, inputs)
        if layer.type != "yolo":
            places[layer.index] = len(tensors)
            tensors.append(outputs[layer.index])
    return [one.numpy() for one in tensors], places


def failing(results):
    return {row.output: row.tensor for row in results.rows if row.is_failure}


def shuffled(tensors):
    return [tensors[place] for place in np.random.default_rng(0).permutation(len(tensors))]


def nhwc(tensors):
    return [np.moveaxis(one, 1, -1) for one in tensors]


@pytest.mark.parametrize("store", [list, shuffled, nhwc, lambda all_: [one.ravel() for one in nhwc(all_)]])
def test_a_right_dump_conforms_under_any_names(detector, dump, store):
    results = detector.check(dump(*store(run(detector)[0])))
    assert results.conforms and [int(row.output) for row in results.rows] == LAYERS
    assert "excludes the boxes" in results.claims[0].sentence


@pytest.mark.parametrize("layer", LAYERS)
def test_the_wrong_layer_is_named_with_its_tensor(detector, dump, layer):
    tensors, places = run(detector, layer, list(CHANGES.values())[layer % len(CHANGES)])
    results = detector.check(dump(*tensors))
    assert failing(results) == {str(layer): f"t{places[layer]}"}
    assert f"its tensor t{places[layer]}" in results.opening[0]


@pytest.mark.parametrize("layer", [2, 4, 8, 16])
def test_so_it_is_in_a_dump_without_order(detector, dump, layer):
    tensors, _ = run(detector, layer, CHANGES["noise"])
    assert failing(detector.check(dump(*shuffled(tensors)))).keys() == {str(layer)}


@pytest.mark.parametrize(
    ("layer", "change"),
    [
        (4, lambda y, inputs: inputs[0]),
        (6, lambda y, inputs: inputs[0]),
        (9, lambda y, inputs: torch.cat([inputs[1], inputs[0], inputs[2]], 1)),
    ],
)
def test_a_layer_that_is_left_out_or_miswired_is_not_laid_to_a_neighbour(detector, dump, layer, change):
    assert failing(detector.check(dump(*run(detector, layer, change)[0]))).keys() == {str(layer)}


def test_a_layer_that_is_fused_away_takes_no_neighbours_tensor(detector, dump):
    tensors, places = run(detector)
    results = detector.check(dump(*(tensors[places[layer]] for layer in LAYERS if layer not in (3, 14))))
    assert results.conforms and {"3", "14"}.isdisjoint(row.output for row in results.rows)


def test_a_few_layers_find_their_places(detector, dump):
    tensors, places = run(detector, 3, CHANGES["mirrored"])
    results = detector.check(dump(*(tensors[places[layer]] for layer in (4, 10, 11, 17))))
    assert failing(results) == {"4": "t0"} and [row.output for row in results.rows if row.output != "13"] == [
        "4",
        "10",
        "11",
        "17",
    ]


def test_a_head_that_is_missing_leaves_it_inconclusive(detector, dump):
    tensors, places = run(detector)
    assert detector.check(dump(tensors[places[11]])).verdict == "inconclusive"


def test_a_heads_own_wrong_output_is_not_passed_over(detector, dump):
    layers = Detector(*detector.files)(torch.tensor(detector.x))
    assert detector.check(dump(*layers)).counts == {"pass": 19}
    assert failing(detector.check(dump(*layers[:18], layers[17].sigmoid()))).keys() == {"18"}


@pytest.mark.parametrize("suffix", [".npy", ".bin", ""])
def test_a_folder_is_a_dump(detector, tmp_path, suffix):
    tensors, places = run(detector)
    (tmp_path / "notes.txt").write_text("four")
    for name, layer in (("b", 11), ("a", 17)):
        with (tmp_path / f"{name}{suffix}").open("wb") as file:
            np.save(file, tensors[places[layer]]) if suffix == ".npy" else tensors[places[layer]].tofile(file)
    results = detector.check(tmp_path)
    assert results.conforms and [row.tensor for row in results.rows] == [f"b{suffix}", f"a{suffix}"]
    (tmp_path / "c.bin").write_bytes(b"12345")
    with pytest.raises(InputError, match="no whole number of float32"):
        detector.check(tmp_path)


def test_an_exporters_numbers_are_names_too(detector, tmp_path):
    np.savez(tmp_path / "port.npz", **{str(100 + place): one for place, one in enumerate(run(detector)[0])})
    assert detector.check(tmp_path / "port.npz").conforms


def test_another_models_tensors_are_refused(detector, dump):
    random = np.random.default_rng(0)
    with pytest.raises(InputError, match="not a conversion of this cfg"):
        detector.check(dump(random.random((1, 8, 16, 16)), random.random((1, 30, 5, 5))))
