"""What the name of a column says that it holds.

A name is read as words, so `True Label`, `trueLabel` and `true_label` are the same, and `problem`
is not `prob`. docs/layouts.md gives users the commonest names.
"""

import re
from enum import Enum

from calibrant.io.tables.cells import name_in_words, plain_name


class Role(Enum):
    """The first three all mean the true labels, from the plainest names to the vaguest."""

    TRUTH = "y_true"
    LABEL = "label"
    CLASS = "class"
    PREDICTED = "predicted"
    CORRECT = "correct"
    ID = "id"


TRUTHS = (Role.TRUTH, Role.LABEL, Role.CLASS)


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOGITS = _set("logit logits logodds")
LOG_PROBABILITIES = _set("logprob logprobs logp")
PROBABILITIES = _set("p prob probs proba probas probability probabilities softmax sigmoid")
CONFIDENCES = _set("confidence confidences conf certainty")
PLAIN_SCORES = LOGITS | LOG_PROBABILITIES | PROBABILITIES | CONFIDENCES | {"kernels"}
PREDICTED = _set("pred preds predict predicted prediction predictions hat yhat ypred scored")
# Many other numbers have such names too, as a credit score does.
VAGUE_SCORES = PREDICTED | _set("score scores output outputs out z risk oof")
SCORES = PLAIN_SCORES | VAGUE_SCORES
TOP = _set("max top best highest")

TRUE = _set("true truth ground groundtruth gt gold actual obs observed real expected ytrue")
LABELS = _set("label labels target targets targs y")
CLASSES = _set("class category")
# These say how a label is written, and not whose it is.
FORMS = _set("id ids idx index name text str fine answer choice value")
CORRECT = _set("correct correctness iscorrect right hit acc accuracy exact_match em passed")
IDS = _set(
    "index idx id unnamed:_0 index_level_0 row sample sample_id file filename path image image_id "
    "input no nr"
)
SPLIT = re.compile(r"^(train|test|val|valid|validation)_|_(train|test|val|valid|validation)$")
NO_SCORE = re.compile(
    r"(.*_)?(loss|nll|entropy|uncertainty|margin|correct|fold|epoch|seed|weights?|norm|total|std)"
    r"|.*_(id|min|mean|sum|time)|(ood|f1|brier)_.*"
)
# The names by which the header is told from a title above it.
HEADER_NAMES = [
    *("true_label", "true_labels", "y_true", "true", "true_class", "truth", "ground_truth", "gt"),
    *("gold", "actual", "label", "labels", "label_ids", "fine_label", "class", "category"),
    *("target", "targets", "y", "confidence", "correct"),
]


def words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", name_in_words(name).replace("log_odds", "logodds")))


def role_of(name: str) -> Role | None:
    """Return the role of a column of labels, flags or ids that has this name."""
    plain = SPLIT.sub("", plain_name(name))
    if plain in IDS:
        return Role.ID
    own = words(SPLIT.sub("", name_in_words(name)))
    if plain in ("top1", "top_1"):
        return Role.PREDICTED
    if not own or re.search(r"\d", plain):
        return None
    nouns = LABELS | CLASSES | FORMS
    if own & TRUE and own <= TRUE | nouns:
        return Role.TRUTH
    if "correct" in own and own & nouns and own <= nouns | {"correct"}:
        return Role.TRUTH
    if own & PREDICTED and own <= PREDICTED | nouns | {"model"}:
        return Role.PREDICTED
    if plain.removeprefix("is_") in CORRECT or (plain.endswith("_correct") and "not" not in own):
        return Role.CORRECT
    if own <= nouns and own & LABELS:
        return Role.LABEL
    return Role.CLASS if own <= nouns and own & CLASSES else None


def may_be_a_score(name: str) -> bool:
    """Whether the name is not that of a number which is often saved beside the scores."""
    return not NO_SCORE.fullmatch(plain_name(name))


def split_in(name: str) -> str:
    """Return the split that a name mentions, so that `test_logits` go with `test_labels` only."""
    match = SPLIT.search(plain_name(name))
    return match[0].strip("_")[:3] if match else ""


def says_logarithm(own: set[str]) -> bool:
    """Whether these words of a name say that it holds log-probabilities."""
    return bool(own & LOG_PROBABILITIES or ("log" in own and own & PROBABILITIES))
