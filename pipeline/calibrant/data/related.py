"""Finds samples that must share a split although no column says so.

Duplicates and photos of one scene, if split at random, would make the test set flatter the model.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import equal_inputs, joined
from calibrant.data.look_alikes import FEWEST_CLUSTERS, look_alike_clusters
from calibrant.io.storage.samples import Samples

# An input beyond both limits is a common value, such as an empty text, and not a copied record. It
# will be as common in use, so every split needs its share.
COMMON_SHARE, COMMON_COUNT = 0.01, 20


def related_samples(samples: Samples) -> NDArray[np.int64] | None:
    """A number for each sample, which equal inputs and look-alike photos share.

    None if no two samples are related.
    """
    labels, alone = samples.known_labels, np.arange(len(samples))
    groups = equal_inputs(samples)
    is_common = np.bincount(groups)[groups] > max(COMMON_SHARE * len(samples), COMMON_COUNT)
    groups = np.where(is_common, alone, groups)
    if samples.modality == "image":
        groups = joined(groups, look_alike_clusters(samples.inputs, labels))
    # A class of very few groups could not be in every split, so its samples are drawn singly.
    classes_of_groups = np.unique(np.column_stack([labels, groups]), axis=0)[:, 0]
    has_enough = np.bincount(classes_of_groups) >= FEWEST_CLUSTERS
    groups = np.where(has_enough[labels], groups, len(samples) + alone)
    return groups if len(np.unique(groups)) < len(samples) else None
