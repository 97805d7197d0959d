"""Any of timm's architectures, pretrained or new. A saved model opens without the model hub."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import timm
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.errors import SettingError
from calibrant.messages import nearest
from calibrant.models import Backbone
from calibrant.models._hub import cache_first, model_file
from calibrant.models._resizing import resize

MODALITY = "image"


class Settings(BaseSettings):
    pretrained: Annotated[str, Field(min_length=1)] | None = None
    architecture: Annotated[str, Field(min_length=1)] | None = None
    image_size: PositiveInt | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0  # on the features, before the head

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.pretrained is None) == (self.architecture is None):
            raise ValueError(
                "give either `pretrained`, such as timm/resnet18.a1_in1k, or for new weights "
                "`architecture`, such as resnet18"
            )
        return self


class Timm(Backbone):
    """(m, C, H, W) to (m, width): what timm's own classifier would be given."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        height, width, _ = preprocessing["shape"]
        self.size = (settings.image_size or height, settings.image_size or width)
        architecture, channels = preprocessing["architecture"], len(preprocessing["mean"])
        self._options: dict[str, Any] = {"num_classes": 0, "in_chans": channels}
        try:
            described = timm.get_pretrained_cfg(architecture)
            if described is not None and described.fixed_input_size:
                self._options["img_size"] = self.size
            arguments = preprocessing["arguments"] | self._options
            self.network = timm.create_model(architecture, **arguments)
            with torch.no_grad():
                self.width = self.network.eval()(torch.zeros(1, channels, *self.size)).shape[1]
        except (AssertionError, RuntimeError, TypeError) as error:
            raise SettingError(
                "model",
                f"{architecture} cannot take images of {self.size[0]}×{self.size[1]} pixels "
                f"({error}). Set model.image_size.",
            ) from error
        self.network.train()
        self.dropout = nn.Dropout(settings.dropout)

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        if settings.pretrained is None:
            if not timm.is_model(settings.architecture):
                raise SettingError(
                    "model.architecture",
                    f"timm has no '{settings.architecture}'. "
                    f"{nearest(settings.architecture, timm.list_models())}",
                )
            return {"architecture": settings.architecture, "arguments": {}}
        config = cache_first(
            _full_name(settings.pretrained),
            lambda source: json.loads(model_file(source, "config.json").read_bytes()),
        )
        if "pretrained_cfg" not in config:
            raise SettingError(
                "model.pretrained",
                f"'{settings.pretrained}' is not one of timm's. For a model of transformers, set "
                "model.name to image_encoder.",
            )
        return {
            "architecture": config["architecture"],
            "arguments": config.get("model_args", {}),
            "side": settings.image_size,
            "own_side": config["pretrained_cfg"].get("input_size", [None])[-1],
            "mean": config["pretrained_cfg"]["mean"],
            "std": config["pretrained_cfg"]["std"],
        }

    @staticmethod
    def usual_standardisation(settings: Settings) -> dict[str, Any]:
        usual = settings.architecture and timm.get_pretrained_cfg(settings.architecture)
        return {"mean": list(usual.mean), "std": list(usual.std)} if usual else {}

    def load_pretrained(self) -> None:
        def load(source: str) -> None:
            kind = "local-dir" if Path(source).is_dir() else "hf-hub"
            found = timm.create_model(f"{kind}:{source}", pretrained=True, **self._options)
            self.network.load_state_dict(found.state_dict())

        if self.settings.pretrained:
            cache_first(_full_name(self.settings.pretrained), load)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.dropout(self.network(resize(images, self.size)))
        return features


def _full_name(name: str) -> str:
    """A name on the hub that has no owner is one of timm's own."""
    return name if "/" in name or Path(name).is_dir() else f"timm/{name}"
