"""A decision tree on the raw columns, with its leaves as rules."""

from collections.abc import Collection, Iterator

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from whyserve.core.logic import Literal, number
from whyserve.core.thresholds import roundest
from whyserve.surrogate.tables import Rows, condition, constant

_CATEGORIES = 64


def leaves(
    rows: Rows, labels: np.ndarray, seen: np.ndarray, most: int, banned: Collection[str]
) -> Iterator[tuple[int, tuple[Literal, ...]]]:
    """Each leaf's label and conditions. The tree sees ranks, which float32 can hold; a missing value is lowest."""
    features, sides = [], []
    for at, column in rows.usable(banned):
        cells = rows.cells[at, seen]
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if column.kind in ("number", "integer"):
            features.append(np.where(np.isnan(cells), -1, np.searchsorted(values, cells)).astype(np.float32))
            sides.append((column, values, bool(np.isnan(cells).any())))
        for value in values[np.argsort(-counts)[:_CATEGORIES]] if column.kind not in ("number", "integer") else ():
            if value >= 0:
                features.append((cells == value).astype(np.float32))
                sides.append((column, value, False))
    if not features:
        return
    fitted = DecisionTreeClassifier(max_leaf_nodes=max(most, 2), random_state=0).fit(np.array(features).T, labels[seen])
    tree, waiting = fitted.tree_, [(0, dict[object, Literal]())]
    while waiting:
        node, path = waiting.pop()
        if tree.children_left[node] < 0:
            yield int(fitted.classes_[tree.value[node].argmax()]), tuple(path.values())
            continue
        (column, values, gaps), rank = sides[tree.feature[node]], int(np.floor(tree.threshold[node]))
        if not values.ndim:
            right = condition("equals", column, constant(column, values))
        elif rank < 0:
            right = condition("missing", column, negated=True)
        else:
            right = condition("over", column, number(roundest(*values[rank : rank + 2].tolist())))
        left = (
            right._replace(name="at_most")
            if right.name == "over" and not gaps
            else right._replace(negated=not right.negated)
        )
        for child, literal, side in ((tree.children_right[node], right, 1), (tree.children_left[node], left, 0)):
            waiting.append((child, path | {(tree.feature[node], side): literal}))  # a later bound is the tighter
