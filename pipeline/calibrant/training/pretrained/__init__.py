"""Backbones that were trained elsewhere: starting from one, or keeping one frozen."""
