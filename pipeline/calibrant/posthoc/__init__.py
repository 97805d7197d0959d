"""What is fitted to a model's predictions after training: calibrators, detectors and promises.

It all runs on NumPy. Only the ONNX forms use torch, and they import it when they are called.
"""
