"""Sort values into groups by a key."""

from collections.abc import Iterable


def grouped[Key, Value](pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """Gather the values that share a key: (a, 1), (b, 2), (a, 3) give {a: [1, 3], b: [2]}.

    The groups, and the values within each, keep the order in which they came.
    """
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
