"""A toy corpus, and a tiny BERT in a folder, so that text is tested without the network."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from calibrant.io.storage.samples import Samples

TOPICS = {
    "pets": ["cat", "dog", "fur"],
    "space": ["moon", "star", "orbit"],
    "food": ["rice", "soup", "salt"],
}
FILLER = ["the", "a", "of", "and"]
VOCABULARY = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *FILLER,
    *(w for words in TOPICS.values() for w in words),
]


def corpus(count, seed=0):
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % len(TOPICS)
    words = [3 * list(TOPICS.values())[label] + FILLER for label in labels]
    texts = [" ".join(generator.choice(each, generator.integers(4, 12))) for each in words]
    return Samples.of_texts(texts, labels, tuple(TOPICS))


def write_text_parquet(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [samples.classes[label] for label in samples.labels]
    pq.write_table(
        pa.table({"text": list(samples.inputs), "label": samples.labels, "label_text": names}), path
    )
    return path


def write_encoder(folder, kind="bert", **larger):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 32, "initializer_range": 0.2, "max_position_embeddings": 32}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(VOCABULARY), **sizes | larger)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder
