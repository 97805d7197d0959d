"""A classifier from a folder that timm or transformers saved, all but its last linear layer.

That layer becomes the head, so the features are what the classifier itself made its logits from.
"""

import json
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


class Settings(BaseSettings):
    pretrained: str
    modality: Literal["image", "text"]
    image_size: int | None
    max_tokens: int | None


class SavedWhole(Backbone):
    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings, self._preprocessing = settings, preprocessing
        if "config" in preprocessing:
            config = transformers.AutoConfig.for_model(**preprocessing["config"])
            self.network = _auto_class(settings).from_config(config, dtype=torch.float32)
        else:
            arguments = preprocessing["arguments"]
            self.network = timm.create_model(preprocessing["architecture"], **arguments)
        self.width = _take_head(self.network).in_features

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        """With the `classes`, where the folder names them."""
        folder, side = settings.pretrained, settings.image_size
        config = json.loads(Path(folder, "config.json").read_bytes())
        if "pretrained_cfg" in config:
            own = timm_model.Settings(pretrained=folder)
            found = timm_model.Timm.fixed_preprocessing(own)
            count = config.get("num_classes") or config["pretrained_cfg"].get("num_classes")
            found["arguments"] |= {"num_classes": count} if count else {}
            found["arguments"] |= {k: config[k] for k in ("global_pool",) if config.get(k)}
            return found | {"side": side or found["own_side"], "classes": config.get("label_names")}
        if settings.modality == "text":
            described, found, limit = text_model(folder)
            found["config"] = describe(described)
            found["max_tokens"] = min(settings.max_tokens or MOST_TOKENS, limit)
        else:
            found = _image_preprocessing(folder, side)
        labels = found["config"]["id2label"]
        names = [labels[at] for at in sorted(labels, key=int)]
        return found | {"classes": None if names[0] == "LABEL_0" else names}

    def load_whole(self, inputs: Any) -> nn.Linear:
        """Returns the head. On these inputs, the two parts must give what the whole does."""
        folder = self.settings.pretrained
        self.network, missing = quietly(folder, self._read)
        if missing:
            raise CalibrantError(
                f"{folder} is no trained classifier: it lacks {missing[0]}. To train a head on it, "
                "name it as model.pretrained."
            )
        with torch.no_grad():
            logits, head = self.eval()(inputs), _take_head(self.network)
            try:
                is_same = torch.allclose(head(self(inputs)), logits, atol=1e-4)
            except RuntimeError:
                is_same = False
        if not is_same:
            raise CalibrantError(
                f"{folder} does not end in one linear layer. Import its saved predictions instead."
            )
        return head

    def _read(self, folder: str) -> tuple[Any, list[str]]:
        """The network, and the tensors that the folder lacks."""
        if "config" not in self._preprocessing:
            return timm.create_model(f"local-dir:{folder}", pretrained=True), []
        network, report = _auto_class(self.settings).from_pretrained(
            folder, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        return network, sorted(report["missing_keys"])

    def forward(self, inputs: Any) -> Tensor:
        if isinstance(inputs, dict):
            output = self.network(**inputs)
        else:
            output = self.network(as_processed(inputs, self._preprocessing))
        features: Tensor = getattr(output, "logits", output)
        return features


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
    layers = {name: each for name, each in network.named_modules() if isinstance(each, nn.Linear)}
    if not layers:
        raise CalibrantError("the model has no linear layer. Import its saved predictions instead.")
    network.set_submodule(last := [*layers][-1], nn.Identity())
    return layers[last]
