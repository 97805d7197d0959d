"""Readers: one file for each built-in set, and for each layout of a user's own data."""
