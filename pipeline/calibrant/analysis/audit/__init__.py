"""`calibrant audit`: reads and judges the saved predictions of any model, without torch."""
