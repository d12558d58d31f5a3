"""Cases that a real port can load: those of `run --like`, and the built-in ones with a head."""

import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network
from conformance.frameworks.darknet.graph import heads_of
from conformance.frameworks.darknet.inputs.like import cases_like
from conformance.frameworks.darknet.inputs.loadable import is_loadable, loadable
from conformance.frameworks.darknet.ops.network import unpack

# As fussy as real ports are: it reads training keys, takes the input for square, and ends in boxes.
MODULE = """
    sys.path.append(sys.path[-1] + "/..")
    from pathlib import Path
    from ports.torch_boxes import Decoder, joined, rows
    DIALECT = "alexeyab"
    def run_network(cfg, weights):
        text = Path(cfg).read_text()
        assert "burn_in" in text and "[yolo]" in text and Path(cfg).name == {name!r}
        return Decoder(Path(cfg), Path(weights), {convention}, mistake={mistake!r})
"""


@pytest.fixture
def module(port):
    pytest.importorskip("torch")

    def write(mistake="", name="small.cfg", convention="'corners and scores'"):
        return port(MODULE.format(name=name, mistake=mistake, convention=convention))

    return write


def test_each_layer_is_in_a_network_that_real_ports_load(detector):
    model = read_network(detector.cfg)
    cases = cases_like(model, "small")
    networks = [unpack(case.call())[0] for case in cases if case.op == "network"]
    for network in networks:
        assert is_loadable(network.text) and heads_of(network) and network.shape[1] == network.shape[2]
    tried = [(layer.type, layer.options, layer.decoding) for one in networks[:-1] for layer in one.layers]
    assert all((layer.type, layer.options, layer.decoding) in tried for layer in model.layers)
    assert {case.op for case in cases} == {"network", "yolo_boxes", *(layer.type for layer in model.layers)}


def test_making_a_cfg_loadable_keeps_what_it_tries():
    text = "[net]\nwidth=4\nheight=6\nchannels=1\n# a comment\n[maxpool]\nstride = 2\nstride=3\n"
    network = parse_network(made := loadable(text, "pjreddie"))
    assert "# a comment\n[maxpool]\nsize=2\nstride = 2\nstride=3\n" in made
    assert network.shape == (3, 6, 6) and network.layers[-1].type == "yolo"


def test_a_right_module_conforms_with_its_boxes(detector, gate, module):
    results = gate(module(), like=detector.cfg)
    assert results.conforms and "excludes" not in results.claims[0].sentence, results.claims
    assert {row.status for row in results.rows} == {"pass"}


def test_a_mistake_in_its_decoding_is_named(detector, gate, module):
    results = gate(module("scale_x_y ignored"), like=detector.cfg, selection="yolo")
    failed = [row for row in results.rows if row.is_failure]
    assert {(row.output.partition(".")[2], row.cause) for row in failed} == {
        ("centres", "yolo-scale-ignored")
    }
    assert all("--like" in row.rerun for row in failed)


def test_a_module_that_loses_a_head_fails(detector, gate, module):
    source = module(convention="lambda heads: rows(joined(heads[:1], 'pixels', 'scores'))")
    results = gate(source, like=detector.cfg, selection="file:small and not small.", causes=False)
    assert [row.output for row in results.rows if row.is_failure] == ["18.kept"]


def test_the_built_in_cases_reach_a_module(gate, module):
    results = gate(module("zero-padded maxpool", "case.cfg"), selection="alexeyab/snippet:p")
    failed = {(row.case.partition(":")[2], row.cause) for row in results.rows if row.is_failure and row.cause}
    assert ("pools+detector", "pool-zero-pad") in failed
    assert {row.status for row in results.rows if row.case.endswith(":pad_switch")} == {"skip"}


def test_functions_get_the_models_own_options(detector, gate, port):
    source = port("""
        DIALECT = "alexeyab"
        def upsample(x, *, stride=2):
            return x.repeat(stride, 2).repeat(stride, 3)
    """)
    results = gate(source, like=detector.cfg)
    assert results.conforms and "excludes the boxes" in results.claims[0].sentence
    with pytest.raises(InputError, match="does not go with --cases"):
        gate(source, like=detector.cfg, suites=[detector.cfg])


def test_the_verdict_names_a_layer_that_fits_in_no_case(gate, port, tmp_path):
    cfg = tmp_path / "large.cfg"
    text = "[net]\nwidth=64\nheight=64\nchannels=1\n[upsample]\n[connected]\noutput=2000\n"
    cfg.write_text(text, "utf-8-sig", newline="\r\n")
    (claim,) = gate(port("from network_port import run_network"), like=cfg).claims
    assert "excludes the model's layers of connected" in claim.sentence
