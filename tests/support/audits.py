import re
import shlex

from calibrant.analysis.audit.arguments import read_audit
from calibrant.analysis.audit.judging import Options
from calibrant.errors import CalibrantError
from calibrant.io.predictions.declared import FLAGS, Declared

FIELDS = {flag: field for field, flag in FLAGS.items()}


def audit(files, labels=None, validation=(), ood=(), **options):
    """`files` is one file, or the command's arguments."""
    arguments = list(map(str, files if isinstance(files, list) else [files]))
    held_out = list(map(str, validation)), None
    return read_audit((arguments, labels), held_out, ood, Options(**options))


def outcomes(file, **options):
    """Whether it asked, and the entry of the file or of each answer."""
    try:
        return False, [audit(file, **options).entry]
    except CalibrantError as error:
        answers, message = re.findall(r"^  (--.*)", str(error), re.MULTILINE), str(error)
    entries = []
    for words in map(shlex.split, answers):
        declared = Declared(**{FIELDS[k]: v for k, v in zip(words[::2], words[1::2], strict=True)})
        try:
            entries.append(audit(file, columns=declared, **options).entry)
        except CalibrantError as error:
            assert "--kind" in str(error)  # noqa: PT017
    return message, entries
