"""Tables as people save them, for texts to train on and predictions to audit."""
