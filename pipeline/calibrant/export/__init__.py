"""A row of a study as a model to deploy: writing its folder, and predicting with it."""
