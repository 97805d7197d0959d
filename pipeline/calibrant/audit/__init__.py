"""`calibrant audit`: judging the saved predictions of any model. Nothing here imports torch."""
