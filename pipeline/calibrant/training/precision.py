"""Chooses the floating-point type that the backbone trains in. The head stays in float32."""

import torch

from calibrant.errors import SettingError

FIRST_CUDA_GENERATION_WITH_BFLOAT16 = 8


def resolve_precision(requested: str, device: torch.device) -> str:
    """The type to train in. `auto` becomes the fastest that the hardware computes natively."""
    native = has_bfloat16(device)
    if requested == "auto":
        if native:
            return "bfloat16"
        return "float16" if device.type == "cuda" else "float32"
    if requested == "bfloat16" and device.type == "cuda" and not native:
        raise SettingError("recipe.precision", "this GPU has no bfloat16. Use auto or float16.")
    return requested


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. PyTorch's checks also count emulation, which is slow."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= FIRST_CUDA_GENERATION_WITH_BFLOAT16
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def autocast(precision: str, device: torch.device) -> torch.autocast:
    if precision == "float32":
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype=getattr(torch, precision))
