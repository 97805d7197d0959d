"""Makes the toy data in the plane: two moons, a ring around them, and a grid for heat maps."""

import numpy as np

from calibrant.io.storage.samples import Samples

SIZES = {"train": 1500, "test": 1000}
NOISE = 0.1
CENTRE = (0.5, 0.25)
RING_RADII = (3.0, 4.0)
GRID_SIDE = 96


def read_moons(split: str) -> Samples:
    from sklearn.datasets import make_moons

    points, labels = make_moons(SIZES[split], noise=NOISE, random_state=list(SIZES).index(split))
    return Samples(points.astype(np.float32), labels.astype(np.int64), ("upper", "lower"), "point")


def read_ring(split: str) -> Samples:
    """Uniform in angle and in radius, around the centre of the moons."""
    random = np.random.RandomState(0)
    angles = random.uniform(0, 2 * np.pi, SIZES[split])
    radii = random.uniform(*RING_RADII, SIZES[split])
    points = CENTRE + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return Samples(points.astype(np.float32), modality="point")


def grid_around(sets: list[Samples]) -> Samples:
    """A square that holds every point with a margin, row by row from the lower left."""
    if not sets[0].is_plane:
        # There is nothing to draw, but the plan was made without the data.
        return Samples(sets[0].inputs[:1], modality="point", columns=sets[0].columns)
    points = np.concatenate([each.inputs for each in sets])
    low, high = points.min(axis=0), points.max(axis=0)
    steps = np.linspace(-0.55, 0.55, GRID_SIDE) * (high - low).max()
    square = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    return Samples((square + (low + high) / 2).astype(np.float32), modality="point")
