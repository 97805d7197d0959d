"""Sources, readers and splits. Nothing here imports torch."""
