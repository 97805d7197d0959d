from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from calibrant.analysis.results import Identity
from calibrant.report.figures.looks import COLOURS, Look, looks_of
from calibrant.study.settings.defaults import defaults

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def looks(*names, listed=None):
    rows = [
        Identity(plain_name=name, method=name.split(",")[0], run=name, title=name, baseline="")
        for name in names
    ]
    return looks_of(rows, defaults().looks if listed is None else listed)


def lab(colour, vision):
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = TO_XYZ @ np.clip(vision @ linear, 0, 1) / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_the_colours_stay_apart_for_colour_blind_readers(vision):
    """A difference of 2.3 in CIELAB is just noticeable."""
    seen = [lab(colour, VISIONS[vision]) for colour in COLOURS]
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 10


@pytest.mark.parametrize("draw", range(20))
def test_any_dozen_rows_differ_in_both_colour_and_marker(draw):
    names = [*defaults().looks, *(f"own{n}" for n in range(6)), "vanilla,epochs=3", "per,flip=true"]
    found = looks(*np.random.default_rng(draw).choice(names, 12, replace=False)).values()
    assert {look.colour for look in found} == set(COLOURS)
    assert len({look.marker for look in found}) == 12


def test_the_papers_methods_keep_their_looks_when_others_join():
    papers = ["vanilla", "l1", "l2", "sw1", "per", "ensemble", "vit", "tgp", "sngp", "duq", "due"]
    together = looks("own", "trees", "vanilla,epochs=3", *papers)
    assert all(together[name] == looks(name)[name] for name in papers)


def test_a_listed_look_is_honoured_and_not_given_away():
    found = looks("other", "mine", listed={"mine": ["#333333", "o"]})
    assert found["mine"] == Look("#333333", "o") != found["other"]


def test_fifty_methods_can_be_told_apart():
    assert len(set(looks(*(f"method{n}" for n in range(50))).values())) == 50
