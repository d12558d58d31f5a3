"""Shapes against those recorded from the two real programs."""

from pathlib import Path

import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network, resize_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.rules import RULES

DEBIAN_CFGS = Path("/usr/share/darknet/cfg")
BOTH = pytest.mark.parametrize("dialect", ["pjreddie", "alexeyab"])


def shapes(network):
    return [[*layer.shape, layer.outputs] for layer in network.layers]


@pytest.mark.skipif(not DEBIAN_CFGS.is_dir(), reason="Debian's darknet package is not installed")
def test_debians_cfgs(recorded, digest):
    networks = {path.name: read_network(path) for path in DEBIAN_CFGS.glob("*.cfg")}
    assert {name: digest(shapes(net)) for name, net in networks.items()} == recorded["pjreddie"]["shipped"]
    assert {network.dialect for network in networks.values()} == {"pjreddie"}
    warned = {name.removesuffix(".cfg") for name, network in networks.items() if network.warnings}
    assert warned == {"rnn", "rnn.train", "writing", "yolo9000", "yolov3-openimages"}


def test_the_forks_cfgs(shared_data, recorded, digest):
    folder = shared_data / "alexeyab-cfg"
    found = {
        path.relative_to(folder).as_posix(): digest(shapes(read_network(path, "alexeyab")))
        for path in folder.rglob("*.cfg")
    }
    assert found == recorded["alexeyab"]["shipped"]


@BOTH
def test_every_section(dialect, data, recorded, digest):
    network = read_network(data / f"{dialect}.cfg")
    assert network.dialect == dialect
    assert {layer.type for layer in network.layers} == set(FORKS[dialect].keys) - {"net"}
    assert digest(shapes(network)) == recorded[dialect]["layers"]
    assert network.batch == recorded[dialect]["batch"]


def test_every_rule_belongs_to_a_darknet():
    assert {"net", *RULES} == {section for fork in FORKS.values() for section in fork.keys}


@BOTH
def test_resizing(dialect, data, recorded, digest):
    network = read_network(data / "resizable.cfg", dialect)
    for size, expected in recorded[dialect]["resized"].items():
        network = resize_network(network, *map(int, size.split("x")))
        # darknet goes on reporting a head's old shape, so only its size was recorded.
        rows = [
            [layer.outputs] if layer.type in ("yolo", "region") else [*layer.shape, layer.outputs]
            for layer in network.layers
        ]
        assert digest(rows) == expected, size


@pytest.mark.parametrize(
    ("dialect", "layers", "cause"),
    [
        ("pjreddie", "[dropout]", r"line 6: pjreddie cannot resize \[dropout\]"),
        ("alexeyab", "[avg] [soft]", r"line 7: alexeyab cannot resize \[softmax\]"),
        ("pjreddie", "[avg] [route] layers=0", "line 7: .* after an"),
        ("pjreddie", "[max] stride=2 [shortcut] from=0", "line 8: .* unequal"),
        ("alexeyab", "[max] antialiasing=1", "line 6: .* antialiasing"),
        ("pjreddie", "filters=6 [yolo] classes=1 [max]", "line 9: .* detection head"),
    ],
)
def test_what_darknet_cannot_resize(dialect, layers, cause):
    text = f"[net] width=8 height=8 channels=3 [conv] {layers}".replace(" ", "\n")
    with pytest.raises(InputError, match=cause):
        resize_network(parse_network(text, dialect), 16, 16)
    assert parse_network(text, dialect, size=(32, 16)).layers[0].shape[1:] == (16, 32)


def test_pjreddie_resizes_a_classifier_up_to_its_avgpool():
    text = "[net] width=8 height=8 channels=3 [conv] [avg] [conn] output=2 [soft]".replace(" ", "\n")
    resized = resize_network(parse_network(text), 6, 4)
    assert shapes(resized) == [[1, 4, 6, 24], [1, 1, 1, 1], [2, 1, 1, 2], [0, 0, 0, 2]]
