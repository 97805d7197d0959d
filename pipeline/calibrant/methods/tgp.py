"""The Transformer Gaussian Process (Ye, Ma and Cao). The run's coefficient is CoBiLiR's α."""

USES = ["cobilir", "gp_head"]
