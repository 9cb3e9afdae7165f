import numpy as np
import pytest

from tracer.bvh.build import LEAF
from tracer.bvh.curve import along_curve


def leaves_under(tree, node, first, end, depth):
    assert (tree.runs[node, 0], tree.runs[node, 2]) == (first, end)
    assert depth <= tree.depth
    found = []
    for side, child in enumerate(tree.children[node]):
        start, stop = tree.runs[node, side : side + 2]
        found += [range(start, stop)] if child == LEAF else leaves_under(tree, child, start, stop, depth + 1)
    return found


@pytest.mark.parametrize(("count", "spread"), [(2, 1), (3, 0), (100, 0), (1000, 1)])
def test_every_point_is_one_leaf_and_those_apart_have_a_branch_of_their_own(count, spread):
    points = np.random.default_rng(count).normal(size=(count, 3)) * spread
    tree = along_curve(points, np.arange(count) == 1)
    assert leaves_under(tree, 0, 0, count, 1) == [range(k, k + 1) for k in range(count)]
    assert sorted(tree.order) == list(range(count))
    assert list(tree.order[tree.runs[0, 1] :]) == [1]


def test_two_clusters_are_the_two_halves():
    points = np.random.default_rng(0).random((40, 3)) + 10 * (np.arange(40) % 2)[:, None]
    tree = along_curve(points, np.zeros(40, bool))
    assert sorted(tree.order[: tree.runs[0, 1]]) == list(range(0, 40, 2))
