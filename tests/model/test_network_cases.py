from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest
from ports import network_port

from conformance.backends.darknet.overruns import decline_loading_crash
from conformance.backends.user import from_module
from conformance.bounds import FLOAT32
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.graph import to_graph
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.ops.network import unpack
from conformance.judge.compare import Heading, verdict
from conformance.spec import OPS
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt

SPEC = BackendSpec("network_port.py")


@cache
def calls(op):
    return {case.id: case.call() for case in load_cases() if case.op == op}


def statuses(op, containing="", port=network_port):
    backend = from_module(port, SPEC)
    for case_id, call in calls(op).items():
        if containing in case_id:
            outcome = attempt(backend, SPEC, call)
            if outcome.status != "ran":
                yield outcome.status
                continue
            for name, expected in call.expect(FLOAT32, outcome.outputs).items():
                yield verdict(Heading(case_id, op, "port"), outcome.outputs[name], expected).status


def test_a_right_port_passes_networks_and_single_layers():
    for found in (list(statuses("network")), list(statuses("upsample", "normal"))):
        assert set(found) <= {"pass", "skip"}
        assert found.count("pass") > 10


def test_run_network_may_work_in_float64():
    port = SimpleNamespace(
        run_network=lambda cfg, weights, x: network_port.run_network(cfg, weights, x.astype(np.float64))
    )
    found = list(statuses("network", "snippet", port))
    assert set(found) == {"pass", "skip"}


@pytest.mark.parametrize("function", ["run_network", "convolutional"])
def test_a_skipped_dialect_says_how_to_get_its_cases(function):
    def convolutional(x, weights, biases, *, activation, stride, padding, groups):
        return x

    port = {function: network_port.run_network if function == "run_network" else convolutional}
    drawn = [case for case in load_cases() if case.op == "convolutional" and "mish" in case.id]
    backend = from_module(SimpleNamespace(**port), SPEC)
    reasons = {attempt(backend, SPEC, case.call()).reason for case in drawn}
    assert any('DIALECT = "alexeyab"' in reason for reason in reasons)


def test_a_network_that_the_fork_cannot_load_is_declined(tmp_path):
    cfg = tmp_path / "net.cfg"
    cfg.write_text("[net]\nwidth=1\nheight=1\nchannels=3\n[upsample]\nstride=1\n[connected]\n")
    decline_loading_crash(cfg, "pjreddie")
    with pytest.raises(NotImplementedError, match="divides by zero"):
        decline_loading_crash(cfg, "alexeyab")
    cfg.write_text(cfg.read_text().replace("width=1\nheight=1", "width=2\nheight=2"))
    decline_loading_crash(cfg, "alexeyab")


@pytest.mark.parametrize("mistake", network_port.MISTAKES)
def test_a_mistake_in_reading_the_files_is_caught(monkeypatch, mistake):
    monkeypatch.setattr(network_port, "MISTAKE", mistake)
    with np.errstate(all="ignore"):
        assert any(status in ("fail", "error") for status in statuses("network", "snippet"))


def test_every_snippet_is_a_case():
    snippets = {
        path.name.removesuffix(".cfg") for path in (files("conformance.cases") / "networks").iterdir()
    }
    assert snippets == {case.settings["snippet"] for case in load_cases() if "snippet" in case.settings}


def test_every_option_of_a_layer_reaches_its_op():
    for call in calls("network").values():
        for layer in unpack(call)[0].layers:
            given = {*layer.options, *(name.replace(".", "_") for name, _ in layer.parameters)}
            assert given <= OPS[layer.type].parameters.keys(), layer.type


def test_a_folder_adds_its_cfgs_and_a_suite_its_count(tmp_path):
    (tmp_path / "mine.cfg").write_text(
        "[net]\nbatch=64\nwidth=4\nheight=4\nchannels=1\n[conv]\nactivation=mish\n"
    )
    (tmp_path / "many.toml").write_text('[[cases]]\nop = "network"\ncount = 500\n')
    cases = {case.id: case for case in load_cases([tmp_path])}
    assert cases["network/alexeyab/file:mine"].call().inputs[0].shape == (1, 1, 4, 4)
    assert not cases["network/defaults/number:499"].has_golden


def test_a_seed_composes_other_networks():
    fresh = next(case for case in load_cases(seed=1) if case.id == "network/defaults/number:0")
    assert fresh.call().inputs[1].tobytes() != calls("network")[fresh.id].inputs[1].tobytes()


def test_seeded_outputs_stay_of_order_one_through_a_deep_residual_network():
    convolution = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
    blocks = (convolution * 2 + "[shortcut]\nfrom=-3\n") * 20
    network = parse_network("[net]\nwidth=8\nheight=8\nchannels=3\n" + convolution * 60 + blocks)
    outputs = to_graph(
        network, seeded_weights(network, "test"), seeded_input(network, 1, "other")
    ).reference_outputs()
    sizes = [np.sqrt(np.mean(output**2)) for _, output in outputs]
    assert min(sizes) > 0.03
    assert max(sizes) < 10


def test_a_run_that_keeps_float64_between_its_layers_passes(gate, port):
    source = """
        import network_port
        def run_network(cfg, weights, x):
            outputs = network_port.run_network(cfg, weights, x.astype(np.float64))
            return [output.astype(np.float32) for output in outputs]
    """
    results = gate(port(source), selection="network/defaults/snippet")
    assert results.conforms
    assert results.counts["pass"] > 100


def test_the_layers_after_a_wrong_one_are_not_blamed(gate, port):
    source = """
        import network_port
        from network_port import run_network
        network_port.LAYERS["maxpool"] = lambda *arguments: network_port.pool(*arguments) + np.float32(1)
    """
    results = gate(port(source), selection="network/defaults/snippet:pool_defaults")
    failed = {(row.output, row.against) for row in results.rows if row.is_failure}
    pools = {output for output, against in failed if against == "reference"}
    assert len(pools) > 1
    assert failed == {(output, "reference") for output in pools} | {(min(pools), "golden:darknet")}
