"""hank-ai's darknet. What it loads and what it stops at was observed in a CPU build of commit f684e1d7."""

import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model

NET = "[net]\nwidth=32\nheight=32\nchannels=6\n"


def parsed(text, dialect="hank-ai"):
    return parse_network(NET + text.replace(" | ", "\n"), dialect)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[conv] | size=1 | size=1", "line 7: hank-ai stops at the duplicate key 'size', first at line 6"),
        ("[conv] | stirde=1", "unused key 'stirde' in [convolutional]; did you mean stride?"),
        ("[conv] | ;size=1", "only # starts a comment"),
        ("[conv] | activation=lekay", "did you mean leaky?"),
        ("[conv] | size=1 ; one", "a number has only digits"),
        ("decay=1e-5 | [conv]", "a number has only digits"),
        ("max_crop=40 | [conv]", "unused key 'max_crop'"),
        ("gamma=.1 | [conv]", "unused under policy=constant"),
        ("B1=.9 | [conv]", "unused without adam=1"),
        ("policy=steps | [conv]", "without steps and scales"),
        ("[upsample] | [shortcut] | from=-1 | weights_type=per_layer", "weights_type='per_layer'"),
        ("[upsample] | [sam] | from=-1 | activation=mish", "activation='mish' in [sam]"),
        *(
            (f"[{name}]", f"unknown section '[{name}]'")
            for name in ("reorg", "local", "gru", "crop", "batchnorm")
        ),
    ],
)
def test_it_stops_where_the_fork_goes_on(text, fault):
    with pytest.raises(InputError) as caught:
        parsed(text)
    assert fault in str(caught.value)
    if "section" not in fault:
        parsed(text, "alexeyab")


def test_a_detector_needs_a_multiple_of_32():
    head = "[yolo]\nclasses=1"
    assert parsed(head).layers
    with pytest.raises(InputError, match="no multiple of 32"):
        parse_network(NET.replace("32", "48") + head, "hank-ai")


def test_comments_follow_values_and_lists_are_their_numbers():
    network = parsed(
        "adam=1 | B1=.9 | [conv] # a | activation=relu6 # b, c | [upsample] | [route] | layers=-1, # d"
    )
    assert network.layers[0].options["activation"] == "relu6"
    assert network.layers[2].sources == (1,)
    assert not network.warnings
    assert [message for _, message in parsed("[upsample] | [route] | layers=-1;0 | stray").warnings] == [
        "layers: hank-ai reads '-1;0' as '-1,0'",
        "hank-ai passes over 'stray': it is no section and no key=value",
    ]


@pytest.mark.parametrize(
    ("text", "warning"), [("[conv] | [lstm]", "out of bounds"), ("[region] | classes=1", "no boxes")]
)
def test_its_defects_are_warned_of(text, warning):
    assert warning in parsed(text).warnings[0].message


def test_no_cfg_is_taken_for_it_unasked():
    assert parsed("[conv] | activation=relu6", None).dialect == "alexeyab"
    assert parsed("[conv] | activation=leaky # note", None).dialect == "pjreddie"


def test_its_ports_get_the_forks_cases(gate, port):
    source = """
    DIALECT = "hank-ai"
    def batchnorm(x, scales, rolling_mean, rolling_variance, *, biases):
        y = (x.T.swapaxes(2, 3) - rolling_mean) / np.sqrt(rolling_variance + 1e-5) * scales + biases
        return y.swapaxes(2, 3).T.astype(np.float32)
    """
    results = gate(port(source), selection="batchnorm/ and biased")
    assert results.conforms and not results.counts["skip"]


def test_a_run_network_is_spared_the_cfgs_that_it_cannot_read(gate, port):
    source = "DIALECT = 'hank-ai'\ndef run_network(cfg, weights, x, dialect): raise ValueError(dialect)"
    results = gate(port(source), selection="alexeyab and (reorg/ or upsample/)")
    told = {
        (row.op, row.status, "hank-ai" in row.diagnosis) for row in results.rows if row.backend == "port.py"
    }
    assert told - {("upsample", "skip", True)} == {("reorg", "skip", True), ("upsample", "error", True)}


def test_a_dump_is_traced_to_it_and_keeps_its_causes(tmp_path):
    def saved(name, text):
        (tmp_path / name).write_text("[net]\nbatch=2\nwidth=5\nheight=4\nchannels=2\n" + text)
        run_model(ModelPlan(tmp_path / name, dialect="hank-ai", save=tmp_path / f"{name}.npz"))
        return tmp_path / name, [tmp_path / f"{name}.npz"]

    cfg, dump = saved("a.cfg", "[conv]\nactivation=leaky # note")
    assert "passes as hank-ai" in run_model(ModelPlan(cfg, dialect="alexeyab", dumps=dump)).opening[0]
    cfg, _ = saved("b.cfg", "[upsample] # twice\nscale=3 # brighter")
    _, dump = saved("c.cfg", "[upsample]")
    (row,) = run_model(ModelPlan(cfg, dialect="hank-ai", dumps=dump)).rows
    assert "scale" in row.cause
