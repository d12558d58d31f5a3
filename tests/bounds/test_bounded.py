"""The bound holds for float32 arithmetic in any grouping, and is zero only where that is proved."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from conformance.bounds import FLOAT32, Bounded
from conformance.bounds.blocks import by_channel_blocks
from conformance.bounds.functions import exp, sqrt
from conformance.bounds.pieces import difference, jump
from conformance.bounds.products import matmul
from conformance.bounds.profile import parse_profile

floats = st.floats(-(2.0**40), 2.0**40, width=32).map(np.float32)
quarters = st.integers(-(2**25), 2**25).map(lambda n: np.float32(n / 4))
numbers = floats | quarters


def lift(*values, profile=FLOAT32):
    return Bounded.of(np.array(values, np.float32), profile)


def holds(bounded, result):
    return (np.abs(np.float64(result) - bounded.value) <= bounded.radius).all()


@given(st.lists(numbers, min_size=1, max_size=40), numbers, st.randoms())
def test_a_sum_and_a_later_addend_hold_in_any_order(terms, last, random):
    bounded = lift(*terms).sum() + lift(last)
    shuffled = random.sample([*terms, last], len(terms) + 1)
    assert holds(bounded, np.cumsum(shuffled, dtype=np.float32)[-1])


@given(numbers, numbers, numbers)
@example(np.float32(59358.25), np.float32(-110089.25), np.float32(7419.75))
def test_a_factor_may_be_distributed(a, b, factor):
    bounded = (lift(a) - lift(b)) * lift(factor)
    assert holds(bounded, (a - b) * factor)
    assert holds(bounded, a * factor - b * factor)


@given(floats, st.floats(2.0**-20, 2.0**20, width=32).map(np.float32))
def test_a_quotient_may_use_a_reciprocal(a, b):
    bounded = lift(a) / sqrt(lift(b))
    assert holds(bounded, a / np.sqrt(b))
    assert holds(bounded, a * (1 / np.sqrt(b)))


@given(st.floats(-100, 80, width=32).map(np.float32))
def test_exp_may_go_through_exp2(x):
    assert holds(exp(lift(x)), np.exp2(x * np.float32(np.log2(np.e))))


def test_a_sum_is_exact_only_while_every_order_is():
    assert lift(2**23, 2**23 - 1, -1).sum().radius == 0
    assert lift(2**24, 1, -(2**24)).sum().radius > 0
    assert (lift(3) * 0.25).radius == 0
    assert (lift(10) * 0.3).radius > 0


def test_an_exact_sum_is_not_exact_once_a_factor_or_an_addend_may_come_first():
    ones, tenth = np.ones(3000, np.float32), np.float32(0.1)
    assert holds(lift(*ones).sum() * lift(tenth), np.cumsum(ones * tenth)[-1])
    assert holds(lift(*ones).sum() + lift(tenth), np.cumsum(np.append(tenth, ones))[-1])


def test_overflow_in_some_order_is_unspecified_but_given_infinities_are_exact():
    assert lift(3e38, 3e38, -3e38).sum().radius == np.inf
    assert lift(np.inf, 1).sum().radius == 0


def test_a_subnormal_may_vanish_only_under_flush_to_zero():
    assert not holds(lift(1e-40), 0)
    assert holds(lift(1e-40, profile=parse_profile("ftz")), 0)


def test_a_jump_has_two_sides_only_where_rounding_can_cross_it():
    assert len(jump(difference(lift(0.1), lift(0.1)), 0, 1.0, -1.0).options) == 1
    sides = jump(lift(10) * 0.1 - 1, 0, 1.0, -1.0).options
    assert sorted(side.value.item() for side in sides) == [-1, 1]


def test_a_large_product_s_float32_magnitude_is_an_upper_bound_and_a_close_one():
    a, b = np.random.default_rng(0).standard_normal((2, 300, 300)).astype(np.float32)
    exact = np.abs(a).astype(np.float64) @ np.abs(b)
    ratio = matmul(Bounded.of(a, FLOAT32), Bounded.of(b, FLOAT32)).magnitude / exact
    assert 1 <= ratio.min() <= ratio.max() < 1.0001


def test_blocks_of_channels_give_what_the_whole_gives():
    x = Bounded.of(np.random.default_rng(0).standard_normal((2, 7, 90, 90)).astype(np.float32), FLOAT32)
    whole, blocked = x * 0.3 + 1, by_channel_blocks(lambda channels: x[:, channels] * 0.3 + 1, x.shape)
    assert np.array_equal(whole.value, blocked.value)
    assert np.array_equal(whole.radius, blocked.radius)
