"""Rows that train nothing: checkpoints and saved predictions, as `predict` would leave them."""
