"""Loading configurations, tokenizers and encoders from transformers, for text and image models.

Code that a hub repository brings along is never run.
"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
import transformers.modeling_utils  # The slow part, named so that `calibrant run` loads it once.
from torch import Tensor

from calibrant.errors import SettingError
from calibrant.models._hub import Loaded, cache_first, cached_folder, loading


def quietly_loading(name: str) -> AbstractContextManager[None]:
    # Otherwise every run lists the weights of the pretraining heads, which it rightly leaves out.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return loading(name)


def quietly(name: str, load: Callable[[str], Loaded], needs: str = "config.json") -> Loaded:
    """Call `load` as `cache_first` does, without the log lines and bars of transformers."""
    with quietly_loading(name):
        return cache_first(name, load, needs)


def read_config(name: str) -> Any:
    return quietly(name, partial(transformers.AutoConfig.from_pretrained, trust_remote_code=False))


def describe(config: Any) -> dict[str, Any]:
    """The configuration as JSON. It is saved with the model, which then opens without the hub."""
    described: dict[str, Any] = json.loads(config.to_json_string(use_diff=False))
    described.pop("_name_or_path", None)
    return described


def text_model(name: str) -> tuple[Any, dict[str, Any], int]:
    """A text model's configuration, its tokenizer as preprocessing, and its limit on tokens."""

    def read_tokenizer(source: str) -> Any:
        found: Any = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        # Without its files, a tokenizer is built all the same, and knows hardly a token.
        folder = cached_folder(source) or Path(source)
        vocabularies = {"tokenizer.json", *found.vocab_files_names.values()}
        has_files = any((folder / file).is_file() for file in vocabularies)
        if not has_files or not hasattr(found, "backend_tokenizer"):
            raise SettingError("model.pretrained", f"'{name}' has no tokenizer files.")
        return found

    config = read_config(name)
    tokenizer = quietly(name, read_tokenizer, needs="tokenizer_config.json")
    saved = tokenizer.backend_tokenizer.to_str()
    positions = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
    limit = min(positions, tokenizer.model_max_length)
    return config, {"tokenizer": saved, "pad_id": tokenizer.pad_token_id or 0}, limit


def build_encoder(described: dict[str, Any]) -> Any:
    """An encoder with random weights, from a configuration that `describe` gave."""
    config = transformers.AutoConfig.for_model(**described)
    return transformers.AutoModel.from_config(config, dtype=torch.float32)


def pretrained_encoder(name: str) -> Any:
    load = transformers.AutoModel.from_pretrained
    return quietly(name, partial(load, dtype=torch.float32, trust_remote_code=False))


def pooled(output: Any) -> Tensor:
    """One feature vector a sample: the pooler's output, or without a pooler the first token's."""
    features = getattr(output, "pooler_output", None)
    found: Tensor = output.last_hidden_state[:, 0] if features is None else features.flatten(1)
    return found
