"""Deterministic uncertainty estimation (van Amersfoort et al., 2021)."""

USES = ["spectral_norm=3", "spectral_batch_norm=3", "variational_gp"]
