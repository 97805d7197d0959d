"""The spectral-normalised Gaussian process (Liu et al., 2020). The coefficient is the bound."""

USES = ["spectral_norm", "gp_head"]
