import pytest

from bubbletool.threads import bounded_map


@pytest.mark.parametrize("threads", [1, 3])
def test_results_come_in_order_and_few_items_are_taken_ahead(threads):
    taken = []
    results = bounded_map(lambda item: 1 / (20 - item), (taken.append(n) or n for n in range(99)), threads)
    for number in range(20):
        assert next(results) == 1 / (20 - number) and len(taken) <= number + 2 * threads
    with pytest.raises(ZeroDivisionError):
        next(results)
