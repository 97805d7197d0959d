"""The preset own-table and `export best`, against scikit-learn's defaults on the same rows.

    python -m benchmarks.table_quality TABLE... [--drop COLUMN]

A table needs a column `label`. Its rows are shuffled, 70% go to the study, and the rest are kept
out. scikit-learn gets the study's training rows, with a 0 or 1 for each category.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import print_table, whole_process
from calibrant.api import load_export
from calibrant.export.folder import read_description

SHARE_GIVEN = 0.7
SPLITS = ["train"] * 16 + ["validation"] * 4 + ["test"] * 5  # the preset's own shares


def losses_on_kept_out_rows(rows: pd.DataFrame, folder: Path) -> tuple[str, dict[str, float]]:
    """The row that was exported, and the NLL of that model and of each rival."""
    rows = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    rows["label"] = rows["label"].astype(str)
    count = round(SHARE_GIVEN * len(rows))
    splits, kept_out = np.resize(SPLITS, count), rows[count:]
    rows[:count].assign(split=splits).to_csv(folder / "table.csv", index=False)
    whole_process("calibrant", "init", "study", "--data", "table.csv", cwd=folder)
    whole_process("calibrant", "run", cwd=folder / "study")
    whole_process("calibrant", "export", "best", "../model", cwd=folder / "study")
    model = load_export(folder / "model")
    chances = model.predict(kept_out).probabilities[:, np.argsort(model.classes)]
    losses = {"Calibrant": log_loss(kept_out["label"], chances)}

    inputs, train = pd.get_dummies(rows.drop(columns="label")), np.flatnonzero(splits == "train")
    rivals = {
        "Histogram boosting": HistGradientBoostingClassifier(random_state=0),
        "Logistic regression": make_pipeline(
            SimpleImputer(), StandardScaler(), LogisticRegression()
        ),
        "Constant": DummyClassifier(),
    }
    for name, rival in rivals.items():
        rival.fit(inputs.iloc[train], rows["label"].iloc[train])
        losses[name] = log_loss(kept_out["label"], rival.predict_proba(inputs[count:]))
    return read_description(folder / "model").row, losses


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the defaults with scikit-learn's.")
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--drop", action="append", default=[], help="a column to leave out")
    arguments, lines = parser.parse_args(), []
    for table in arguments.tables:
        rows = pd.read_csv(table).drop(columns=arguments.drop, errors="ignore")
        with tempfile.TemporaryDirectory() as folder:
            row, losses = losses_on_kept_out_rows(rows, Path(folder))
        lines.append([table.name, row, *(f"{each:.4f}" for each in losses.values())])
    print_table(["Table", "Exported", *losses], lines)


if __name__ == "__main__":
    main()
