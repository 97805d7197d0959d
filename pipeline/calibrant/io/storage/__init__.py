"""Reads and writes the files that stages hand to each other. Each format has a version."""
