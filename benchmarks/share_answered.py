"""How much a study's best model answers under a guarantee, on test samples that did not certify it.

    python -m benchmarks.share_answered STUDY

The study must have run. Two thirds of its test set certify, and the last third is kept out.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.errors import CalibrantError
from calibrant.export.request import Request
from calibrant.export.scoring import Scorer
from calibrant.export.study_sets import StudySets
from calibrant.export.writing import write_export
from calibrant.posthoc.decisions import HeldOut, Promises, certify


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the share answered under a guarantee.")
    parser.add_argument("study", type=Path)
    parser.add_argument("--guarantee", type=float, default=0.95)
    parser.add_argument("--unfamiliar", type=float, default=0.05)
    parser.add_argument("--draws", type=int, default=60)
    arguments = parser.parse_args()
    root = arguments.study.resolve()
    asked = Promises(guarantee=arguments.guarantee, unfamiliar=arguments.unfamiliar)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "model")
        made = write_export(root, "best", folder, None, None, None, Request(asked)).description
        seeds = tuple(member.seed for member in made.members)
        model = Model(str(made.run), seeds, is_ensemble=len(seeds) > 1)
        sets = StudySets(root, Calibration.load(PredictedStudy(root / "out")), model, folder, made)
        test = Scorer.load(folder, made)(sets.raw("test", with_features=True))

    answered, right = [], []
    for draw in range(arguments.draws):
        order = np.random.default_rng(draw).permutation(len(test))
        certifying, kept_out = np.split(order, [2 * len(order) // 3])
        try:
            rule, _ = certify(asked, HeldOut(test.take(certifying), "the draw", ""), made.classes)
        except CalibrantError:
            answered.append(0.0)
            continue
        counts = rule.count_by_class(test.take(kept_out), len(made.classes))
        answers = sum(each.answered for each in counts)
        answered.append(answers / len(kept_out))
        right.append(sum(each.right for each in counts) / answers)
    figures = [f"{np.mean(answered):.1%}", f"{np.mean(right):.1%}", str(len(answered) - len(right))]
    print_table(["Row", "Answered", "Right", "Draws refused"], [[made.row, *figures]])


if __name__ == "__main__":
    main()
