"""Reading the files in which users saved a model's predictions."""
