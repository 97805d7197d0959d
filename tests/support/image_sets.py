"""Folders of images whose true classes and splits are known, however they are laid out."""

from dataclasses import dataclass

import numpy as np
import yaml
from PIL import Image

from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError

CLASSES = ("cat", "dog", "owl")
SIDE, COUNT = 16, 5


@dataclass
class Photo:
    id: int
    label: str
    split: str | None
    number: int  # among those of its class and split
    pixels: np.ndarray

    def fill(self, form):
        """Fill in a path or a row. `hot` is the class as a column for each."""
        index = CLASSES.index(self.label)
        hot = ",".join(str(int(each == self.label)) for each in CLASSES)
        split = {"validation": "val"}.get(self.split, self.split)
        return form.format(
            c=self.label, k=index, s=split, S=str(split).title(), n=self.number, i=self.id, hot=hot
        )


class ImageSet:
    """Writes photos into a folder. Each is noise of its own, so that its pixels identify it."""

    def __init__(self, folder, splits=(None,), seed=0):
        self.folder, self.photos, random = folder, [], np.random.default_rng(seed)
        for split in splits:
            for label in CLASSES:
                for number in range(COUNT):
                    blocks = random.integers(256, size=(SIDE // 4, SIDE // 4, 3))
                    smooth = blocks.repeat(4, axis=0).repeat(4, axis=1)
                    pixels = (0.9 * smooth + random.integers(25, size=smooth.shape)).astype("uint8")
                    self.photos.append(Photo(len(self.photos) + 100, label, split, number, pixels))
        self._random = random

    def save(self, form, made=None, where=lambda photo: True):
        """Save the photos, or what is `made` of each: a mask, a thumb, grey, flipped or other."""
        for photo in filter(where, self.photos):
            image = Image.fromarray(photo.pixels)
            if made == "mask":
                image = Image.fromarray(np.uint8(255 * (photo.pixels[..., 0] > 128)))
            elif made == "thumb":
                image = image.resize((SIDE // 2, SIDE // 2), Image.Resampling.BOX)
            elif made == "grey":
                image = image.convert("L")
            elif made == "flipped":
                image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            elif made == "other":
                image = Image.fromarray(
                    self._random.integers(256, size=(SIDE, SIDE, 3), dtype="u1")
                )
            file = self.folder / photo.fill(form)
            file.parent.mkdir(parents=True, exist_ok=True)
            image.save(file, "PNG")
        return self

    def table(self, name, header, row, where=lambda photo: True):
        """Write a row for each photo into the table that its `name` gives."""
        tables = {}
        for photo in filter(where, self.photos):
            tables.setdefault(photo.fill(name), [header] if header else []).append(photo.fill(row))
        for file, lines in tables.items():
            self.text(file, "\n".join(lines) + "\n")
        return self

    def text(self, name, content="notes\n"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)
        return self

    def require_clean(self, **options):
        """Read the folder, and assert that each photo is there once, in its class and split."""
        options = {"modality": "image", "independent": True, "image_size": SIDE} | options
        sets, found = read_data("own", self.folder, **options), []
        for name, samples in sets.items():
            for row, pixels in enumerate(samples.inputs):
                is_validation = samples.is_validation is not None and samples.is_validation[row]
                label = samples.classes[samples.labels[row]]
                label = CLASSES[int(label)] if label.isdecimal() else label
                found.append((pixels.tobytes(), label, "validation" if is_validation else name))
        truth = {each.pixels.tobytes(): each for each in self.photos}
        assert sorted(pixels for pixels, _, _ in found) == sorted(truth), self.folder
        assert all(label == truth[pixels].label for pixels, label, _ in found)
        if any(each.split not in (None, "train") for each in self.photos):
            assert all(split == truth[pixels].split for pixels, _, split in found)

    def questions_until_clean(self, most=4, **options):
        """Copy each question's first answer until the folder is read. Return the questions."""
        questions = []
        for _ in range(most):
            try:
                self.require_clean(**options)
            except CalibrantError as error:
                questions.append(str(error))
                if not answers(error):
                    raise
                options |= answers(error)[0]
            else:
                return questions
        raise AssertionError(questions)


def answers(question):
    """The options that a question offers, each parsed as it would be in params.yaml."""
    lines = [line for line in str(question).splitlines() if line.startswith("  data.")]
    return [yaml.safe_load(line.removeprefix("  data.")) for line in lines]


def in_split(name):
    return lambda photo: photo.split == name


def first(photo):
    return photo.id == 100
