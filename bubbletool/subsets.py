"""Choosing a few of many."""


def even_subset(count: int, most: int) -> list[int]:
    """Up to `most` of the indices below `count`, evenly spread from the first to the last."""
    if count <= most:
        return list(range(count))
    step = (count - 1) / max(most - 1, 1)
    return [round(index * step) for index in range(most)]
