"""A pretrained Hugging Face text encoder, such as BERT.

Its configuration and tokenizer are kept in the preprocessing, so a saved model opens without the
model hub. Code that a hub repository brings along is never run.
"""

from typing import Annotated, Any

import transformers
from pydantic import Field
from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.errors import SettingError
from calibrant.models import Backbone
from calibrant.models._hugging_face import (
    build_encoder,
    describe,
    pooled,
    pretrained_encoder,
    text_model,
)

MODALITY = "text"


class Settings(BaseSettings):
    pretrained: Annotated[str, Field(min_length=1)] = "google-bert/bert-base-uncased"
    max_tokens: Annotated[int, Field(ge=3)] = 256
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1  # on the features, before the head
    inner_dropout: Annotated[float, Field(ge=0, lt=1)] | None = None  # by default the encoder's own


class Encoder(Backbone):
    """Ids and a mask, each (m, T), to (m, width).

    The features are the pooler's output or the first token's, and when frozen the tokens' mean.
    """

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = build_encoder(preprocessing["config"])
        self.dropout = nn.Dropout(settings.dropout)
        self.width = self.encoder.config.hidden_size
        self._is_frozen = False

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        name = settings.pretrained
        config, tokenizer, limit = text_model(name)
        if config.is_encoder_decoder or _is_causal(config):
            raise SettingError(
                "model.pretrained",
                f"'{name}' is a {config.model_type}, not an encoder. Name one such as "
                "google-bert/bert-base-uncased.",
            )
        if settings.max_tokens > limit:
            raise SettingError(
                "model.max_tokens",
                f"{settings.max_tokens} is more than the {limit} that '{name}' reads. "
                f"Use {limit} or fewer.",
            )
        described = describe(config)
        if settings.inner_dropout is not None:
            for key, value in described.items():
                if "dropout" in key and isinstance(value, float):
                    described[key] = settings.inner_dropout
        return {"config": described, "max_tokens": settings.max_tokens, **tokenizer}

    def load_pretrained(self) -> None:
        self.encoder.load_state_dict(pretrained_encoder(self.settings.pretrained).state_dict())

    def freeze(self) -> None:
        """Switch to the tokens' mean. The first token and the pooler need fine-tuning."""
        super().freeze()
        self._is_frozen = True
        self.encoder.pooler = None

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        output = self.encoder(**inputs)
        if self._is_frozen:
            mask = inputs["attention_mask"][:, :, None]
            mean: Tensor = (output.last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
            return mean
        features: Tensor = self.dropout(pooled(output))
        return features


def _is_causal(config: Any) -> bool:
    """Whether tokens attend only to earlier ones, so that the first sees nothing of the text."""
    kind = type(config)
    only_causal = kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return bool(getattr(config, "is_decoder", False)) or (
        only_causal and kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    )
