"""The activations' bounds admit the usual float32 formulas, and no typical mistake."""

import numpy as np
import pytest

from conformance import assert_conforms
from conformance.bounds import FLOAT32, Bounded
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import ACTIVATIONS, activate
from conformance.judge.measure import wrong_elements
from conformance.spec import Call

X = (np.linspace(-1, 1, 40_001) ** 3 * 60).astype(np.float32).reshape(1, 1, 1, -1)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def wrong(name, formula, x=X):
    y = formula(x)
    assert y.dtype == np.float32
    return wrong_elements(y, Call("activation", (x,), {"activation": name}).expect()["output"])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def rational_mish(x):
    numerator = np.exp(x) * np.exp(x) + 2 * np.exp(x)
    return x * (numerator / (numerator + 2))


def gelu(x, linear=0.797885, cubic=0.035677):
    return 0.5 * x * (1 + np.tanh(linear * x + cubic * x**3))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("logistic", sigmoid),
        ("logistic", lambda x: np.exp(x) / (1 + np.exp(x))),
        ("logistic", lambda x: 0.5 + 0.5 * np.tanh(x / 2)),
        ("logistic", lambda x: 1 / (1 + np.exp2(x * -1.4426950408889634))),
        ("tanh", np.tanh),
        ("tanh", lambda x: 2 * sigmoid(2 * x) - 1),
        ("tanh", lambda x: 1 - 2 / (np.exp(2 * x) + 1)),
        ("loggy", lambda x: 2 * sigmoid(x) - 1),
        ("leaky", lambda x: np.maximum(x, 0.1 * x)),
        ("leaky", lambda x: np.where(x > 0, x, x / 10)),
        ("elu", lambda x: np.where(x > 0, x, np.expm1(x))),
        ("elu", lambda x: np.where(x > 0, x, np.exp(x) - 1)),
        ("selu", lambda x: np.where(x > 0, 1.0507 * x, 1.0507 * 1.6732 * np.exp(x) - 1.0507 * 1.6732)),
        ("plse", lambda x: np.clip((x + 4) / 8, 0, 1) + 0.01 * (x - np.clip(x, -4, 4))),
        (
            "plse",
            lambda x: np.clip(x / 8 + 0.5, np.minimum(0.01 * x + 0.04, 0), np.maximum(0.01 * x + 0.96, 1)),
        ),
        ("lhtan", lambda x: np.clip(x, 0.001 * x, 0.001 * x + 0.999)),
        ("ramp", lambda x: np.maximum(1.1 * x, 0.1 * x)),
        ("ramp", lambda x: np.maximum(x, 0) + 0.1 * x),
        ("hard_mish", lambda x: np.where(x > 0, x, np.where(x > -2, x * x / 2 + x, 0))),
        ("swish", lambda x: x / (1 + np.exp(-x))),
        ("swish", lambda x: x / 2 * (1 + np.tanh(x / 2))),
        ("mish", lambda x: x * np.tanh(np.log1p(np.exp(x)))),
        ("mish", lambda x: x * (2 * sigmoid(2 * np.log(1 + np.exp(x))) - 1)),
        ("mish", lambda x: np.where(x > 20, x, rational_mish(x))),
        ("hard_mish", lambda x: x / 2 * np.clip(x + 2, 0, 2)),
        ("gelu", gelu),
        ("gelu", lambda x: gelu(x, 0.7978845608, 0.7978845608 * 0.044715)),
    ],
)
def test_a_correct_formula_passes(name, formula):
    assert not wrong(name, formula).any()


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("leaky", lambda x: np.maximum(x, 0.01 * x)),
        ("leaky", lambda x: np.maximum(x, 0.1000001 * x)),
        ("selu", lambda x: 1.05070098 * np.where(x > 0, x, 1.67326324 * np.expm1(x))),
        ("logistic", lambda x: sigmoid(np.clip(x, -12, 12))),
        ("mish", rational_mish),
        ("mish", lambda x: x * np.tanh(np.where(x > 5, x, np.log1p(np.exp(x))) * 0.99999)),
        ("gelu", lambda x: x * sigmoid(1.702 * x)),
    ],
)
def test_a_mistake_fails(name, formula):
    assert wrong(name, formula).any()


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("radius", [1e-5, 0.03, 1.5])
def test_the_inputs_error_is_carried_through(name, radius):
    rng = np.random.default_rng(0)
    x = Bounded.of(rng.normal(0, 3, (1, 3, 2000)), FLOAT32.for_doubles())
    y = activate(x.widened(radius), name)
    assert np.isfinite(y.radius).all() or name.startswith("normalize")
    for shift in (-1, 1, rng.uniform(-1, 1, x.shape)):
        moved = activate(x.like(x.value + shift * radius), name)
        assert (np.abs(moved.value - y.value) <= y.radius + 1e-14).all()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_unspecified_input_stays_unspecified(name):
    x = Bounded.of(np.float32([[-50], [0.5], [50], [np.inf]]), FLOAT32).widened(np.inf)
    with np.errstate(all="ignore"):
        assert np.isinf(activate(x, name).radius).all()


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("stair", [-1.5, -0.25, 0.5, 1.25, 2.5, 3.5], [-1, -0.25, 0, 0.25, 1, 1.5]),
        ("plse", [-6, -4, 2, 6], [-0.02, 0, 0.75, 1.02]),
        ("lhtan", [-1, 0.5, 3], [-0.001, 0.5, 1.002]),
        ("ramp", [-1, 2], [-0.1, 2.2]),
        ("hard_mish", [-3, -1, 2], [0, -0.5, 2]),
        ("mish", [45], [45]),
    ],
)
def test_values(name, x, y):
    assert activate(Bounded.of(np.float32([x]), FLOAT32), name).value[0] == pytest.approx(y)


def test_the_forks_own_functions_have_no_backward_pass():
    with pytest.raises(InputError, match="for inference"):
        Call("activation_backward", (X, X), {"activation": "mish"}).expect()


def test_the_slope_of_tanh_may_be_factored():
    x = np.linspace(-0.01, 0.01, 100_000, dtype=np.float32).reshape(1, 1, 1, -1)
    y, delta = np.tanh(x), np.full_like(x, -0.30635694)
    assert_conforms("activation_backward", delta * ((1 - y) * (1 + y)), x, delta, activation="tanh")
