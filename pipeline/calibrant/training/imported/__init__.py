"""Checkpoints that were trained elsewhere, as models like those that `train` leaves."""
