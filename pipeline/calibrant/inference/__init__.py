"""From a saved model to its predictions."""
