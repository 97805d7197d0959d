"""The model hub, for the pretrained models that a study names."""

import shlex
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError

from calibrant.config.study import Study
from calibrant.doctor import Finding

ANY_MODEL = "google-bert/bert-base-uncased"
SECONDS_TO_ANSWER = 10
WEIGHTS = ("*.safetensors", "*.bin")


def check_hub(study: Study | None) -> Finding:
    """Outside a study there is no telling what will be needed."""
    missing = [name for name in _names(study) if not _is_cached(name)] if study else []
    name = "NAME"
    try:
        for name in missing or [ANY_MODEL]:
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=SECONDS_TO_ANSWER)
    except Exception as error:  # The hub and its HTTP client have their own.
        if missing and isinstance(error, GatedRepoError | RepositoryNotFoundError):
            mend = "Correct model.pretrained, or for a private model log in: hf auth login"
            return Finding("Hub", "FAILED", f"it has no model '{name}' that is open to you", mend)
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        fault = (
            "an error comes from" if isinstance(error, HfHubHTTPError) else "there is no network to"
        )
        text = f"{fault} the model hub at {constants.ENDPOINT} ({cause:.100})"
        if constants.HF_HUB_OFFLINE:
            text = "HF_HUB_OFFLINE shuts the model hub off"
        if study and not missing:
            return Finding("Hub", "note", f"{text}, but this study needs no model from it")
        mend = (
            "Check HF_ENDPOINT and https_proxy. Or on a machine with a network that shares "
            f"{constants.HF_HUB_CACHE}: hf download {shlex.quote(name) if missing else 'NAME'}"
        )
        is_meant = constants.HF_HUB_OFFLINE and not missing
        return Finding("Hub", "note" if is_meant else "FAILED", text, mend)
    return Finding("Hub", "ok", "the model hub answers")


def _names(study: Study) -> list[str]:
    names = set()
    for model in (run.model for run in study.runs):
        name = model["settings"].get("pretrained")
        if name and not (study.code.root / name).is_dir():
            names.add(f"timm/{name}" if model["name"] == "timm" and "/" not in name else name)
    return sorted(names)


def _is_cached(name: str) -> bool:
    file = try_to_load_from_cache(name, "config.json")
    return isinstance(file, str) and any(any(Path(file).parent.glob(each)) for each in WEIGHTS)
