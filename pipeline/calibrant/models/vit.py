"""The Vision Transformer (Dosovitskiy et al., 2021). The part `cobilir` replaces its attention."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from calibrant.errors import SettingError
from calibrant.models import Backbone
from calibrant.models._resizing import resize
from calibrant.models._transformer import build_transformer
from calibrant.models._transformer_settings import TransformerSettings
from calibrant.models._vit_checkpoint import Checkpoint

MODALITY = "image"


class Settings(TransformerSettings):
    patch: PositiveInt = 4
    image_size: PositiveInt | None = None  # images are resized to this; by default they are not
    pretrained: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _whole_patches(self) -> Self:
        if self.image_size and self.image_size % self.patch:
            raise ValueError(f"image_size {self.image_size} is no multiple of patch {self.patch}")
        return self


class ViT(Backbone):
    """(m, C, H, W) to (m, width): the class token, after the last LayerNorm."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        height, width, _ = preprocessing["shape"]
        self.size = (settings.image_size or height, settings.image_size or width)
        if any(side % settings.patch for side in self.size):
            raise SettingError(
                "model.patch",
                f"{settings.patch} does not divide images of {height}×{width} pixels. Change it, "
                "or set model.image_size.",
            )
        self.transformer = build_transformer(
            settings,
            preprocessing.get("norm_eps", 1e-6),
            img_size=self.size,
            patch_size=settings.patch,
            in_chans=len(preprocessing["mean"]),
        )
        self.width = self.transformer.embed_dim

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        if settings.pretrained is None:
            return {}
        return Checkpoint(settings.pretrained).preprocessing(settings.dimensions)

    def load_pretrained(self) -> None:
        if self.settings.pretrained is not None:
            Checkpoint(self.settings.pretrained).load_into(self.transformer)

    def misfit(self, theirs: dict[str, Any]) -> str | None:
        return self.settings.misfit(theirs)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.transformer(resize(images, self.size))
        return features
