"""A study's folder: making one, finding it, and upgrading its copy of the code."""
