"""LightGBM's trees as one node of ONNX's operator TreeEnsemble, which compares in float64.

torch cannot trace that operator. So it traces a stand-in that carries the finished node, and
`export/onnx/converting.py` puts the node in its place.
"""

import base64
import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

STAND_IN = "calibrant::Node"
DOMAIN, OPSET = "ai.onnx.ml", 5
AT_MOST, MEMBER = 0, 6  # the operator's codes for a node's test
Tree = dict[str, Any]  # a split or a leaf, as `Booster.dump_model` gives it


def tree_scores(model: dict[str, Any], values: "Tensor") -> "Tensor":
    """(N, D) to (N, scores): the sum of the leaves that each sample reaches."""
    # Imported here, since trees are fitted and used without these libraries.
    import torch
    from onnx import helper

    scores, forest = model["num_tree_per_iteration"], _Forest()
    for at, tree in enumerate(model["tree_info"]):
        forest.add_tree(tree["tree_structure"], score=at % scores)
    node = helper.make_node(
        "TreeEnsemble", [], [], domain=DOMAIN, n_targets=scores, **forest.attributes()
    )
    carried: dict[str, Any] = {
        "node": base64.b64encode(node.SerializeToString()).decode(),
        "opset": OPSET,
    }
    return torch.onnx.ops.symbolic(
        STAND_IN, [values], carried, dtype=torch.float64, shape=[values.shape[0], scores], version=1
    )


class _Forest:
    """Collects the operator's attributes, which are lists over all splits or over all leaves."""

    def __init__(self) -> None:
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add_tree(self, tree: Tree, score: int) -> None:
        if "leaf_value" in tree:
            # The operator needs a split at every root, so a lone leaf stands on both sides of one.
            split = {"split_feature": 0, "decision_type": "<=", "threshold": 0, "missing_type": ""}
            tree = split | {"left_child": tree, "right_child": tree}
        self._lists["tree_roots"].append(len(self._lists["nodes_modes"]))
        waiting = [tree]
        while waiting:
            self._add_split(waiting.pop(0), waiting, score)

    def _add_split(self, split: Tree, waiting: list[Tree], score: int) -> None:
        """Add one split and its leaves. The splits below it join `waiting`, to be added in turn."""
        lists = self._lists
        if split["decision_type"] == "==":
            # NaN ends one node's list of categories.
            lists["membership_values"] += [*map(float, split["threshold"].split("||")), math.nan]
            mode, threshold, gap_goes_left = MEMBER, 0.0, False
        else:
            mode, threshold = AT_MOST, split["threshold"]
            # In a column that had no gaps in training, LightGBM takes a gap for 0.
            has_gaps = split["missing_type"] == "NaN"
            gap_goes_left = split["default_left"] if has_gaps else threshold >= 0
        lists["nodes_modes"].append(mode)
        lists["nodes_featureids"].append(split["split_feature"])
        lists["nodes_splits"].append(threshold)
        lists["nodes_missing_value_tracks_true"].append(int(gap_goes_left))
        for side, child in (("true", split["left_child"]), ("false", split["right_child"])):
            is_leaf = "leaf_value" in child
            lists[f"nodes_{side}leafs"].append(int(is_leaf))
            if is_leaf:
                lists[f"nodes_{side}nodeids"].append(len(lists["leaf_weights"]))
                lists["leaf_weights"].append(child["leaf_value"])
                lists["leaf_targetids"].append(score)
            else:
                lists[f"nodes_{side}nodeids"].append(len(lists["nodes_modes"]) + len(waiting))
                waiting.append(child)

    def attributes(self) -> dict[str, Any]:
        from onnx import numpy_helper

        found: dict[str, Any] = dict(self._lists)
        for name in found.keys() & {"nodes_splits", "leaf_weights", "membership_values"}:
            found[name] = numpy_helper.from_array(np.array(found[name], np.float64))
        found["nodes_modes"] = numpy_helper.from_array(np.array(found["nodes_modes"], np.uint8))
        return found
