"""Folders of images as public data sets and common tools save them.

Each is read as the clean set, at once or after the first answer that its question offers.
"""

import re

import pytest

from calibrant.data.reading import read_data, read_labelled, read_ood
from calibrant.errors import CalibrantError
from calibrant.export.inputs import read_inputs
from tests.support.image_sets import SIDE, ImageSet, answers, first, in_split

ONE, TWO, THREE = (None,), ("train", "test"), ("train", "validation", "test")
TRAIN, VAL, TEST = map(in_split, THREE)
PLAIN, SPLIT = "{c}/{n}.png", "{s}/{c}/{n}.png"


def in_groups(photos, form, before=""):
    photos.save(f"{before}mammals/{form}", where=lambda photo: photo.label != "owl")
    return photos.save(f"{before}birds/{form}", where=lambda photo: photo.label == "owl")


READ = {
    "Synology": (ONE, lambda s: s.save(PLAIN).save("{c}/@eaDir/{n}.png/THUMB_M.jpg", "thumb")),
    "bins": (ONE, lambda s: s.save(PLAIN).save("$RECYCLE.BIN/{i}.png").save("#recycle/" + PLAIN)),
    "macOS and Jupyter": (
        ONE,
        lambda s: s.save(PLAIN).save("__MACOSX/" + PLAIN).save("{c}/.ipynb_checkpoints/{n}.png"),
    ),
    "a picture beside the wrapper": (
        ONE,
        lambda s: s.save("pets/" + PLAIN).save("banner.png", "other", first),
    ),
    "chest_xray": (THREE, lambda s: s.save(SPLIT).save("chest_xray/" + SPLIT)),
    "Intel scenes": (
        TWO,
        lambda s: s.save("seg_{s}/seg_{s}/" + PLAIN).save("seg_pred/seg_pred/{i}.png", "other"),
    ),
    "trainset": (TWO, lambda s: s.save("{s}set/" + PLAIN)),
    "TrainImages": (TWO, lambda s: s.save("{S}Images/images/" + PLAIN)),
    "Kaggle's unlabelled test": (
        ONE,
        lambda s: (
            s.save("train/" + PLAIN)
            .save("test/test/{i}.png", "other")
            .table("sample_submission.csv", "file,label", "{i}.png,{c}")
        ),
    ),
    "Kaggle's listing": (
        ONE,
        lambda s: (
            s.save("train_images/{i}.png")
            .save("test_images/t{i}.png", "other")
            .table("train.csv", "id,label", "{i},{c}")
            .table("test.csv", "id", "t{i}")
            .table("sample_submission.csv", "id,label", "t{i},cat")
        ),
    ),
    "equal ids in two splits": (
        TWO,
        lambda s: s.save("{s}/{k}{n}.png").table("{s}.csv", "Id,Category", "{k}{n},{c}"),
    ),
    "Tiny ImageNet": (
        THREE,
        lambda s: (
            s.save("{s}/{c}/images/{c}_{n}.JPEG", where=lambda each: not VAL(each))
            .table("train/{c}/{c}_boxes.txt", "", "{c}_{n}.JPEG\t0\t{n}\t9\t9", TRAIN)
            .save("val/images/val_{i}.JPEG", where=VAL)
            .table("val/val_annotations.txt", "", "val_{i}.JPEG\t{c}\t0\t{n}\t9\t9", VAL)
            .text("wnids.txt", "cat\ndog\nowl\n")
        ),
    ),
    "a listing for the test split alone": (
        TWO,
        lambda s: (
            s.save("Train/{k}/{i}.png", where=TRAIN)
            .save("Test/{i}.png", where=TEST)
            .table("GT-final_test.csv", "Filename;Width;ClassId", "{i}.png;3{n};{k}", TEST)
        ),
    ),
    "Roboflow": (
        THREE,
        lambda s: s.save("{s}/a{i}_jpg.rf.{i}f.jpg").table(
            "{s}/_classes.csv", "filename, cat, dog, owl", "a{i}_jpg.rf.{i}f.jpg,{hot}"
        ),
    ),
    "ISIC": (
        ONE,
        lambda s: (
            s.save("Input/ISIC_{i}.jpg")
            .table("GroundTruth.csv", "image,cat,dog,owl,UNK", "ISIC_{i},{hot},0.0")
            .table("Metadata.csv", "image,age,sex", "ISIC_{i},4{n},male")
        ),
    ),
    "Hugging Face": (
        TWO,
        lambda s: s.save("data/{s}/{i}.png").table(
            "data/{s}/metadata.jsonl", "", '{{"file_name": "{i}.png", "label": "{c}"}}'
        ),
    ),
    "a listing in each class": (
        ONE,
        lambda s: s.save(PLAIN).table("{c}/metadata.csv", "file_name,label", "{n}.png,{c}"),
    ),
    "paths of another machine": (
        ONE,
        lambda s: s.save("img/{i}.JPG").table("a.csv", "path,label", "C:\\me\\img\\{i}.jpg,{c}"),
    ),
    "one listing, and folders for splits": (
        TWO,
        lambda s: s.save("{s}/{i}.png").table("labels.csv", ",image,label", "{n},{i}.png,{c}"),
    ),
    "a listing that names masks first": (
        ONE,
        lambda s: (
            s.save("images/{i}.png")
            .save("masks/{i}.png", "mask")
            .table("a.csv", "mask,image,label", "masks/{i}.png,images/{i}.png,{c}")
        ),
    ),
    "Food-101": (
        TWO,
        lambda s: s.save("images/{c}/{i}.jpg").table("meta/{s}.txt", "", "{c}/{i}"),
    ),
    "a column of splits": (
        THREE,
        lambda s: s.save("{c}/{i}.png").table("a.csv", "path,split", "{c}/{i}.png,{s}"),
    ),
    "CUB": (
        ONE,
        lambda s: s.save("images/{c}/{i}.jpg").table("images.txt", "", "{i} {c}/{i}.jpg"),
    ),
    "spaces in paths and labels": (
        TWO,
        lambda s: s.save("my pets/a {i}.jpg").table("{s}.txt", "", "my pets/a {i}.jpg {c}"),
    ),
    "AutoML": (THREE, lambda s: s.save("{i}.jpg").table("a.csv", "", "{s},gs://b/{i}.jpg,{c}")),
    "holdout": (TWO, lambda s: s.save(SPLIT, where=TRAIN).save("holdout/" + PLAIN, where=TEST)),
    "Fruits-360": (
        TWO,
        lambda s: s.save("{S}ing/{c}/{n}_100.png").save("test-multiple_fruits/{i}.png", "other"),
    ),
    "EuroSAT": (
        THREE,
        lambda s: s.save("{c}/{i}.jpg").table("{s}.csv", ",Filename,Label", "{i},{c}/{i}.jpg,{k}"),
    ),
    "Caffe": (TWO, lambda s: s.save("all/{i}.jpg").table("{s}.txt", "", "all/{i}.jpg {k}")),
    "a table beside each image": (ONE, lambda s: s.save(PLAIN).table("{c}/{n}.csv", "x,y", "1,2")),
    "a model's predictions": (
        ONE,
        lambda s: s.save(PLAIN).table("predictions.csv", "file,label", "{c}/{n}.png,{n}"),
    ),
    "dated sessions": (ONE, lambda s: s.save("{c}/2024-0{k}-1{n} {c}/{i}.png")),
    "sessions by letter": (
        ONE,
        lambda s: s.save("{c}/session_{c}/{i}.png", where=lambda p: p.number < 2).save(
            "{c}/Visit {c}/{i}.png", where=lambda p: p.number >= 2
        ),
    ),
    "one inner folder each": (ONE, lambda s: s.save("{c}/{c} photos/{i}.png")),
    "a table of splits beside their folders": (TWO, lambda s: s.save(SPLIT).text("splits.txt")),
    "running numbers in each patient": (
        TWO,
        lambda s: s.save("{s}/{c}/p{i}/0.png"),
    ),
}

# Each has the words that its first question must have.
ASKED = {
    "masks": (
        ONE,
        lambda s: s.save("{c}/images/{i}.png").save("{c}/masks/{i}.png", "mask"),
        "in masks",
    ),
    "BUSI": (
        ONE,
        lambda s: (
            s.save("{c}/{c} ({n}).png")
            .save("{c}/{c} ({n})_mask.png", "mask")
            .save("{c}/{c} ({n})_mask_1.png", "mask", first)
        ),
        r"_mask\.png is named after",
    ),
    "MVTec": (
        ONE,
        lambda s: s.save(PLAIN).save("ground_truth/{c}/{n}_mask.png", "mask"),
        "ground_truth",
    ),
    "masks of an unknown name": (
        ONE,
        lambda s: s.save("{c}/a/{n}.png").save("{c}/lung/{n}.png", "mask"),
        "2 colours",
    ),
    "masks of another suffix": (
        ONE,
        lambda s: s.save("{c}/{n}.jpg").save(PLAIN, "mask"),
        "named after",
    ),
    "masks by a word": (
        ONE,
        lambda s: s.save("{c}/image_{n}.png").save("{c}/Mask_{n}.png", "mask"),
        "`Mask`",
    ),
    "CamVid": (ONE, lambda s: s.save(PLAIN).save("{c}/{n}_L.png", "mask"), "named after"),
    "PlantVillage": (
        ONE,
        lambda s: (
            s.save("color/" + PLAIN)
            .save("grayscale/" + PLAIN, "grey")
            .save("segmented/{c}/{n}_final_masked.png", "mask")
        ),
        "grayscale, segmented",
    ),
    "small copies": (ONE, lambda s: s.save(PLAIN).save("{c}/web/{n}.jpg", "thumb"), "look like"),
    "two sizes": (
        ONE,
        lambda s: s.save("a/" + PLAIN).save("b/" + PLAIN, "thumb"),
        "look like",
    ),
    "WordPress": (ONE, lambda s: s.save(PLAIN).save("{c}/{n}-8x8.png", "thumb"), "named after"),
    "flipped": (ONE, lambda s: s.save(PLAIN).save("{c}/hf_{n}.png", "flipped"), "named after"),
    "Keras": (ONE, lambda s: s.save(PLAIN).save("{c}/aug_0_{i}.png", "flipped"), "`aug`"),
    "Augmentor": (
        ONE,
        lambda s: s.save(PLAIN).save("{c}/output/{c}_original_{n}.png_{i}.png", "flipped"),
        "output",
    ),
    "downloaded twice": (ONE, lambda s: s.save(PLAIN).save("{c}/{n} (1).png"), "named after"),
    "a listing beside masks": (
        TWO,
        lambda s: (
            s.save("images/{c}_{i}.jpg")
            .save("annotations/trimaps/{c}_{i}.png", "mask")
            .table("annotations/trainval.txt", "", "{c}_{i} {k} 1 {n}", TRAIN)
            .table("annotations/test.txt", "", "{c}_{i} {k} 1 {n}", TEST)
        ),
        "label_column: 2",
    ),
    "MXNet": (
        TWO,
        lambda s: s.save("{i}.jpg").table("{s}.lst", "", "{i}\t{k}.0000\t{i}.jpg"),
        "label_column: 2",
    ),
    "one copy": (ONE, lambda s: s.save(PLAIN).save("{c}/{n} - Copy.png", where=first), "Copy"),
    "a nested copy": (ONE, lambda s: s.save(PLAIN).save("pets/" + PLAIN), "pets holds"),
    "a selection": (
        ONE,
        lambda s: s.save("{c}/{i}.png").save("nice/{i}.png", where=lambda p: p.number == 0),
        "of nice are also",
    ),
    "documentation": (ONE, lambda s: s.save(PLAIN).save("docs/a.png", "other", first), "docs"),
    "a stray folder beside the wrapper": (
        ONE,
        lambda s: s.save("pets/" + PLAIN).save("web/a.png", "other", first),
        "deeper",
    ),
    "a flat test folder": (ONE, lambda s: s.save(PLAIN).save("test1/{i}.png", "other"), "test1"),
    "a dummy class for testing": (
        ONE,
        lambda s: s.save("train/" + PLAIN).save("test/unknown/{i}.png", "other"),
        "no training image has the class unknown",
    ),
    "a flat validation folder": (
        TWO,
        lambda s: s.save(SPLIT).save("val/{i}.png", "other"),
        "no folder for each class",
    ),
    "two training folders": (
        TWO,
        lambda s: s.save(SPLIT).save("train_balanced/" + PLAIN, where=TRAIN),
        "could each be the train split",
    ),
    "Dogs vs. Cats": (
        ONE,
        lambda s: s.save("train/{c}.{n}.jpg").save("test1/{i}.jpg", "other"),
        "file_name",
    ),
    "Oxford pets": (
        ONE,
        lambda s: s.save("images/{c}_{n}.jpg").save("annotations/trimaps/{c}_{n}.png", "mask"),
        "trimaps",
    ),
    "LC25000": (ONE, lambda s: in_groups(s, "{c}/{i}.png"), "innermost"),
    "groups within splits": (TWO, lambda s: in_groups(s, "{c}/{i}.png", "{s}/"), "innermost"),
    "groups, and a listing for each split": (
        TWO,
        lambda s: in_groups(s, "{c}/{i}.png").table("{s}.txt", "", "{c}/{i}.png"),
        "innermost",
    ),
    "groups around patients": (ONE, lambda s: in_groups(s, "{c}/case{i}/0.png"), "folder: 2"),
    "CVAT": (ONE, lambda s: s.save(PLAIN).save("no_label/{i}.png", "other"), "no_label"),
    "LEVIR-CD": (ONE, lambda s: s.save(PLAIN).save("label/{i}.png", "other"), "label"),
    "camera traps": (ONE, lambda s: s.save(PLAIN).save("loc_01/{i}.png", "other"), "loc_01"),
    "Custom Vision": (ONE, lambda s: s.save(PLAIN).save("Untagged/{i}.png", "other"), "Untagged"),
    "CUB's splits": (
        ONE,
        lambda s: s.save("images/{c}/{c}{i}.jpg").table("train_test_split.txt", "", "{i} 1"),
        "train_test_split.txt may say",
    ),
    "CelebA": (
        ONE,
        lambda s: (
            s.save("img/{i}.jpg")
            .table("attributes.csv", "image_id,label", "{i}.jpg,{c}")
            .table("list_eval_partition.csv", "image_id,partition", "{i}.jpg,{k}")
        ),
        "list_eval_partition.csv may say",
    ),
    "splits in the files' names": (
        ONE,
        lambda s: s.save("{c}/train_{i}.png", where=lambda p: p.number < 3).save(
            "{c}/Test_{i}.png", where=lambda p: p.number >= 3
        ),
        "names may give their splits",
    ),
    "folds": (ONE, lambda s: s.save("fold_{n}/{c}/{i}.png"), "deeper"),
    "HAM10000": (
        ONE,
        lambda s: s.save("HAM_images_part_{n}/ISIC_{i}.jpg").table(
            "metadata.csv", "age,image_id,dx", "4{n},ISIC_{i},{c}"
        ),
        "label_column: dx",
    ),
    "sites, and a listing": (
        ONE,
        lambda s: s.save("site{n}/{i}.jpg").table("a.csv", "file,diagnosis", "{i}.jpg,{c}"),
        "label_column: diagnosis",
    ),
    "GTSRB": (
        TWO,
        lambda s: (
            s.save("Train/{k}/{i}.png", where=TRAIN)
            .save("Test/{i}.png", where=TEST)
            .save("Meta/{k}.png", "other")
            .table("Train.csv", "Width,ClassId,Path", "3{n},{k},Train/{k}/{i}.png", TRAIN)
            .table("Test.csv", "Width,ClassId,Path", "3{n},{k},Test/{i}.png", TEST)
        ),
        "label_column: ClassId",
    ),
    "one-hot beside other columns": (
        ONE,
        lambda s: s.save("{i}.png").table("a.csv", "image,age,cat,dog,owl", "{i}.png,4{n},{hot}"),
        "one-hot",
    ),
    "two versions of a listing": (
        ONE,
        lambda s: (
            s.save("{i}.png")
            .table("labels.csv", "image,label", "{i}.png,{c}")
            .table("labels_old.csv", "image,label", "{i}.png,{n}")
        ),
        "and again at",
    ),
}

REFUSED = {
    "YOLO": (
        lambda s: s.save("images/train/{i}.jpg").table(
            "labels/train/{i}.txt", "", "{k} .5 .5 .1 .1"
        ),
        "a folder for each class",
    ),
    "parts": (lambda s: s.save("part_{k}/{i}.jpg"), "a folder for each class"),
    "boxes": (
        lambda s: s.save("{n}.jpg").table(
            "_annotations.csv", "filename,class,x", "{n}.jpg,{c},{i}"
        ),
        "one label an image",
    ),
    "several classes an image": (
        lambda s: s.save("{i}.jpg").table("a.csv", "image,cat,dog,owl,pet", "{i}.jpg,{hot},1"),
        "row 2 has 2 classes",
    ),
    "a gap among one-hot columns": (
        lambda s: s.save("{i}.jpg").text(
            "a.csv",
            "image,cat,dog\n" + "".join(f"{i}.jpg,1,0\n" for i in range(100, 114)) + "114.jpg,1,NA",
        ),
        "row 16 has 'NA' in dog",
    ),
    "only predictions": (
        lambda s: s.save("{i}.jpg").table("preds.csv", "image,label", "{i}.jpg,{c}"),
        r"predictions or boxes\): \S*preds.csv",
    ),
    "splits in the classes' names": (
        lambda s: s.save("{c}_train/{i}.png").save("{c}_test/t{i}.png", "other"),
        "differ only in the word for a split",
    ),
    "folds that share their images": (
        lambda s: s.save("a/train/" + PLAIN).save("b/val/" + PLAIN),
        "are also in",
    ),
}


@pytest.mark.parametrize("name", READ)
def test_a_layout_is_read_without_a_question(tmp_path, name):
    splits, lay_out = READ[name]
    lay_out(ImageSet(tmp_path, splits)).require_clean()


@pytest.mark.parametrize("name", ASKED)
def test_a_question_names_the_cause_and_its_first_answer_gives_the_clean_set(tmp_path, name):
    splits, lay_out, words = ASKED[name]
    questions = lay_out(ImageSet(tmp_path, splits)).questions_until_clean()
    assert re.search(words, questions[0])


@pytest.mark.parametrize("name", REFUSED)
def test_a_layout_without_one_class_an_image_is_refused(tmp_path, name):
    lay_out, words = REFUSED[name]
    with pytest.raises(CalibrantError, match=words):
        lay_out(ImageSet(tmp_path)).require_clean()


@pytest.mark.parametrize(
    "names",
    [
        ("mask", "no_mask"),
        ("with_masks", "without_masks"),
        ("small", "medium", "large"),
        ("thumbs_up", "thumbs_down", "fist"),
        ("trash", "glass", "other"),
        ("train", "car", "boat"),
    ],
)
def test_classes_may_have_names_like_those_that_are_asked_about(tmp_path, names):
    photos = ImageSet(tmp_path)
    for name in names:
        photos.save(f"{name}/{{n}}.png", "other")
    assert read_data("own", tmp_path)["train"].classes == tuple(sorted(names))


def test_the_last_answer_reads_the_doubtful_images_too(tmp_path):
    ImageSet(tmp_path).save(PLAIN).save("{c}/{n}_flip.png", "flipped").save("docs/{n}.png", "other")
    options = {}
    for _ in range(2):
        with pytest.raises(CalibrantError) as question:
            read_data("own", tmp_path, **options)
        options = answers(question.value)[-1]
    assert options == {"ignore_files": ["!*_flip.*", "!/docs/"]}
    assert sum(map(len, read_data("own", tmp_path, **options).values())) == 35


def test_a_key_that_cannot_be_honoured_is_an_error(tmp_path):
    ImageSet(tmp_path).save(PLAIN)
    for key, value in (("label_column", "dx"), ("ignore_files", ["x/"]), ("class_folder", 2)):
        with pytest.raises(CalibrantError, match=f"data.{key}"):
            read_data("own", tmp_path, **{key: value})


def test_a_listing_of_ids_needs_the_folder_for_its_path(tmp_path):
    ImageSet(tmp_path).save("{i}.png").table("a.csv", "image_id,label", "{i},{c}")
    with pytest.raises(CalibrantError, match="give the path of the folder"):
        read_data("own", tmp_path / "a.csv", modality="image")


def question_on(folder):
    with pytest.raises(CalibrantError) as question:
        read_data("own", folder)
    return question.value


def test_inner_folders_of_the_same_name_can_be_kept_apart(tmp_path):
    ImageSet(tmp_path).save("Greek/sign{k}/{i}.png").save("Latin/sign{k}/a{i}.png", "other")
    question = question_on(tmp_path)
    assert "folders of the same name are one class" in str(question)
    classes = read_data("own", tmp_path, **answers(question)[1])["train"].classes
    assert classes == tuple(f"{top}/sign{k}" for top in ("Greek", "Latin") for k in range(3))


@pytest.mark.parametrize("masks", ["{c} GT", "lung-{c}"])
def test_one_answer_leaves_out_the_masks_of_every_class(tmp_path, masks):
    photos = ImageSet(tmp_path).save("{c}/" + PLAIN).save("{c}/" + masks + "/{n}.png", "mask")
    assert len(photos.questions_until_clean()) == 1


def test_no_key_is_offered_that_leaves_too_few_classes(tmp_path):
    ImageSet(tmp_path / "yolo", TWO).save("images/{s}/{s}{i}.png")
    assert not answers(question_on(tmp_path / "yolo"))
    faults = ImageSet(tmp_path / "mvtec", TWO)
    faults.save(SPLIT, where=lambda photo: TEST(photo) or photo.label == "cat")
    assert not answers(question_on(tmp_path / "mvtec"))


def test_notes_name_only_columns_that_exist_and_each_table_once(tmp_path):
    def said(name):
        READ[name][1](ImageSet(tmp_path / name, READ[name][0]))
        found = read_data("own", tmp_path / name).values()
        return "\n".join({line for each in found for line in (*each.notes, *each.understood)})

    assert "labels from the columns cat, dog, owl, samples from filename" in said("Roboflow")
    assert said("Tiny ImageNet").count("cat_boxes.txt") == 1
    assert "label_column" not in said("CUB")


def test_a_middle_level_can_be_the_classes(tmp_path):
    ImageSet(tmp_path).save("site{n}/{c}/patient{i}/0.png").require_clean(class_folder=2)


def test_other_sets_are_asked_about_under_their_own_keys(tmp_path):
    ImageSet(tmp_path).save(PLAIN).save("{c}/masks/{n}.png", "mask")
    for read, key in ((read_ood, "ood.far"), (read_labelled, "shift.later")):
        with pytest.raises(CalibrantError, match=rf'{key}\.ignore_files: \["masks/"\]'):
            read("far", tmp_path, key)
        assert len(read("far", tmp_path, key, ignore_files=["masks/"])) == 15


def test_predict_passes_over_what_systems_leave(tmp_path):
    ImageSet(tmp_path).save("{i}.png").save("@eaDir/{i}.png/M.jpg").save("#recycle/{i}.png")
    inputs = read_inputs([tmp_path], "image", {"shape": [SIDE, SIDE, 3]}, None)
    assert (len(list(inputs)), inputs.notes) == (15, [])
