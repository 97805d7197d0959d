"""The errors by which the reader of predictions asks the user how to read a file.

The answer is a flag for `audit`, and a key of params.yaml for a study's `imports`. `predict` has
neither. So each error carries the parts from which a caller can word its own message.
"""

from calibrant.errors import CalibrantError


class OptionError(CalibrantError):
    """Its message names `audit`'s flags. `in_keys` says the same with the keys of params.yaml.

    `cause` gives no advice.
    """

    def __init__(self, cause: str, message: str, in_keys: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.in_keys = in_keys


class KindError(OptionError):
    """It is unclear whether the numbers are logits or probabilities.

    In `advice`, `{kind}` stands for the flag or the key.
    """

    def __init__(
        self,
        cause: str,
        advice: str = "Say which they are with {kind}logits or {kind}probabilities.",
    ) -> None:
        with_flag, with_key = advice.format(kind="--kind "), advice.format(kind="kind: ")
        super().__init__(cause, f"{cause} {with_flag}", in_keys=f"{cause} {with_key}")


class DeclaredColumnError(OptionError):
    """The columns that were named under `key`, such as `score_columns`, cannot be used."""

    def __init__(self, key: str, cause: str) -> None:
        flag = "--" + key.replace("_", "-")
        super().__init__(cause, f"{flag}: {cause}", in_keys=f"{key}: {cause}")
