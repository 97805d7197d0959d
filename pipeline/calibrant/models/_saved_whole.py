"""The backbone of an imported classifier, from a folder that timm or transformers saved.

It is the whole classifier except its last linear layer. That layer becomes the head, so the
features are what the classifier itself made its logits from.
"""

import json
import re
from pathlib import Path
from typing import Any, Literal

import timm
import torch
import transformers
from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.models import Backbone, image_encoder
from calibrant.models import timm as timm_model
from calibrant.models._hugging_face import describe, quietly, read_config, text_model
from calibrant.models._image_processor import as_processed

MOST_TOKENS = 512  # unless more are asked for
# Layers of the pretrained model that a classifier may have been saved with, and does not use.
OF_PRETRAINING = re.compile(r"(^|\.)(pooler|lm_head|cls|mask_token|position_ids)(\.|$)")


class Settings(BaseSettings):
    pretrained: str
    modality: Literal["image", "text"]
    image_size: int | None
    max_tokens: int | None


class SavedWhole(Backbone):
    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings, self._preprocessing = settings, preprocessing
        if "config" in preprocessing:  # Only a model of transformers has one.
            config = transformers.AutoConfig.for_model(**preprocessing["config"])
            self.network = _auto_class(settings).from_config(config, dtype=torch.float32)
        else:
            arguments = preprocessing["arguments"]
            self.network = timm.create_model(preprocessing["architecture"], **arguments)
        self.width = _take_head(self.network).in_features

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        """The folder's preprocessing, and under `classes` the names of its outputs or None."""
        folder, side = settings.pretrained, settings.image_size
        config = json.loads(Path(folder, "config.json").read_bytes())
        if "pretrained_cfg" in config:
            return _timm_preprocessing(folder, side, config)
        if settings.modality == "text":
            described, found, limit = text_model(folder)
            found["config"] = describe(described)
            found["max_tokens"] = min(settings.max_tokens or MOST_TOKENS, limit)
        else:
            found = _image_preprocessing(folder, side)
        labels = found["config"]["id2label"]
        names = [labels[at] for at in sorted(labels, key=int)]
        are_placeholders = names[0] == "LABEL_0"
        return found | {"classes": None if are_placeholders else names}

    def load_whole(self, inputs: Any) -> tuple[nn.Linear, list[str]]:
        """Load the folder's weights. Return the head, and the names of tensors that were not used.

        On `inputs`, the backbone and the head together must give the classifier's own logits.
        """
        folder = self.settings.pretrained
        self.network, missing, unused = quietly(folder, self._read)
        if missing:
            raise CalibrantError(
                f"{folder} is no trained classifier: it lacks {missing[0]}. To train a head on it, "
                "name it as model.pretrained."
            )
        with torch.no_grad():
            logits = self.eval()(inputs)
            head = _take_head(self.network)
            try:
                is_same = torch.allclose(head(self(inputs)), logits, atol=1e-4)
            except RuntimeError:
                is_same = False
        if not is_same:
            raise CalibrantError(
                f"{folder} does not end in one linear layer. Import its saved predictions instead."
            )
        return head, unused

    def _read(self, folder: str) -> tuple[Any, list[str], list[str]]:
        """The network, the tensors that the folder lacks, and those that the network has not."""
        if "config" not in self._preprocessing:
            return timm.create_model(f"local-dir:{folder}", pretrained=True), [], []
        network, report = _auto_class(self.settings).from_pretrained(
            folder, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        unused = [name for name in report["unexpected_keys"] if not OF_PRETRAINING.search(name)]
        return network, sorted(report["missing_keys"]), sorted(unused)

    def forward(self, inputs: Any) -> Tensor:
        if isinstance(inputs, dict):
            output = self.network(**inputs)
        else:
            output = self.network(as_processed(inputs, self._preprocessing))
        features: Tensor = getattr(output, "logits", output)
        return features


def _timm_preprocessing(folder: str, side: int | None, config: dict[str, Any]) -> dict[str, Any]:
    found = timm_model.Timm.fixed_preprocessing(timm_model.Settings(pretrained=folder))
    if count := config.get("num_classes") or config["pretrained_cfg"].get("num_classes"):
        found["arguments"]["num_classes"] = count
    if config.get("global_pool"):
        found["arguments"]["global_pool"] = config["global_pool"]
    return found | {"side": side or found["own_side"], "classes": config.get("label_names")}


def _image_preprocessing(folder: str, side: int | None) -> dict[str, Any]:
    if not any(Path(folder).glob("*processor_config.json")):
        config = describe(read_config(folder))
        return {"config": config, "side": side or config.get("image_size", 224)}
    own = image_encoder.Settings(pretrained=folder, image_size=side)
    return image_encoder.ImageEncoder.fixed_preprocessing(own)


def _auto_class(settings: Settings) -> Any:
    if settings.modality == "text":
        return transformers.AutoModelForSequenceClassification
    return transformers.AutoModelForImageClassification


def _take_head(network: nn.Module) -> nn.Linear:
    """Replace the last linear layer by the identity, and return that layer."""
    layers = {name: each for name, each in network.named_modules() if isinstance(each, nn.Linear)}
    if not layers:
        raise CalibrantError("the model has no linear layer. Import its saved predictions instead.")
    last = list(layers)[-1]
    network.set_submodule(last, nn.Identity())
    return layers[last]
