import json
import random
import subprocess
import sys

import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network
from conformance.frameworks.darknet.cfg.listing import network_json, network_table
from conformance.frameworks.darknet.cfg.numbers import atof, atoi

NET = "[net]\nwidth=8\nheight=6\nchannels=4\n"  # so the first layer is at line 5


def parse(layers, dialect=None):
    """Spaces in `layers` stand for line breaks."""
    return parse_network(NET + layers.replace(" ", "\n"), dialect)


@pytest.mark.parametrize(
    ("text", "integer", "real"),
    [
        ("3.9", 3, 3.9),
        ("1e2", 1, 100),
        ("-4abc", -4, -4),
        ("010", 10, 10),
        ("0x10", 0, 16),
        ("1,5", 1, 1),
        (".5f", 0, 0.5),
        ("abc", 0, 0),
        ("1_0", 1, 1),
        ("٣", 0, 0),
        ("4294967297", 1, 4294967297),
        ("9" * 5000, -1, float("inf")),
        ("0x1p99999", 0, float("inf")),
    ],
    ids=lambda value: str(value)[:12],
)
def test_numbers_are_read_as_in_c(text, integer, real):
    assert (atoi(text), atof(text)[0]) == (integer, real)


def test_blanks_comments_and_aliases():
    network = parse_network(f"; one\n{NET}\n\t[ con v ] \n  # two\nfilters = 1 2 # twelve\n")
    (layer,) = network.layers
    assert (layer.type, layer.line, layer.shape, network.warnings) == ("convolutional", 7, (12, 6, 8), ())


def test_options_are_the_effective_ones():
    text = "[conv] size=3 pad=1 stride=2 stride_y=1 activation=mish"
    common = {"stride": 2, "padding": 1, "groups": 1, "xnor": False}
    fork_only = {"stride_x": 2, "stride_y": 1, "dilation": 1, "antialiasing": 0}
    assert parse(text, "pjreddie").layers[0].options == common | {"activation": "relu"}
    assert parse(text, "alexeyab").layers[0].options == common | fork_only | {"activation": "mish"}
    assert parse("[max] stride=3").layers[0].options == {"size": 3, "stride": 3, "padding": 2}


def test_sources_and_the_shapes_they_give():
    layers = parse("[conv] [max] stride=2 antialiasing=1 [soft] [route] layers=0,-3 [shortcut] from=0").layers
    assert [layer.sources for layer in layers] == [(-1,), (0,), (1,), (0, 0), (3, 0)]
    assert (layers[1].shape, layers[1].result_shape, layers[2].result_shape) == ((1, 6, 8), (1, 3, 4), (12,))
    assert layers[4].input_shapes == ((2, 6, 8), (1, 6, 8))


def test_the_options_of_every_layer():
    layer = parse("[max] truth=1 onlyforward=1 stopbackward=2 learning_rate=.5 smooth=.25").layers[0]
    assert layer.truth


def test_a_tree_is_found_in_the_folder_above_the_cfg(tmp_path):
    (tmp_path / "cfg").mkdir()
    (tmp_path / "five.tree").write_bytes(b"a -1\r\nb -1\r\nc 0\r\nd 0\r\ne 1\r\n")
    (tmp_path / "cfg/a.cfg").write_text("[net]\ninputs=5\n[softmax]\ntree=five.tree\n")
    assert read_network(tmp_path / "cfg/a.cfg").layers[0].options["tree"] == (2, 2, 1)


@pytest.mark.parametrize(
    ("layers", "dialect", "reason"),
    [
        ("[conv] activation=leaky", "pjreddie", "nothing"),
        ("[conv] activation=mish", "alexeyab", "activation=mish, line 6"),
        ("[conv] [route] layers=0 groups=1", "alexeyab", "groups in [route]"),
        ("[reorg3d]", "alexeyab", "[reorg3d], line 5"),
        ("mosaic=1 [conv]", "alexeyab", "mosaic"),
        ("[conv] [shortcut] from=0,0", "alexeyab", "several"),
        ("[conv] [shortcut] from=0#a,b", "pjreddie", "nothing"),
        ("[rnn] output=2 hidden=2", "pjreddie", "nothing"),
        ("[rnn] output=2 hidden=3", "alexeyab", "hidden"),
        ("mosaic=1 [l2norm]", "pjreddie", "[l2norm]"),
    ],
)
def test_the_default_dialect(layers, dialect, reason):
    network = parse(layers)
    assert network.dialect == dialect
    assert reason in network.dialect_reason


@pytest.mark.parametrize(
    ("dialect", "layers", "line", "message"),
    [
        ("pjreddie", "[conv] fliters=2", 6, "did you mean filters?"),
        ("pjreddie", "[conv] dilation=2", 6, "only alexeyab reads it"),
        ("pjreddie", "[conv] filters=2 filters=3", 7, "uses the first, line 6"),
        ("pjreddie", "[conv] filters=", 6, "no value"),
        ("pjreddie", "[conv] filters", 6, "uses its default"),
        ("pjreddie", "[conv] filters=3.9", 6, "reads '3.9' as 3"),
        ("pjreddie", "[upsample] scale=1,5", 6, "reads '1,5' as 1"),
        ("pjreddie", "[conv] activation=leaky\t#note", 6, "becomes relu: a comment"),
        ("pjreddie", "[conv] activation=Leaky", 6, "did you mean leaky?"),
        ("pjreddie", "[conv] activation=mish", 6, "only alexeyab knows it"),
        ("pjreddie", "[conv] stride=2", 6, "does not subsample"),
        ("alexeyab", "[conv] stride_y=2", 6, "does not subsample"),
        ("alexeyab", "[conv] padding=1", 6, "out of bounds"),
        ("pjreddie", "[conv] size=3 pad=2", 7, "is a switch"),
        ("pjreddie", "[conv] size=3 pad=1 padding=0", 8, "padding is ignored"),
        ("pjreddie", "[conv] size=7 stride=2", 5, "rounds toward zero"),
        ("pjreddie", "[conv] filters=3 groups=2", 7, "does not divide"),
        ("pjreddie", "[conv] dontload=1", 6, "random initial values"),
        ("pjreddie", "[conv] [route] layers=0,", 7, "empty place"),
        ("pjreddie", "[conv] [max] stride=2 [route] layers=0,1", 9, "no shape"),
        ("pjreddie", "[conv] [crop] crop_height=6 crop_width=2 [shortcut] from=0", 10, "aborts"),
        ("pjreddie", "[crop] crop_height=7", 5, "out of bounds"),
        ("pjreddie", "[reorg] stride=3", 6, "does not divide"),
        ("pjreddie", "[upsample] stride=-4", 6, "shears"),
        ("pjreddie", "[batchnorm]", 5, "crashes"),
        ("pjreddie", "[local]", 5, "scratch memory"),
        ("pjreddie", "[dropout]", 5, "first layer"),
        ("pjreddie", "[cost] type=l1", 6, "did you mean L1?"),
        ("pjreddie", "[soft] tree=absent.tree", 6, "cannot read the tree"),
        ("pjreddie", "subdivisions=2 [conv]", 5, "batch of 0"),
        ("pjreddie", "[conv] filters=6 activation=linear [yolo] classes=1 anchors=1,2,3", 10, "3 values"),
        ("pjreddie", "[conv] filters=6 activation=linear [yolo] classes=1 mask=1", 10, "outside num=1"),
        ("alexeyab", "[conv] activation=relu6", 6, "only zeros"),
        ("alexeyab", "[activation] activation=mish", 6, "only zeros"),
        ("alexeyab", "[conv] size=3 dilation=2", 7, "no dilation"),
        ("alexeyab", "[conn]", 5, "divides by zero"),
        ("alexeyab", "[max] antialiasing=1", 5, "scratch memory"),
        ("alexeyab", "[conv] [conv] filters=4 [shortcut] from=0", 9, "out of bounds"),
        ("alexeyab", "[conv] stride=2 antialiasing=1 [route] layers=0", 9, "before the blur"),
    ],
)
def test_warnings(dialect, layers, line, message):
    (warning,) = parse(layers, dialect).warnings
    assert warning.line == line
    assert message in warning.message


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ("", "line 1: .* no layer"),
        ("[convolution]", "line 5: unknown section .* did you mean convolutional"),
        ("[conv]#first", "line 5: unknown section .* after the bracket"),
        ("[conv] [net]", "line 6: a second"),
        ("[conv] [route]", "line 6: .* needs layers="),
        ("[conv] [route] layers=-2", "line 7: .* names layer -1"),
        ("[conv] [shortcut] from=1", "line 7: .* names layer 1"),
        ("[conv] stride=0", "line 6: .* stride must be at least 1"),
        ("[conv] filters=many", "line 6: .* not 0 .*'many'"),
        ("[conv] size=9", "line 5: .* does not fit"),
        ("[upsample] stride=0", "line 5: .* impossible shape"),
        ("[conv] [route] layers=", "line 6: .* needs layers= .line 7: .* no value"),
        ("inputs=5 [conv]", "line 6: .* 5 values for the shape 4x6x8"),
        ("[soft] [conv]", "line 6: .* needs an image"),
        ("[soft] groups=5", "line 6: .* cannot split"),
        ("[yolo]", "line 5: .* 25 channels, but its input has 4"),
        ("[conv] [max] stride=2 stride_x=2 [shortcut] from=0", "line 10: .* equal heights"),
        ("[conv] [conv] share_index=0", "line 7: .* cannot share"),
        ("[upsample] stride=99999", "line 5: .* the limit"),
        ("[max] " * 10_001, "line 10005: .* 10,000 layers"),
        (" " * 300_000, "200,000 lines"),
        ("[max] [route] layers=" + "0," * 2_000, "line 7: .* 1,000 values"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_line(layers, cause):
    with pytest.raises(InputError, match=cause):
        parse(layers)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", r"start with a \[net\]"),
        (b"batch=1\n[net]", "line 1: .* before the first section"),
        (b"[net]\nwidht=2\nheight=2\nchannels=1\n[max]", "line 2: .*'widht'.*did you mean width"),
        (NET.encode("utf-16"), "UTF-16"),
        (b"#" * (5 << 20), "limit of 4 MiB"),
    ],
    ids=["empty", "key first", "misspelt size", "utf-16", "huge"],
)
def test_files_that_are_no_cfg(content, cause, tmp_path):
    (tmp_path / "a.cfg").write_bytes(content)
    with pytest.raises(InputError, match=f"a.cfg: .*{cause}"):
        read_network(tmp_path / "a.cfg")


@pytest.mark.parametrize(
    ("dialect", "prefix", "ending", "causes"),
    [
        ("pjreddie", b"", b"\r\n", ["CRLF"]),
        ("alexeyab", b"", b"\r\n", []),
        ("alexeyab", b"", b"\r", ["CR,"]),
        ("alexeyab", b"\xef\xbb\xbf", b"\n", ["BOM"]),
        ("pjreddie", b"#caf\xe9", b" \t\n", []),
    ],
)
def test_files_as_editors_save_them(dialect, prefix, ending, causes, data, tmp_path):
    clean = data / "resizable.cfg"
    (tmp_path / "a.cfg").write_bytes(prefix + clean.read_bytes().replace(b"\n", ending))
    network, expected = read_network(tmp_path / "a.cfg", dialect), read_network(clean, dialect)
    assert network.layers == expected.layers
    added = [warning.message for warning in network.warnings if warning not in expected.warnings]
    assert all(cause in message for cause, message in zip(causes, added, strict=True))


def test_warnings_stop_at_their_limit():
    network = parse("[max] " + " ".join(f"key{number}=1" for number in range(20_000)))
    assert len(network.warnings) == 1_001
    assert "left out" in network.warnings[-1].message


def test_damaged_cfgs_give_a_network_or_a_clear_error(data, tmp_path):
    chance = random.Random(0)
    originals = [path.read_bytes().split(b"\n") for path in sorted(data.glob("*.cfg"))]
    values = [
        b"0",
        b"1",
        b"2",
        b"3",
        b"-1",
        b"-9",
        b"nan",
        b"1e99",
        b"2147483647",
        b"0,0",
        b",",
        b"\xff",
        b"",
    ]
    outcomes = []
    for _ in range(400):
        lines = list(chance.choice(originals))
        for _ in range(chance.randint(1, 3)):
            place, other = chance.randrange(len(lines)), chance.choice(chance.choice(originals))
            edited = lines[place].partition(b"=")[0] + b"=" + chance.choice(values)
            lines[place] = chance.choice([edited, edited, other, b"", chance.randbytes(4)])
        (tmp_path / "a.cfg").write_bytes(b"\n".join(lines))
        try:
            network = read_network(tmp_path / "a.cfg")
        except InputError as error:
            assert ": line " in str(error)
            outcomes.append("refused")
        else:
            assert json.loads(network_json(network))["layers"] and network_table(network)
            outcomes.append("parsed")
    assert min(outcomes.count("refused"), outcomes.count("parsed")) > 50


def test_the_command(cli, tmp_path):
    (tmp_path / "a.cfg").write_text(NET + "[conv]\nfilters=2\nsise=3\n[soft]\n")
    result = cli("cfg", "a.cfg", "--json", "--dialect", "pjreddie-gpu")
    listing = json.loads(result.stdout)
    assert (result.returncode, listing["dialect"]) == (0, "pjreddie-gpu")
    rows = [[layer[key] for key in ("index", "type", "shape", "outputs")] for layer in listing["layers"]]
    assert rows == [[0, "convolutional", [2, 6, 8], 96], [1, "softmax", [0, 0, 0], 96]]
    assert listing["warnings"] == [
        {"line": 7, "message": "unused key 'sise' in [convolutional]; did you mean size?"}
    ]

    table = cli("cfg", "a.cfg").stdout
    assert all(part in table for part in ("dialect: pjreddie (", "2x6x8", "warning: line 7:"))
    refused = cli("cfg", "a.cfg", "--dialect", "yolo")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


def test_the_command_imports_nothing_heavy(data):
    command = [sys.executable, "-X", "importtime", "-m", "conformance", "cfg", data / "resizable.cfg"]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "conformance.frameworks.darknet.cfg.parser" in imported
    assert not imported & {"numpy", "pandas", "conformance.spec"}


@pytest.mark.parametrize(
    ("dialect", "channels", "section", "refused"),
    [
        ("alexeyab", 8, "[reorg3d]\nstride=2\nreverse=1", True),
        ("alexeyab", 16, "[reorg3d]\nstride=2\nreverse=1", False),
        ("alexeyab", 3, "[reorg3d]\nstride=2", False),
        ("pjreddie", 4, "[reorg]\nflatten=1\nextra=2", True),
        ("pjreddie", 4, "[reorg]\nextra=2", False),
    ],
)
def test_a_reorg_that_darknet_cannot_run_is_refused(dialect, channels, section, refused):
    network = parse_network(f"[net]\nchannels={channels}\nheight=4\nwidth=6\n{section}\n", dialect)
    assert (network.layers[0].refusal is not None) == refused
