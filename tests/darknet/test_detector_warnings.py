import pytest

from conformance.frameworks.darknet import parse_network

HALVING = "[maxpool] size=2 stride=2 "
HEAD = "[convolutional] filters=6 size=1 activation={} [yolo] classes=1 {}"


def warnings(layers, width=64, height=64):
    text = f"[net] width={width} height={height} channels=4 {layers}".replace(" ", "\n")
    return [(one.line, one.message) for one in parse_network(text, "alexeyab").warnings]


@pytest.mark.parametrize(
    ("body", "width", "stride"),
    [
        (HALVING * 5, 80, 32),
        (HALVING * 3 + "[upsample] stride=2 ", 66, 4),
        (HALVING + "[convolutional] size=3 pad=1 stride_x=4 ", 68, 8),
        (HALVING * 5, 96, None),
        (HALVING * 5 + "[route] layers=1 ", 68, None),
    ],
)
def test_a_detectors_size_must_be_a_multiple_of_its_stride(body, width, stride):
    found = warnings(body + HEAD.format("linear", ""), width)
    assert [(line, text.split(",")[0]) for line, text in found] == [
        (2, f"width={width} is no multiple of {stride}")
    ] * bool(stride)


def test_a_classifier_may_have_any_size():
    assert warnings(HALVING * 5 + "[avgpool] [softmax]", 80) == []


@pytest.mark.parametrize(
    ("activation", "new_coords", "advice"),
    [
        ("linear", 0, None),
        ("logistic", 1, None),
        ("linear", 1, "use logistic"),
        ("logistic", 0, "use linear, or set new_coords=1"),
        ("leaky", 0, "use linear"),
    ],
)
def test_the_activation_before_a_head_must_suit_new_coords(activation, new_coords, advice):
    found = warnings(HEAD.format(activation, f"new_coords={new_coords}"))
    assert [(line, text.rpartition("; ")[2]) for line, text in found] == [(5, advice)] * bool(advice)


@pytest.mark.parametrize(("name", "own"), [("silu", "swish"), ("SiLU", "swish"), ("leaky_relu", "leaky")])
def test_another_frameworks_activation_is_translated(name, own):
    ((_, text),) = warnings(f"[convolutional] activation={name}")
    assert text.endswith(f"darknet calls it {own}")
