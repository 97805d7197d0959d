"""What an export's description says of its promises, whether a study or an audit made it."""

from calibrant.export.folder import Description
from calibrant.posthoc.decisions._asked import Promises
from calibrant.posthoc.decisions._certifying import Certificate
from calibrant.posthoc.decisions._rule import Rule
from calibrant.runtime.messages import summarize_names

TEST_SET = "the study's test set"


def describe_promises(
    asked: Promises, rule: Rule, certificate: Certificate | None, classes: list[str]
) -> Description:
    found: Description = {"promises": asked, "rule": rule.stored(), "threshold": rule.threshold}
    if not certificate:
        return found | {"certificate": None, "notes": []}
    own = vars(certificate) | {"is_test": certificate.on == TEST_SET}
    by_class = own.pop("by_class")
    return found | {
        "certificate": own,
        "by_class": by_class,
        "notes": _absent(certificate, classes),
    }


def _absent(certificate: Certificate, classes: list[str]) -> list[str]:
    counts = zip(classes, certificate.by_class, strict=True)
    absent = [repr(name) for name, own in counts if not own.samples]
    if not absent:
        return []
    return [
        f"There is no sample of {summarize_names(absent)} in {certificate.on}, so the promises "
        "hold only while such inputs stay rare."
    ]
