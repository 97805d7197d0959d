from calibrant.audit.arguments import read_audit


def audit(files, labels=None, kind=None, validation=(), ood=()):
    """`files` is one file, or the command's arguments."""
    arguments = list(map(str, files if isinstance(files, list) else [files]))
    return read_audit((arguments, labels), (list(map(str, validation)), None), ood, kind, 15)
