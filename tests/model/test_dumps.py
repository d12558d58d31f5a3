import io
import zipfile

import numpy as np
import pytest
from ports import network_port

from conformance.errors import InputError
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model


@pytest.fixture(scope="module")
def layers(saved):
    """The outputs of a port that shares nothing with the reference."""
    outputs = network_port.run_network(
        saved / "model.cfg", saved / "model.weights", np.load(saved / "input.npy")
    )
    return {str(index): output for index, output in enumerate(outputs)}


@pytest.fixture
def against(check, tmp_path):
    def run(arrays, **fields):
        np.savez(tmp_path / "port.npz", **arrays)
        return check(dumps=[tmp_path / "port.npz"], **fields)

    return run


def failing(results):
    return [row.output for row in results.rows if row.status != "pass"]


@pytest.mark.parametrize(
    "store",
    [
        np.asarray,
        np.ravel,
        np.asfortranarray,
        lambda output: output[0],
        lambda output: output.astype(np.float16),
        lambda output: output.astype(np.float64),
        lambda output: output.astype(">f4"),
    ],
)
def test_a_right_dump_passes_however_it_is_stored(against, layers, store):
    results = against({index: store(output) for index, output in layers.items()})
    assert len(results.rows) == 10
    assert not failing(results)


def test_the_saved_dump_passes_with_the_same_seed_only(saved):
    plan = {"cfg": saved / "small.cfg", "dumps": [saved / "reference.npz"]}
    assert run_model(ModelPlan(**plan)).conforms
    other = run_model(ModelPlan(**plan, seed=1))
    assert not other.conforms
    assert "seeded weights and input" in other.notes[0]


def test_the_other_dialect_is_named_first(against, layers):
    results = against(layers, dialect="alexeyab")
    assert failing(results) == ["0", "1", "3", "4", "5", "6"]
    assert "passes as pjreddie" in results.opening[0]
    assert "layer 0 ([convolutional], line 7)" in results.opening[1]


def test_a_short_gap_carries_the_bound(against, layers):
    kept = {index: output for index, output in layers.items() if index not in ("0", "2", "7", "8")}
    results = against(kept)
    assert not failing(results)
    assert [row.output for row in results.rows if "carried" in row.diagnosis] == ["1"]
    wrong = against(kept | {"9": layers["9"] * np.float32(1.0001)})
    assert failing(wrong) == ["9"]
    assert wrong.opening[0].endswith("or a missing layer that feeds it: 7-8")


def test_only_missing_layers_that_feed_a_wrong_one_are_blamed(against, layers):
    skewed = {index: layers[index] * np.float32(1.001) for index in "89"}
    first, others, _ = against({"6": layers["6"]} | skewed | {"9": skewed["9"] * 2}).opening
    assert first.endswith("feeds it: 7 (less likely 0-1, on which a passing layer also rests)")
    assert others.endswith("each on the port's own inputs: 9 (line 48)")
    first, others, _ = against({"4": layers["4"] * 2, "9": skewed["9"]}).opening
    assert first.endswith("feeds it: 0-3")
    assert "or fed by a wrong missing layer: 9" in others


def test_a_dump_of_another_size_asks_for_its_input(against, layers):
    with pytest.raises(InputError, match=r"give the --input that it was made from, and its --size$"):
        against(layers, input=None, size=(24, 16))
    with pytest.raises(InputError, match=r"needs \d+$"):
        against(layers | {"2": layers["1"]})


def test_an_output_overwritten_in_place_is_called_so(against, layers):
    results = against(layers | {"4": layers["5"]})
    assert failing(results) == ["4", "5"]
    assert all("holds the same values" in row.diagnosis for row in results.rows[4:6])
    zeros = against(layers | dict.fromkeys("45", np.zeros_like(layers["5"])))
    assert "same values" not in zeros.rows[4].diagnosis


def test_a_layer_that_is_mostly_unjudged_is_no_pass(tmp_path):
    def check(steps):
        cfg, dump = tmp_path / "rnn.cfg", tmp_path / "rnn.npz"
        cfg.write_text(f"[net]\ninputs=32\ntime_steps={steps}\n[rnn]\noutput=32\nactivation=leaky\n")
        run_model(ModelPlan(cfg, save=dump))
        return run_model(ModelPlan(cfg, dumps=[dump]))

    assert check(3).counts == {"pass": 1}
    long = check(64)
    assert long.counts == {"unspecified": 1}
    assert "of its 2,048 elements can be judged" in long.rows[0].diagnosis
    assert "fewer time_steps" in long.notes[0]


def test_a_long_gap_gets_a_statistical_verdict(against, layers):
    (row,) = against({"9": layers["9"]}).rows
    assert (row.status, row.diagnosis) == ("pass", "statistical verdict across missing layers")
    (row,) = against({"9": layers["9"] * np.float32(1.0002)}).rows
    assert row.status == "fail"
    assert row.diagnosis == "a constant factor of 1 + 0.0002; statistical verdict across missing layers"


def test_flat_nhwc_is_named(against, layers):
    results = against(layers | {"9": layers["9"].transpose(0, 2, 3, 1).ravel()})
    assert failing(results) == ["9"]
    assert "NHWC" in results.rows[9].diagnosis


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "holds no layer"),
        ({"conv1": np.zeros(1)}, "'conv1' is not a layer's index"),
        ({"10": np.zeros(1)}, '"0" to "9"'),
        ({"9": np.zeros(5)}, r"layer 9 .* has 5 values"),
        ({"9": np.zeros((1, 8, 12, 6))}, "NHWC"),
        ({"9": np.zeros((1, 6, 12, 8))}, "has the shape"),
        ({"9": np.zeros(576, np.int32)}, "has the type int32"),
        ({"9": np.array([None] * 576)}, "has the type object"),
    ],
)
def test_a_wrong_dump_is_refused(against, arrays, message):
    with pytest.raises(InputError, match=message):
        against(arrays)


@pytest.mark.parametrize(
    ("shape", "message"), [((1 << 40,), "has 1099511627776 values"), ((576,), "readable")]
)
def test_a_header_without_its_data_is_refused(check, tmp_path, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "port.npz", "w") as archive:
        archive.writestr("9.npy", header.getvalue())
    with pytest.raises(InputError, match=message):
        check(dumps=[tmp_path / "port.npz"])


def test_the_trained_models_heads_tell_the_darknets_apart(shared_data, tmp_path):
    folder = shared_data / "yolo-fastest"
    np.save(tmp_path / "dog.npy", np.load(folder / "dog_320_rgb_chw_uint8.npy").astype(np.float32) / 255)
    files = (folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights", tmp_path / "dog.npy")
    results = run_model(ModelPlan(*files, dumps=[folder / "dog.pjreddie.npz"]))
    assert failing(results) == ["121", "130"]
    assert "fails as alexeyab, but passes as pjreddie" in results.opening[0]


def test_a_float16_run_judged_as_float32_gets_the_profile_under_which_it_passes(against, layers):
    results = against({index: one.astype(np.float16).astype(np.float32) for index, one in layers.items()})
    hints = {row.diagnosis.partition(";")[0] for row in results.rows if row.is_failure}
    assert hints == {"passes under float16"}
