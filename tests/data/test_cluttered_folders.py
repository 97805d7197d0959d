"""Whatever plausible files lie among a set's images, it is read as the clean set or asked about."""

import random

import pytest

from calibrant.errors import CalibrantError
from tests.support.image_sets import ImageSet, answers, first

SPLITS = ("train", "validation", "test")
# Each layout's splits, its images' folders, and its listing if it has one.
LAYOUTS = {
    "classes": ((None,), "{c}", None),
    "wrapped": ((None,), "pets/photos/{c}", None),
    "splits": (SPLITS, "{s}/{c}", None),
    "splits inside": (("train", "test"), "{c}/{s}", None),
    "a listing": ((None,), "images", ("labels.csv", "path,label", "images/{i}.png,{c}")),
    "a listing for each split": (SPLITS, "images", ("{s}.txt", "", "images/{i}.png {c}")),
}
LITTER = ("@eaDir", "__MACOSX", ".ipynb_checkpoints", "$RECYCLE.BIN", "#recycle", ".thumbnails")
NOTES = ("README.md", "LICENSE.txt", "Thumbs.db", "desktop.ini", "classes.txt", "train.py", "a.zip")
MADE = {
    "mask": ("masks", "mask", "ground_truth", "annotations", "labels", "roi"),
    "thumb": ("thumbnails", "small", "64x64", "resized", "lowres"),
    "grey": ("grayscale", "bw"),
    "flipped": ("augmented", "aug"),
    None: ("backup", "old", "copy"),
}


def add_harmless(photos, inner, draw):
    place = draw.choice(["", f"{inner}/"])
    additions = [
        lambda: photos.save(f"{place}{draw.choice(LITTER)}/{{i}}.png", "thumb"),
        lambda: photos.table(place + draw.choice(NOTES), "", "about the {c}"),
        lambda: photos.table(f"{inner}/{{i}}.{draw.choice(['txt', 'json', 'xml'])}", "", "{k} 0.5"),
        lambda: photos.table(f"{inner}/._{{i}}.png", "", "Mac OS X"),
        lambda: photos.table("sample_submission.csv", "path,label", "{i}.png,cat"),
        lambda: photos.table("sizes.csv", "file,width,height", "{i}.png,1{n},16"),
        lambda: photos.text("class_dict.csv", "id,label\n0,cat\n1,dog\n2,owl\n"),
        lambda: photos.save("preview.png", "other", first),
        lambda: (photos.folder / "empty").mkdir(exist_ok=True),
    ]
    draw.choice(additions)()


def add_harmful(photos, inner, draw):
    made = draw.choice(list(MADE))
    name = draw.choice(MADE[made])
    additions = [
        lambda: photos.save(f"{inner}/{name}/{{i}}.png", made),
        lambda: photos.save(f"{name}/{inner}/{{i}}.png", made),
        lambda: photos.save(f"{name}/{{i}}.png", made),
        lambda: photos.save(f"{inner}/{{i}}_{name}.png", made),
        lambda: photos.save(f"{inner}/{name}-{{i}}.jpg", made),
        lambda: photos.save(f"{inner}_{name}/{{i}}.png", made),
        lambda: photos.save(f"{draw.choice(['docs', 'unlabeled', 'samples'])}/x{{n}}.png", "other"),
        lambda: photos.table("labels_old.csv", "path,label", f"{inner}/{{i}}.png,{{n}}"),
    ]
    draw.choice(additions)()


def cluttered(folder, layout, seed, additions):
    splits, inner, listing = LAYOUTS[layout]
    photos, draw = ImageSet(folder, splits, seed), random.Random(f"{layout}{seed}")
    photos.save(f"{inner}/{{i}}.png")
    if listing:
        photos.table(*listing)
    for add in additions:
        add(photos, inner, draw)
    return photos


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 40), marks=pytest.mark.slow)])
def test_harmless_additions_change_nothing_and_raise_no_question(tmp_path, layout, seeds):
    for seed in seeds:
        cluttered(tmp_path / str(seed), layout, seed, [add_harmless] * 4).require_clean()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 100), marks=pytest.mark.slow)])
def test_any_addition_gives_the_clean_set_or_a_question(tmp_path, layout, seeds):
    for seed in seeds:
        photos = cluttered(tmp_path / str(seed), layout, seed, [add_harmless, add_harmful])
        try:
            photos.require_clean()
        except CalibrantError as question:
            if not answers(question):
                raise
