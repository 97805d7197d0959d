"""From saved predictions to results. Nothing here imports torch."""
