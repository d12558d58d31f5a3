import pytest

from conformance.judge.threads import side_by_side


def test_results_come_in_order_and_items_are_taken_only_a_few_ahead():
    items = iter(range(100))
    results = side_by_side(lambda item: -item, items, most=2)
    assert [next(results) for _ in range(10)] == [-item for item in range(10)]
    assert next(items) <= 13


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda item: 1 / item, [2, 1, 0, 3], most=2))
