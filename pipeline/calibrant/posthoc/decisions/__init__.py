"""Rules for acting on a prediction, fitted on samples that the model did not train on."""
