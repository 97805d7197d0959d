from calibrant.analysis.audit.arguments import read_audit
from calibrant.analysis.audit.judging import Options


def audit(files, labels=None, validation=(), ood=(), **options):
    """`files` is one file, or the command's arguments."""
    arguments = list(map(str, files if isinstance(files, list) else [files]))
    held_out = list(map(str, validation)), None
    return read_audit((arguments, labels), held_out, ood, Options(**options))
