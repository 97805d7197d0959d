"""How a model is trained. The keys are flat so that a run's name can override any of them."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from calibrant.config.base import BaseSettings

Share = Annotated[float, Field(ge=0, le=1)]


class Recipe(BaseSettings):
    epochs: PositiveInt
    batch_size: Annotated[int, Field(ge=2)] = 128  # batch norm needs two samples
    accumulation: PositiveInt = 1
    optimizer: Literal["sgd", "adam", "lamb", "muon"] = "sgd"
    loss: Literal["cross_entropy", "binary_cross_entropy"] = "cross_entropy"
    learning_rate: PositiveFloat = 0.1
    head_learning_rate: PositiveFloat | None = None
    vector_learning_rate: PositiveFloat | None = None
    base_batch_size: PositiveInt | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 0.0
    decay_mode: Literal["coupled", "decoupled", "fixed"] = "coupled"
    decay_vectors: bool = True
    clip_norm: PositiveFloat | None = None
    warmup: Share = 0.0
    schedule: Literal["step", "cosine", "linear", "constant"] = "step"
    milestones: list[Share] = Field(default=[0.5, 0.75])
    milestone_factor: PositiveFloat = 0.1
    crop_padding: NonNegativeInt = 0
    crop_scale: Annotated[float, Field(gt=0, le=1)] | None = None
    flip: bool | Literal["alternating"] = False
    mixup: NonNegativeFloat = 0.0
    cutmix: NonNegativeFloat = 0.0
    randaugment: Annotated[int, Field(ge=0, le=10)] = 0
    randaugment_std: Annotated[float, Field(ge=0, le=10)] = 0.5
    randaugment_ops: PositiveInt = 2
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    keep: Literal["last", "best"] = "last"
    head_start: Literal["solved", "random"] = "solved"  # of a linear head on frozen features
