"""When a study that stops early looks at its results, and the share of alpha that each look has.

The shares add up to one, so by Bonferroni's inequality a test at any one look keeps its level, however that
look was chosen.
"""

FEWEST_QUERIES = 16
LAST_SHARE = 0.7
"""A study that runs to its end loses little against one of a fixed size."""


def alpha_shares(n_queries: int) -> dict[int, float]:
    """Each look's number of queries, in order, with its share. Each has twice as many as the one before."""
    early: list[int] = []
    while (size := n_queries >> (len(early) + 1)) >= FEWEST_QUERIES:
        early.append(size)
    shares = {size: (1 - LAST_SHARE) / len(early) for size in reversed(early)}
    return shares | {n_queries: LAST_SHARE if early else 1.0}


def later_look_share(number: int) -> float:
    """For a study that is extended by hand. The shares from the second look on add up to one."""
    return 1 / (number * (number - 1)) if number > 1 else 1.0
