"""The files that stages hand to each other. Each format carries a version."""
