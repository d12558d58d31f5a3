"""A network conforms only as far as it was seen."""

import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verdict.test_earned import GARBAGE, PROFILES

from conformance.bounds.profile import parse_profile
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model

CONVOLUTION = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
HEAD = "[convolutional]\nfilters=7\nactivation=linear\n[yolo]\nclasses=2\nanchors=3,4\n"
# Layers 0-3 convolutions, 4 and 5 a head, 6 route, 7 maxpool, 8 and 9 a head.
CFG = (
    "[net]\nwidth=8\nheight=8\nchannels=3\n"
    + CONVOLUTION * 4
    + HEAD
    + "[route]\nlayers=3\n[maxpool]\nstride=2\n"
    + HEAD
)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    (folder / "net.cfg").write_text(CFG)
    run_model(ModelPlan(folder / "net.cfg", save=folder / "right.npz", save_inputs=folder / "saved"))
    right = dict(np.load(folder / "right.npz"))

    def run(layers_given, change=np.asarray, profile="float32", **fields):
        np.savez(folder / "port.npz", **{str(index): change(right[str(index)]) for index in layers_given})
        plan = ModelPlan(
            folder / "net.cfg", dumps=[folder / "port.npz"], profile=parse_profile(profile), **fields
        )
        return run_model(plan)

    run.folder = folder
    return run


@pytest.mark.parametrize("layers", [[0], [4, 8], [5], [0, 1, 2, 3, 4, 5, 8]])
def test_a_dump_without_the_outputs_is_inconclusive_and_its_flag_settles_it(check, layers):
    results = check(layers)
    assert results.verdict == "inconclusive"
    (flag,) = re.findall(r"--layers ([\d,-]+)", results.claims[0].sentence)
    assert check(layers, layers=flag).conforms
    assert check(layers, layers="0-9").verdict == "inconclusive"


@pytest.mark.parametrize("profile", ["float32", "float16", "bfloat16"])
def test_the_heads_alone_conform_without_the_boxes(check, profile):
    results = check([5, 9], np.float16, profile)
    assert results.conforms
    assert (
        "2 of 10 layers" in results.claims[0].sentence and "excludes the boxes" in results.claims[0].sentence
    )
    assert check([4, 8], lambda y: y + 1, profile).verdict == "fails"


@settings(max_examples=25)
@given(st.sets(st.integers(0, 9), min_size=1), st.sampled_from(PROFILES), st.sampled_from(list(GARBAGE)))
def test_a_dump_of_garbage_never_conforms(check, layers, profile, garbage):
    claimed = ",".join(map(str, layers))
    assert not check(layers, GARBAGE[garbage], profile, layers=claimed).conforms


@pytest.mark.parametrize("value", [np.nan, 0])
def test_weights_that_show_nothing_are_inconclusive(check, tmp_path, value):
    content = (check.folder / "saved/model.weights").read_bytes()
    (tmp_path / "w").write_bytes(content[:20] + np.full(len(content) // 4 - 5, value, "f").tobytes())
    files = {"cfg": check.folder / "net.cfg", "weights": tmp_path / "w"}
    run_model(ModelPlan(**files, save=tmp_path / "port.npz"))
    assert run_model(ModelPlan(**files, dumps=[tmp_path / "port.npz"])).verdict == "inconclusive"


def test_a_layer_that_darknet_leaves_unspecified_is_inconclusive(tmp_path):
    (tmp_path / "net.cfg").write_text(
        "[net]\nwidth=4\nheight=4\nchannels=1\n[local_avgpool]\nsize=1\npadding=8\n"
    )
    np.savez(tmp_path / "port.npz", **{"0": np.zeros((1, 1, 12, 12), "f")})
    np.save(tmp_path / "x.npy", np.zeros((1, 1, 4, 4), "f"))
    plan = ModelPlan(tmp_path / "net.cfg", input=tmp_path / "x.npy", dumps=[tmp_path / "port.npz"])
    assert run_model(plan).verdict == "inconclusive"


@pytest.mark.parametrize(("layers", "named"), [("012", "1"), ("2", "2")])
def test_an_overflow_fails_and_is_named(tmp_path, layers, named):
    layer = "[convolutional]\nactivation=linear\n"
    (tmp_path / "net.cfg").write_text("[net]\nwidth=2\nheight=2\nchannels=1\n" + layer * 3)
    (tmp_path / "w").write_bytes(struct.pack("<3iq6f", 0, 2, 0, 0, 0, 300, 0, 300, 0, 2**-10))
    np.save(tmp_path / "x.npy", np.ones((1, 1, 2, 2), "f"))
    values = {"0": 300, "1": np.inf, "2": np.inf}
    np.savez(tmp_path / "port.npz", **{key: np.full((1, 1, 2, 2), values[key], np.float16) for key in layers})
    files = tmp_path / "net.cfg", tmp_path / "w", tmp_path / "x.npy"
    results = run_model(ModelPlan(*files, dumps=[tmp_path / "port.npz"], profile=parse_profile("float16")))
    (row,) = (row for row in results.rows if row.is_failure)
    assert (row.output, row.cause) == (named, "overflow") and "90,000" in row.diagnosis


def test_a_files_dialect_is_followed(check, port):
    source = port("DIALECT = 'alexeyab'\ndef route(*sources):\n    return sources[0].copy()")
    results = run_model(ModelPlan(check.folder / "net.cfg", backends=[str(source)], layers="6"))
    assert results.conforms and results.opening[-1].startswith("dialect alexeyab")


def test_the_heads_of_a_trained_model_tell_mistakes_from_float16(shared_data):
    torch = pytest.importorskip("torch")
    from ports.torch_detector import FORMS, MISTAKES, Detector

    from conformance.frameworks.darknet import read_network
    from conformance.frameworks.darknet.graph import to_graph
    from conformance.frameworks.darknet.weights import read_weights
    from conformance.graph.expectations import expectations
    from conformance.judge.compare import passes
    from conformance.spec.port import Outcome

    cfg, weights = (shared_data / f"yolo-fastest/yolo-fastest-1.1.{suffix}" for suffix in ("cfg", "weights"))
    x = np.load(shared_data / "yolo-fastest/dog_320_rgb_chw_uint8.npy").reshape(1, 3, 320, 320) / np.float32(
        255
    )

    def heads(form, mistake=""):
        outputs = Detector(cfg, weights, torch.float16, form, mistake)(torch.tensor(x))
        return {str(index): outputs[index].float().numpy() for index in (121, 130)}

    network = read_network(cfg)
    profile = parse_profile("float16").without_overflow()
    graph = to_graph(network, read_weights(weights, network), x)
    found = [one for node in expectations(graph, Outcome("ran", heads("folded")), profile) for one in node()]

    def conforms(outputs):
        return all(passes(outputs[one.output], one.expected) for one in found)

    assert all(conforms(heads(form)) for form in FORMS)
    assert not any(conforms(heads("folded", mistake)) for mistake in MISTAKES)


def test_a_function_that_declines_every_layer_is_inconclusive(check, port):
    source = port("def route(*sources): return sources[0].copy()\ndef maxpool(x): raise NotImplementedError")
    plan = ModelPlan(check.folder / "net.cfg", backends=[str(source)], layers="6,7")
    assert "it ran no layer of maxpool" in run_model(plan).claims[0].sentence
