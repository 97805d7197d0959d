"""Three classes, other spellings of them, and files of predictions that use either."""

import numpy as np

CLASSES = ("sea_lion", "café", "7")
SPELLINGS = [
    ("Sea Lion", "CAFÉ", "07"),
    ("sea-lion", "cafe\N{COMBINING ACUTE ACCENT}", "7.0"),
]
LABELS = np.arange(300) % 3
LOGITS = np.random.default_rng(0).normal(size=(300, 3)) + np.diag([1, 2, 3])[LABELS]
ORDER = [2, 0, 1]


def write(path, columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def save(path, names=CLASSES, order=range(3), label_names=None, logits=LOGITS):
    columns = {f"logit_{names[k]}": logits[:, k] for k in order}
    return write(path, columns | {"label": np.array(label_names or names)[LABELS]})
