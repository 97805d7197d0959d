"""What is fitted to a model's predictions after training. Nothing here imports torch."""
