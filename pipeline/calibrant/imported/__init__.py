"""Turns outside checkpoints and saved predictions into rows of a study, which train nothing."""
