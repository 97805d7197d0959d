"""Takes images' classes from their folders, or from their names, unless a check objects."""

import re
from collections.abc import Sequence
from pathlib import Path

from calibrant.data.pictures import is_image, sketch
from calibrant.data.sources.folder_files import ADD_ONE, FolderFiles, ignoring, question
from calibrant.data.sources.records import ReadOptions, Records, not_read
from calibrant.errors import CalibrantError, SettingError
from calibrant.io.objections import folders as objections
from calibrant.io.objections.folders import Placed
from calibrant.io.objections.mirrors import made_from_others
from calibrant.io.tables.split_names import split_in_name
from calibrant.messages import summarize_names

# Such a file is meant as an image, so if it cannot be read it is refused, not passed over.
IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|p[pg]m|jp2|avif|tga|hei[cf])")
CLASS_AND_NUMBER = re.compile(r"(.*?[^\W\d_].*?)[\W_]*\d+\W*")
KEY = "data.class_folder"


def looks_like_image(file: Path) -> bool:
    named = IMAGE_SUFFIX.fullmatch(file.suffix.lower())
    return bool(named) or (file.is_file() and is_image(str(file)))


def classes_of(images: Sequence[Placed], options: ReadOptions) -> dict[Placed, str]:
    """Return the class of each image that has one. It is empty if the folders are no classes."""
    level = options.class_folder
    if level == "file_name":
        has_splits = any(each.split for each in images)
        named = {each: _class_in_name(each) for each in images if each.split or not has_splits}
        return {image: name for image, name in named.items() if name}
    if level == "path":
        return {each: "/".join(each.folders) for each in images if each.folders}
    if level:
        depth = level if isinstance(level, int) else 1
        at = -1 if level == "innermost" else depth - 1
        return {each: each.folders[at] for each in images if len(each.folders) >= depth}
    classes = {each: each.folders[0] for each in images if each.folders}
    trained = [each for each in images if each.split == "train"] or images
    are_mostly_loose = 2 * sum(each in classes for each in trained) < len(trained)
    layout = {each.folders for each in classes}
    photos = [each for each in layout if not any(map(objections.names_made_images, each))]
    are_parts = all(len(each) == 1 and objections.names_no_class(each[0]) for each in photos)
    return {} if are_mostly_loose or (photos and are_parts) else classes


def no_classes(folder: Path, images: Sequence[Placed], options: ReadOptions) -> CalibrantError:
    """Return the error for images whose classes nothing gives, with the keys that could."""
    if options.class_folder:
        return SettingError(KEY, f"'{options.class_folder}' gives no image of {folder} a class.")
    lines = ""
    names = sorted({name for each in images if (name := _class_in_name(each))})
    if 1 < len(names) <= len(images) / 2 and not all(map(split_in_name, names)):
        lines += f"\n  {KEY}: file_name   # the classes are {summarize_names(names)}"
    tops = sorted({each.folders[0] for each in images if each.folders})
    if len(tops) > 1:
        lines += f"\n  {KEY}: outermost   # the classes are {summarize_names(tops)}"
    return CalibrantError(
        f"{folder} has images, but no names of a folder for each class were found. Arrange them as "
        "CLASS/image.jpg, or as train/CLASS/image.jpg and test/CLASS/image.jpg. Or add a table of "
        f"their paths and labels.{f' Or add to params.yaml:{lines}' if lines else ''}"
    )


def require_only_samples(
    below: FolderFiles, images: Sequence[Placed], options: ReadOptions
) -> None:
    """Raise a question if some of the images seem to be masks or copies of the others."""
    doubtful = [each for each in images if each.file not in below.confirmed]
    if objection := made_from_others(doubtful, sketch):
        raise question(below.folder, objection, options)


def require_plain_classes(
    below: FolderFiles, classes: dict[Placed, str], options: ReadOptions
) -> None:
    """Raise a question if anything speaks against these classes, or against some of the images."""
    images = [each for each in classes if each.file not in below.confirmed]
    by_folders = options.class_folder in (None, "outermost")
    if by_folders and (objection := objections.nested_set(images)):
        raise question(below.folder, objection, options)
    require_only_samples(below, images, options)
    if objection := objections.unlikely_inner_folder(images):
        raise question(below.folder, objection, options)
    if not options.class_folder:
        _require_one_level(below.folder, list(classes), options)
        objection = objections.unlikely_class(images) or objections.splits_in_class_names(images)
        if objection:
            raise question(below.folder, objection, options)
    is_judged = options.is_the_data and options.labels != "as_written"
    if is_judged and (objection := objections.class_that_training_lacks(classes)):
        if len({name for image, name in classes.items() if image.split == "train"}) == 1:
            raise CalibrantError(
                f"{below.folder}: {objection.seen} A classifier needs training images of at least "
                "two classes. Move some of each class among them."
            )
        raise CalibrantError(
            f"{below.folder}: {objection.seen} {ADD_ONE}"
            f"{ignoring(options, objection.patterns, 'leave such images out')}"
            "\n  data.labels: as_written   # the classes are right"
        )


def describe_classes(classes: dict[Placed, str], options: ReadOptions) -> Records:
    """Return no records yet, but what the user is told of the classes' origin."""
    found, level = Records(), options.class_folder or "outermost"
    if level == "file_name":
        found.understood.append("Classes from the files' names, without their last number")
        return found
    which = f"folders of level {level}" if isinstance(level, int) else f"{level} folders"
    if level == "path":
        which = "folders' whole paths"
    found.understood.append(f"Classes from the {which}")
    tops, leaves = {each.folders[0] for each in classes}, {each.folders[-1] for each in classes}
    if not options.class_folder and len(leaves) > len(tops):
        found.notes.append(
            f"The {len(tops)} outermost folders are the classes. For the {len(leaves)} innermost "
            f"ones ({summarize_names(sorted(leaves))}), set {KEY} to innermost. To keep these and "
            "end this note, set it to outermost."
        )
    return found


def empty_folder_notes(folder: Path, images: Sequence[Placed]) -> list[str]:
    """Return a note on the folders beside the classes' that hold none of the images."""
    used = {each for parent in {image.file.parent for image in images} for each in parent.parents}
    used |= {image.file.parent for image in images}
    around = {folder / each.top.parent for each in images if each.folders}
    beside = (each for parent in around for each in parent.iterdir() if each.is_dir())
    empty = sorted(str(each) for each in beside if each not in used and not any(each.iterdir()))
    return not_read(empty, "a folder without images")


def _class_in_name(image: Placed) -> str | None:
    named = CLASS_AND_NUMBER.fullmatch(image.path.stem)
    return named[1] if named else None


def _require_one_level(folder: Path, images: list[Placed], options: ReadOptions) -> None:
    """Ask which folders are the classes, if deeper ones could be as well as the outermost."""
    tops = sorted({each.folders[0] for each in images})
    leaves = sorted({each.folders[-1] for each in images})
    rival = objections.rival_level(images)
    # In GROUP/train/CLASS/image.jpg, the split stands between two candidates.
    splits_are_inside = all(each.split and each.top.name != each.folders[-1] for each in images)
    if not rival and splits_are_inside and _split_follows_the_top(images[0]):
        rival = -1, leaves
    if not rival:
        return
    level, names = rival
    seen = f"the classes may be the outermost folders ({summarize_names(tops)}) or deeper ones."
    if any(map(split_in_name, tops)):
        seen = (
            f"{summarize_names(tops)} may be splits or classes. If they are splits, name them "
            "train, val and test."
        )
    deeper = "innermost" if level < 0 else level
    lines = f"\n  {KEY}: {deeper}   # the classes are {summarize_names(names)}"
    paths = sorted({"/".join(each.folders) for each in images})
    if level < 0 and len(paths) > len(leaves):
        lines += ", and folders of the same name are one class"
        lines += f"\n  {KEY}: path   # the classes are {summarize_names(paths)}"
    if len(tops) > 1:
        lines += f"\n  {KEY}: outermost   # the classes are {summarize_names(tops)}"
    flat = {each.top for each in images} - {each.top for each in images if len(each.folders) > 1}
    if flat:
        patterns = objections.folder_patterns(flat)
        lines = ignoring(options, patterns, "these are no part of the data") + lines
    raise CalibrantError(f"{folder}: {seen} {ADD_ONE}{lines}")


def _split_follows_the_top(image: Placed) -> bool:
    return split_in_name(image.path.parts[len(image.top.parts)]) == image.split
