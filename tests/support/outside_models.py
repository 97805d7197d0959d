"""Classifiers that plain PyTorch trains, and what they give there."""

import numpy as np
import timm
import torch
from torch.nn.functional import cross_entropy

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
ARCHITECTURE = "test_resnet"


def pixels(images, mean, std):
    scaled = torch.tensor(np.asarray(images)).permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255
    return (scaled - torch.tensor(mean).view(-1, 1, 1)) / torch.tensor(std).view(-1, 1, 1)


def logits_of(model, inputs):
    output = model(**inputs) if isinstance(inputs, dict) else model(inputs)
    return getattr(output, "logits", output)


def fitted(model, inputs, labels, steps=40, rate=0.01):
    optimizer = torch.optim.Adam(model.train().parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        cross_entropy(logits_of(model, inputs), torch.as_tensor(labels)).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


def trained_timm(images, labels, seed=0):
    torch.manual_seed(seed)
    model = timm.create_model(ARCHITECTURE, num_classes=int(labels.max()) + 1)
    return fitted(model, pixels(images, **IMAGENET), labels)
