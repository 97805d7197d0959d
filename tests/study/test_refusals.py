"""Each fault is refused with its key and, where there is one, the nearest valid choice."""

import pytest

from calibrant.errors import CalibrantError

FAULTS = [
    ("recipe.epoch", 3, "recipe.epoch", "Did you mean 'epochs'"),
    ("evalute", {}, "evalute", "Did you mean 'evaluate'"),
    ("evaluate.ece_bin", 3, "evaluate.ece_bin", "Did you mean 'ece_bins'"),
    ("data.validaton_size", 3, "data.validaton_size", "Did you mean 'validation_size'"),
    ("model.width", [8], "model.width", "Did you mean 'widths'"),
    ("model.name", "resnett", "model.name", "Did you mean 'resnet'"),
    ("model.blocks", [1, 1], "model", "one entry a stage"),
    ("model.widths", [0], "model.widths[0]", "greater than 0"),
    ("ood.noise.paht", "x", "ood.noise.paht", "Did you mean 'path'"),
    ("methods.per.projection", 3, "methods.per.projection", "Did you mean 'projections'"),
    ("methods.per.projections", 0, "methods.per.projections", "greater than 0"),
    ("methods.per.coefficient", 1, "methods.per.coefficient", "per=1"),
    ("methods.per.recipe.epoch", 1, "methods.per.recipe.epoch", "Did you mean 'epochs'"),
    ("methods.per.model.width", [1], "methods.per.model.width", "Did you mean 'widths'"),
    ("methods.per.baseline", "vanila", "methods.per.baseline", "Did you mean 'vanilla'"),
    ("methods.l1.reduction", "men", "methods.l1.reduction", "Did you mean 'mean'"),
    ("methods.prr.projections", 3, "methods.prr", "Did you mean 'per'"),
    ("methods.per", 3, "methods.per", "key: value"),
    ("methods.a.use", ["a"], "methods.a.use", "uses itself"),
    ("methods.a.use", ["l1=1", "l1=2"], "methods.a.use", "twice"),
    ("runs", ["sngp", "sngp=6"], "runs[1]", "duplicate"),
    ("runs", ["vanilla,decay_mode=fixed,weight_decay=2"], "runs[0]", "under 1"),
    ("model.frozen", True, "model.frozen", "random weights"),
    ("model.frozen", "yes", "model.frozen", "true or false"),
    ("shift.fog.corruption", "gausian_noise", "shift.fog.corruption", "'gaussian_noise'"),
    ("shift.fog", "jpeg", "shift.fog", "needs a `corruption`"),
    ("shift.Fog.corruption", "jpeg", "shift.Fog", "lower-case"),
    ("shift.fog", {"corruption": "jpeg", "severities": [6]}, "shift.fog.severities[0]", "5"),
    ("shift.fog", {"corruption": "jpeg", "sample": 5}, "shift.fog.sample", "'samples'"),
    ("shift.shop.path", "data/noise.parqet", "shift.shop.path", "noise.parquet"),
    ("shift.s", {"path": "data/noise.parquet", "severities": [1]}, "shift.s.severities", "only"),
    ("runs", ["ensemble"], "runs[0]", "evaluate.ensembles"),
    ("model", {"name": "vit", "pretrained": "./no/such"}, "model.pretrained", "no folder"),
    ("methods.a b.use", ["l1"], "methods.a b", "lower-case"),
    ("select.metric", "acuracy", "select.metric", "Did you mean 'accuracy'"),
    ("figures.formats", ["pgn"], "figures.formats[0]", "Did you mean 'png'"),
    ("recipe.epochs", 2.5, "recipe.epochs", "integer"),
    ("recipe.epochs", True, "recipe.epochs", "integer"),
    ("recipe.flip", "no!", "recipe.flip", "true or false"),
    ("recipe.learning_rate", float("nan"), "recipe.learning_rate", "finite"),
    ("recipe.milestones", [100, 150], "recipe.milestones[0]", "less than or equal to 1"),
    ("data.validation_size", 0, "data.validation_size", "number of samples"),
    ("evaluate.ensembles", ["pre"], "evaluate.ensembles", "Did you mean 'per'"),
    ("evaluate.temperature", "test", "evaluate.temperature", "Did you mean 'test_halves'"),
    (
        "published",
        {"source": "A", "rows": {"per": {"ece": 4.06}}},
        "published.rows.per.ece",
        "0.0406",
    ),
    (
        "published",
        {"source": "A", "rows": {"per": {"acc": 1}}},
        "published.rows.per.acc",
        "unknown",
    ),
    ("evaluate.margin", -0.1, "evaluate.margin", "greater than or equal to 0"),
    ("evaluate.detectors", ["kn"], "evaluate.detectors", "Did you mean 'knn'"),
    ("evaluate.sets", 90, "evaluate.sets", "less than 1"),
    ("evaluate.level", 5, "evaluate.level", "less than or equal to 0.2"),
    ("seeds_by_run", {"per=0.2": [0]}, "seeds_by_run", "Did you mean 'per=0.1'"),
    ("seeds_by_run", {"vanilla": [7]}, "seeds_by_run.vanilla", "not in `seeds`"),
    ("seeds_by_run", {"vanilla": []}, "seeds_by_run.vanilla", "at least one"),
    ("display_names", {"vanila": "Plain"}, "display_names.vanila", "Did you mean 'vanilla'"),
    ("seeds", [0, 0], "seeds", "listed twice"),
    ("seeds", [-1], "seeds[0]", "greater than or equal to 0"),
    ("seeds", [], "seeds", "at least one"),
    ("runs", [], "runs", "at least one"),
    ("runs", ["vanila"], "runs[0]", "Did you mean 'vanilla'"),
    ("runs", ["PER=1"], "runs[0]", "Did you mean 'per'"),
    ("runs", ["l1=1", "per=-0.1"], "runs[1]", "Did you mean 'per=0.1'"),
    ("runs", ["per=nan"], "runs[0]", "not a number"),
    ("runs", ["per=1e999"], "runs[0]", "finite"),
    ("runs", ["per=0,1"], "runs[0]", "decimal mark"),
    ("runs", ["per"], "runs[0]", "'per=0.1'"),
    ("runs", ["vanilla=1"], "runs[0]", "Did you mean 'vanilla'"),
    ("runs", ["mc_dropout=1"], "runs[0]", "less than 1"),
    ("runs", ["per=1", "per=1"], "runs[1]", "duplicate of runs[0]"),
    ("runs", ["per=1", "l1=1", "per=1.0"], "runs[2]", "duplicate of runs[0], 'per=1'"),
    ("runs", ["l1=1,epochs=2,flip=true", "l1=1,flip=true,epochs=2.0"], "runs[1]", "duplicate"),
    ("runs", ["vanilla,epoch=3"], "runs[0].epoch", "Did you mean 'epochs'"),
    ("runs", ["vanilla,epochs=0"], "runs[0].epochs", "greater than 0"),
    ("runs", ["vanilla,epochs=1,epochs=2"], "runs[0]", "twice"),
    ("runs", ["vanilla", "epochs=50"], "runs[1]", "needs quotes"),
    ("runs", ["vanilla;ls"], "runs[0]", "holds ';'"),
    ("runs", ["per@1"], "runs[0]", "holds '@'"),
    ("runs", ["../per"], "runs[0]", "holds '/'"),
    ("data.path", "data/sorces/digit.yaml", "data.path", "mean 'data/sources/digits.yaml'"),
    ("data.path", None, "data.path", "not empty"),
    ("data.path", "~/cifar", "data.path", "does not expand"),
    ("data.path", "data", "data.path", "own outputs"),
    ("data.name", "cifar10", "data.name", "data/sources/cifar10.yaml"),
    ("ood.noise.path", "data/noize.parquet", "ood.noise.path", "mean 'data/noise.parquet'"),
    ("ood.svhn", "some/folder", "ood.svhn", "{path: some/folder}"),
    ("ood.a;b.path", "data/noise.parquet", "ood.a;b", "cannot be a name"),
    ("ood.held_out.path", "data/noise.parquet", "ood.held_out", "kept for"),
    ("ood.digits.path", "data/sources/digits.yaml", "ood.digits", "own data"),
]


@pytest.mark.parametrize(("key", "value", "place", "words"), FAULTS)
def test_a_fault_is_refused(new_study, key, value, place, words):
    new_study.set(key, value)
    with pytest.raises(CalibrantError) as refusal:
        new_study.plans()
    assert str(refusal.value).startswith(f"params.yaml: {place}")
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"seeds: [0\nruns: 1\n", "line 2: not valid YAML"),
        (b"seeds: [0]\nseeds: [1]\n", "line 2.*duplicate key"),
        ("seeds: [0]".encode("utf-16"), "not UTF-8"),
        (b"", "key: value"),
        (b"seeds: [0]\n", "data: this key is required"),
    ],
)
def test_a_broken_file_is_refused(new_study, content, words):
    (new_study.root / "params.yaml").write_bytes(content)
    with pytest.raises(CalibrantError, match=rf"params\.yaml.*{words}"):
        new_study.plans()


def test_a_broken_method_file_is_named_and_troubles_no_other_run(new_study):
    new_study.add_method("draft", "class Draft(:\n")
    assert "train/vanilla" in new_study.plans()
    new_study.set("runs", ["draft"])
    with pytest.raises(CalibrantError, match=r"draft\.py, line 1"):
        new_study.plans()


@pytest.mark.parametrize("run", ["mixup=0.2", "vanilla,flip=true"])
def test_what_is_for_images_is_refused_for_text(new_study, run):
    new_study.set("model", {"name": "encoder"})
    new_study.set("runs", [run])
    with pytest.raises(
        CalibrantError, match=r"runs\[0\]: .* is for images, and the model reads texts"
    ):
        new_study.plans()


def test_a_file_name_that_dvc_cannot_record_is_named(new_study):
    (new_study.root / "photos/caf\udce9").mkdir(parents=True)
    new_study.set("ood.noise.path", "photos")
    with pytest.raises(CalibrantError, match=r"ood\.noise\.path.*photos/caf.*not UTF-8"):
        new_study.plans()


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("tgp", "tgp uses cobilir, which changes the backbone.* Run gp_head alone"),
        ("due", "due uses spectral_norm, which changes the backbone.* Run variational_gp alone"),
        ("mc_dropout=0.1", "mc_dropout changes the backbone.*frozen: false"),
        ("mixup=0.2", "mixup works on the images themselves"),
        ("vanilla,flip=true,crop_padding=2", r"embedded once.*crop_padding, runs\[0\].flip"),
    ],
)
def test_what_a_frozen_backbone_rules_out_is_explained(new_study, run, words):
    new_study.set("model", {"name": "timm", "pretrained": "timm/any", "frozen": True})
    new_study.set("runs", [run])
    with pytest.raises(CalibrantError, match=words):
        new_study.plans()
    new_study.set("methods.mixup.model.frozen", False)
    new_study.set("runs", ["duq", "gp_head", "variational_gp", "sw1=1", "focal=2", "mixup=0.2"])
    frozen = {name for name, text in new_study.plans().items() if '"frozen"' in text}
    assert len(frozen) == 5
    assert "train/mixup=0.2" not in frozen


def test_a_misspelt_hook_is_refused(new_study):
    source = "from calibrant.methods import Part\nclass Mine(Part):\n    def {}(self): ...\n"
    new_study.set("runs", ["mine"])
    new_study.add_method("mine", source.format("penality"))
    with pytest.raises(CalibrantError, match=r"mine\.py, line 3: .* Did you mean `penalty`"):
        new_study.plans()
    new_study.add_method("mine", source.format("describe"))
    assert "train/mine" in new_study.plans()
