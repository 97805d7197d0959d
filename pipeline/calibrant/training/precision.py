"""Which floating-point type the backbone trains in."""

import torch

from calibrant.errors import CalibrantError

FIRST_CUDA_GENERATION_WITH_BFLOAT16 = 8


def resolve_precision(requested: str, device: torch.device) -> str:
    """`auto` becomes the fastest type that the hardware computes natively."""
    native = has_bfloat16(device)
    if requested == "auto":
        return "bfloat16" if native else "float16" if device.type == "cuda" else "float32"
    if requested == "bfloat16" and device.type == "cuda" and not native:
        raise CalibrantError(
            "params.yaml: recipe.precision: this GPU has no bfloat16. Use auto or float16."
        )
    return requested


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. PyTorch's own checks also count emulation, which is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= FIRST_CUDA_GENERATION_WITH_BFLOAT16
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def autocast(precision: str, device: torch.device) -> torch.autocast:
    if precision == "float32":
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype=getattr(torch, precision))
