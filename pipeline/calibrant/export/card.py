"""The model card: what an export is, what it promises on what assumption, and what it does not."""

import re
from pathlib import Path

from calibrant.export import findings
from calibrant.export.folder import CARD, GRAPH, PREDICTIONS, Description, read_description
from calibrant.posthoc.calibrators import calibrator_names, find_calibrator
from calibrant.reporting.tables.markdown import escape
from calibrant.runtime.messages import summarize_names
from calibrant.storage.files import write_text

MOST_CLASSES_NAMED = 50
OUR_CODE = re.compile(r"(`(?:--|calibrant |dvc |data\.)[\w .-]+`)")
READS = {
    "image": "images",
    "text": "texts",
    "point": "feature vectors",
    PREDICTIONS: "a model's saved predictions",
}


def write_card(folder: Path) -> None:
    made = read_description(folder)
    sections = {
        "Data": _data(made),
        "Method": _method(made),
        "What is promised": findings.promises(made) + findings.certificate(made),
        "On what assumption": _assumptions(made),
        "What is not promised": _limits(made),
        "Measured": findings.measurements(made) + findings.checks(made),
        "Warnings": findings.warnings(made),
        "Use": _use(made),
    }
    blocks = [f"# Model card: {escape(made['row'])}"]
    for title, lines in sections.items():
        blocks += [f"## {title}", "\n".join(f"- {_as_markdown(line)}" for line in lines)] * bool(
            lines
        )
    write_text(folder / CARD, "\n\n".join(blocks) + "\n")


def _as_markdown(line: str) -> str:
    """Users' names stay text. Only an option or a key of ours, between backticks, is code."""
    pieces = OUR_CODE.split(line)
    return "".join(piece if at % 2 else escape(piece) for at, piece in enumerate(pieces))


def _data(made: Description) -> list[str]:
    origin, classes = made["origin"], made["classes"]
    reads = READS[made["modality"]]
    if shape := origin.get("shape"):
        reads += f", which it resizes to a height of {shape[0]} pixels and a width of {shape[1]}"
    if "columns" in made:
        reads = f"a table with the columns {summarize_names(made['columns'], MOST_CLASSES_NAMED)}"
    counts = {
        "training": origin.get("training_samples"),
        "fitting the calibrator": origin.get("fitting_samples"),
    }
    counts |= {
        name: made[key]["samples"]
        for name, key in (("validation", "validation"), ("testing", "test"))
        if key in made
    }
    sizes = ", ".join(f"{count:,} for {name}" for name, count in counts.items() if count)
    return [
        f"It reads {reads}.",
        f"It has {len(classes):,} classes: {summarize_names(classes, MOST_CLASSES_NAMED)}.",
        *[f"The data set is '{origin['data']}'."] * bool(origin["data"]),
        *[f"Samples: {sizes}."] * bool(sizes),
    ]


def _method(made: Description) -> list[str]:
    origin, lines = made["origin"], []
    if origin.get("model"):
        backbone = f" ({origin['backbone']}{', frozen' * origin['frozen']})" * bool(
            origin["backbone"]
        )
        lines.append(f"The network is {origin['model']}{backbone}.")
    if origin.get("parts"):
        seeds = ", ".join(str(member["seed"]) for member in made["members"])
        parts = f", which joins {' and '.join(origin['parts'])}" * (len(origin["parts"]) > 1)
        pooled = "It averages the seeds" if len(made["members"]) > 1 else "Its seed is"
        lines.append(f"It is the run {made['run']}{parts}. {pooled} {seeds}.")
    else:
        lines.append("The model was trained elsewhere. Calibrant does not know on what.")
    name = made["calibrator"]
    is_ours = name in calibrator_names() and not made["own_code"]
    title = find_calibrator(name).title if is_ours else name
    lines.append(f"Its calibrator is {title}." if name else "It is not calibrated.")
    if made["threshold"]:
        lines.append(f"It abstains below {made['threshold']:.6g}.")
    if made.get("detector"):
        limit = made["unfamiliar_above"]
        lines.append(
            f"An input is unfamiliar if the score of {made['detector']} is above {limit:.6g}."
        )
    if made["set_threshold"] is not None:
        lines.append(
            f"A set has each class with a probability of at least {made['set_threshold']:.6g}."
        )
    return [*lines, f"Calibrant {made['calibrant']} made it."]


def _assumptions(made: Description) -> list[str]:
    found = made["certificate"]
    samples = "certifying" if found else "validation"
    lines = [
        f"Inputs to come are like the {samples} samples: drawn independently from the same "
        "population, with the classes in the same proportions, and labelled by the same standard."
    ]
    if found and found["by_group"]:
        lines.append(
            "That population is one sample from each new group, so every group weighs the same."
        )
    if found:
        lines.append("Nothing was fitted or chosen on the certifying samples.")
    if found and found["is_test"]:
        lines.append(
            "Choosing a row by its test results, or trying options until one passes, weakens the "
            "certificate. For a clean one, give fresh labelled data to `--certify-on`."
        )
    return lines


def _limits(made: Description) -> list[str]:
    asked = made["promises"]
    lines = [
        "Nothing is promised of a single input, of one class or subgroup, or of inputs from other "
        "conditions, such as another camera, site or year.",
        "It may answer inputs of unknown classes, above all if they look like known ones.",
    ]
    if asked["guarantee"]:
        lines.append("The share of inputs that it answers is not promised.")
    else:
        lines.append("No accuracy is guaranteed.")
    if asked["unfamiliar"] or asked["sets"]:
        lines.append(
            "Rates of false alarms and of sets hold on average over certifying sets, and not at a "
            "stated risk. This model's own may lie on either side."
        )
    return lines


def _use(made: Description) -> list[str]:
    lines = ["Run `calibrant predict DIR INPUT`, where DIR is this folder."]
    if made["own_code"]:
        lines.append(f"It needs `--trust-code`, for {', '.join(made['own_code'])}.")
    if graph := made.get("onnx"):
        inputs = [f"{name} ({kind})" for name, kind in graph["inputs"].items()]
        takes, gives = summarize_names(inputs, MOST_CLASSES_NAMED), ", ".join(graph["outputs"])
        lines.append(f"{GRAPH} takes {takes}, and gives {gives}.")
    return lines
