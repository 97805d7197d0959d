"""A tiny ViT in a folder, so that frozen backbones are tested without the network."""

import json


def write_image_encoder(folder, side=8, seed=0):
    import torch
    import transformers

    sizes = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 48, "initializer_range": 0.2}
    torch.manual_seed(seed)
    config = transformers.ViTConfig(**sizes, image_size=side, patch_size=side // 2)
    (model := transformers.ViTModel(config, add_pooling_layer=False)).save_pretrained(folder)
    processor = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": side}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model.eval()


def features_by_hand(model, images):
    """Of grey uint8 images of the model's own size."""
    import torch

    pixels = torch.tensor(images).permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 127.5 - 1
    with torch.no_grad():
        return model(pixels).last_hidden_state[:, 0].numpy()
