"""Makes one class of a label's several spellings, and stops labels that are no plausible classes.

`data.labels: as_written` turns all of this off.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from calibrant.data.sources.questions import choices, listing
from calibrant.data.sources.records import ReadOptions, Record, Records
from calibrant.errors import CalibrantError
from calibrant.io.class_matching import class_key
from calibrant.io.objections.splits import one_label_only, unknown_values
from calibrant.io.tables.labels import Label
from calibrant.messages import summarize_names

AS_WRITTEN = "labels: as_written"
TRUTH_WORDS = {"false": "0", "true": "1"}
FEWEST_ROWS_TO_JUDGE = 50
ROWS_AT_AN_END, SMALLEST_PLAIN_CLASS = 3, 15
Counts = dict[str, Counter[Label]]  # by split


def unite_spellings(path: Path, found: Records, options: ReadOptions) -> None:
    """Give each label such as `high.` or `HIGH` the commonest spelling of the training rows.

    Where each split keeps to one spelling, they are plainly one class. Within a split, `a` and `A`
    may be two, so the user is asked.
    """
    if options.labels == "as_written" or found.classes:
        return
    counts = _counts(found.records)
    alike = _alike(counts)
    if not alike:
        return
    listed = summarize_names([" and ".join(map(repr, labels)) for labels in alike])
    do_meet = any(len(own.keys() & labels) > 1 for labels in alike for own in counts.values())
    if do_meet and options.labels is None:
        meanings = {"labels: merged": "they are one class", AS_WRITTEN: "they are separate classes"}
        raise CalibrantError(f"{path}: the labels {listed} are spelt alike. {choices(meanings)}")
    usual: dict[Label | None, Label] = {label: labels[0] for labels in alike for label in labels}
    found.records = [
        replace(record, label=usual[record.label]) if record.label in usual else record
        for record in found.records
    ]
    found.notes.append(f"Labels that are spelt alike were taken for one class: {listed}.")


def require_plausible_classes(path: Path, found: Records, options: ReadOptions) -> None:
    """Raise if most labels occur once, or if a split has other labels than the training rows."""
    if options.labels == "as_written" or options.is_built_in:
        return
    counts = _counts(found.records)
    training = counts["train"]
    is_from_a_column = bool(found.titles) and not found.classes
    if is_from_a_column and FEWEST_ROWS_TO_JUDGE <= training.total() < 2 * len(training):
        raise CalibrantError(
            f"{path}: the {training.total():,} training rows have {len(training):,} different "
            "labels, as ids or measurements would. Name the column of classes in "
            "data.label_column, or confirm these. " + choices({AS_WRITTEN: "each is a class"})
        )
    if is_from_a_column:
        _refuse_captions(found.records, options)
    for split in ("validation", "test"):
        if seen := one_label_only(training, counts[split], split):
            advice = "If that is a placeholder, remove these rows."
        elif seen := unknown_values(training, counts[split], split):
            advice = "If these are the same classes, spell them alike."
        else:
            continue
        confirming = choices({AS_WRITTEN: "the labels are right"})
        raise CalibrantError(f"{path}: {seen} {advice} Or confirm them. {confirming}")


def _refuse_captions(records: list[Record], options: ReadOptions) -> None:
    """Ask about a label that only a file's first or last rows have, when all classes are large.

    Such a row is often a second header, or a note below the table.
    """
    at_the_ends, inner = list[Record](), Counter[Label | None]()
    for _, rows in groupby(records, key=lambda record: record.file):
        own = list(rows)
        at_the_ends += [*own[:ROWS_AT_AN_END], *own[-ROWS_AT_AN_END:]]
        inner.update(record.label for record in own[ROWS_AT_AN_END:-ROWS_AT_AN_END])
    strays = [record for record in at_the_ends if isinstance(record.label, str)]
    strays = [record for record in strays if record.label not in inner]
    if strays and min(inner.values(), default=0) >= SMALLEST_PLAIN_CLASS:
        labels = [*(options.unlabelled or ()), *dict.fromkeys(each.label for each in strays)]
        meanings = {listing("unlabelled", labels): "leave it out", AS_WRITTEN: "it is a class"}
        raise CalibrantError(
            f"{strays[0].place}: only the first or last rows have the label "
            f"{strays[0].label!r:.60}, as a second header or a footnote would. {choices(meanings)}"
        )


def _counts(records: list[Record]) -> Counts:
    """Count each split's labels. Rows that name no split count as training rows."""
    counts: Counts = {"train": Counter(), "validation": Counter(), "test": Counter()}
    for record in records:
        assert record.label is not None
        counts[record.split or "train"][record.label] += 1
    return counts


def _alike(counts: Counts) -> list[list[Label]]:
    """Return each group of labels that are spelt alike, the training rows' commonest first."""
    keys = {label: class_key(label) for own in counts.values() for label, _ in own.most_common()}
    if {TRUTH_WORDS.get(key, key) for key in keys.values()} <= {"0", "1"}:
        # Programs save `True` as 1 just as often.
        keys = {label: TRUTH_WORDS.get(key, key) for label, key in keys.items()}
    by_key = defaultdict(list)
    for label, key in keys.items():
        by_key[key].append(label)
    return [labels for labels in by_key.values() if len(labels) > 1]
