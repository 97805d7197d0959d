"""Real pretrained models, for machines that can reach the model hub."""

import pytest
from huggingface_hub import hf_hub_download


def download_or_skip(name):
    try:
        hf_hub_download(name, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
