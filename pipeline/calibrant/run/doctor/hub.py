"""Checks that the model hub answers, and has the study's pretrained models that are not cached."""

import shlex
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError

from calibrant.run.doctor import Finding
from calibrant.study.settings.study import Study

ANY_MODEL = "google-bert/bert-base-uncased"
SECONDS_TO_ANSWER = 10
WEIGHTS = (".safetensors", ".bin")


def check_hub(study: Study | None) -> Finding:
    """Asks for each model that must be downloaded. If there is none, it asks for a known one."""
    missing = sorted(models_to_download(study).values()) if study else []
    for name in missing or [ANY_MODEL]:
        try:
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=SECONDS_TO_ANSWER)
        except Exception as error:  # The hub's HTTP client has errors of its own.
            if missing:
                return _model_finding(name, error)
            if study:
                text = f"{_cause(error)}, but this study needs no model from it"
                return Finding("Hub", "note", text)
            # Outside a study any model may be needed, unless the user has chosen to stay offline.
            fix = _fix("NAME")
            return Finding(
                "Hub", "note" if constants.HF_HUB_OFFLINE else "FAILED", _cause(error), fix
            )
    return Finding("Hub", "ok", "the model hub answers")


def _model_finding(name: str, error: Exception) -> Finding:
    if isinstance(error, GatedRepoError | RepositoryNotFoundError):
        fix = "Correct model.pretrained, or for a private model log in: hf auth login"
        return Finding("Hub", "FAILED", f"it has no model '{name}' that is open to you", fix)
    return Finding("Hub", "FAILED", _cause(error), _fix(name))


def _cause(error: Exception) -> str:
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE shuts the model hub off"
    detail = str(error).strip().partition("\n")[0] or type(error).__name__
    hub = f"the model hub at {constants.ENDPOINT} ({detail:.100})"
    if isinstance(error, HfHubHTTPError):
        return f"an error comes from {hub}"
    return f"there is no network to {hub}"


def _fix(name: str) -> str:
    return (
        "Check HF_ENDPOINT and https_proxy. Or on a machine with a network that shares "
        f"{constants.HF_HUB_CACHE}: hf download {shlex.quote(name)}"
    )


def models_to_download(study: Study) -> dict[str, str]:
    """The hub's name for each `pretrained` of the study that is neither a folder nor cached."""
    names = {}
    for model in (run.model for run in study.runs):
        name = model.settings.get("pretrained")
        if name and not (study.code.root / name).is_dir():
            names[name] = f"timm/{name}" if model.name == "timm" and "/" not in name else name
    return {given: name for given, name in names.items() if not _is_cached(name)}


def _is_cached(name: str) -> bool:
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return False
    return any(file.suffix in WEIGHTS for file in Path(config).parent.iterdir())
