"""A study's folder: making one, checking its settings, and planning each stage."""
