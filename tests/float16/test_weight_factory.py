"""The factory's references against what was measured of TensorRT, and the power of the distribution test."""

import math
import shutil
import subprocess

import numpy as np
import pytest

from conformance.bounds import FLOAT32
from conformance.frameworks.float16.caffe_messages import message
from conformance.frameworks.float16.order_statistics import _lowest_probabilities
from conformance.frameworks.float16.tensorrt_vectors import read_vectors
from conformance.judge.measure import wrong_elements
from conformance.spec import Call

COUNT = 20001


def answer(op, *inputs, **options):
    return [expected.rounded() for expected in Call(op, inputs, options).expect().values()]


def model(**fields):
    return np.frombuffer(message("Net", **fields).SerializeToString(), np.uint8)


def layer(name, *blobs):
    return {"name": name, "blobs": [blob if isinstance(blob, dict) else {"data": blob} for blob in blobs]}


def find(net, name, index=0, **options):
    weights, ok = answer("find_weights", net, layer=name, index=index, **options)
    return weights.tolist(), weights.dtype.name, bool(ok)


def test_duplicate_names_pair_one_layers_weights_with_anothers_bias():
    net = model(layer=[layer(b"a", [1]), layer(b"a", [2], [3])])
    assert [find(net, "a", index)[0] for index in range(3)] == [[1], [3], []]
    assert answer("blob_count", net, layer="a") == [1]


def test_the_legacy_field_is_a_last_resort_and_is_never_counted():
    legacy = [layer(b"old", [1])]
    assert find(model(layers=legacy), "old")[0] == [1]
    assert find(model(layers=legacy, layer=[layer(b"new")]), "old")[0] == []
    assert answer("blob_count", model(layers=legacy), layer="old") == [0]


def test_null_weights_and_the_ok_flag():
    net = model(layer=[layer(b"a", [], [math.inf], [math.nan])])
    assert find(net, "missing", dtype="float16") == ([], "float16", True)
    assert find(net, "a", 0, dtype="float16") == ([], "float32", False)
    assert find(net, "a", 1, dtype="float16") == ([math.inf], "float32", True)
    assert find(net, "a", 2)[2] is False


def test_priority_of_storage_forms():
    single = {"raw_data_type": 1, "raw_data": np.float32(1).tobytes()}
    half = {"raw_data_type": 2, "raw_data": np.float16(3).tobytes()}
    data, double = {"data": [2]}, {"double_data": [4]}
    net = model(layer=[layer(b"a", single | data, data | half, half | double, double)])
    assert [find(net, "a", index)[0] for index in range(4)] == [[1], [2], [3], [4]]


def test_the_range_check_agrees_with_tensorrt_on_every_vector():
    vectors = read_vectors()
    flags = [answer("convert_weights", x, rounding="tensorrt")[1] for x in vectors.floats[:, None]]
    assert np.array_equal(flags, vectors.in_range)


def test_what_follows_the_first_failure_is_unspecified():
    expected = Call("convert_weights", (np.float32([65519, np.nan, -65520, 1, np.inf]),)).expect()
    assert expected["weights"].bound.tolist() == [0, 0, np.inf, np.inf, np.inf]
    assert (expected["ok"].value, expected["first_failure"].value) == (0, 2)


def test_only_a_change_of_type_is_checked():
    x = np.float16([1, np.inf])
    assert answer("convert_weights", x, dtype="float16")[1:] == [True, -1]
    assert answer("convert_weights", x, dtype="float32")[1:] == [False, 1]
    assert answer("convert_weights", np.float32([]))[1:] == [True, -1]


def test_the_default_sequence_starts_as_tensorrts_and_continues_across_calls():
    first, second = answer("default_weights", counts=(2, 1))
    assert np.array_equal([*first, *second], np.float32([-0.00999984331, -0.00736924401, 0.00511210691]))


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_default_sequence_is_libstdcxxs(tmp_path):
    source = """#include <cstdio>
    #include <random>
    int main() {
        std::minstd_rand0 engine;
        std::uniform_real_distribution<float> uniform(-0.01f, 0.01f);
        for (int i = 0; i < 100000; ++i) { float x = uniform(engine); fwrite(&x, 4, 1, stdout); }
    }"""
    program = tmp_path / "draw"
    subprocess.run(
        ["g++", "-ffp-contract=off", "-xc++", "-", "-o", program], input=source.encode(), check=True
    )
    assert answer("default_weights", counts=(100000,))[0].tobytes() == subprocess.check_output([program])


def accepted(op, sample, dtype="float32"):
    weights = np.asarray(sample).astype(dtype)
    call = Call(op, (), {"count": weights.size, "dtype": dtype})
    return not wrong_elements(weights, call.expect(FLOAT32, {"weights": weights})["weights"]).any()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("count", [1, 2, 33, COUNT])
def test_right_generators_pass(dtype, count):
    random = np.random.default_rng(count)
    assert accepted("uniform_weights", random.uniform(-0.01, 0.01, count), dtype)
    assert accepted("normal_weights", random.standard_normal(count), dtype)
    box_muller = np.sqrt(-2 * np.log1p(-random.random(count, np.float32))) * np.cos(
        math.tau * random.random(count)
    )
    assert accepted("normal_weights", box_muller, dtype)
    assert accepted("uniform_weights", *answer("default_weights", counts=(count,)), dtype)
    assert accepted("normal_weights", *answer("normal_weights", count=count), dtype)


WRONG_UNIFORM = {
    "one-sided": abs,
    "narrow": lambda x: 0.99 * x,
    "one out of range": lambda x: np.append(x, 0.0100001),
    "one NaN": lambda x: np.append(x, np.nan),
    "triangular": lambda x: (x + np.roll(x, 777)) / 2,
    "sorted": np.sort,
    "each drawn twice": lambda x: x.repeat(2),
    "restarted": lambda x: np.tile(x, 2),
}
WRONG_NORMAL = {
    "shifted": lambda x: x + 0.1,
    "wide": lambda x: 1.15 * x,
    "clipped": lambda x: x.clip(-2.5, 2.5),
    "one infinite": lambda x: np.append(x, np.inf),
    "correlated": lambda x: (x + np.roll(x, 1)) / math.sqrt(2),
}


@pytest.mark.parametrize("mistake", WRONG_UNIFORM)
def test_wrong_uniform_generators_fail(mistake):
    sample = np.random.default_rng(0).uniform(-0.01, 0.01, COUNT)
    assert not accepted("uniform_weights", WRONG_UNIFORM[mistake](sample))


@pytest.mark.parametrize("mistake", WRONG_NORMAL)
def test_wrong_normal_generators_fail(mistake):
    assert not accepted("normal_weights", WRONG_NORMAL[mistake](np.random.default_rng(0).normal(size=COUNT)))


def test_the_bands_keep_to_their_rate_by_exact_binomial_tails():
    count, rate = 200, 1e-9
    alarms = sum(
        math.comb(count, below) * p**below * (1 - p) ** (count - below)
        for rank, p in enumerate(_lowest_probabilities(count, rate).tolist(), start=1)
        for below in range(rank, count + 1)
    )
    assert rate / 100 < 2 * alarms <= rate
