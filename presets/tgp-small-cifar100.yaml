# TGP against the plain ViT on CIFAR-100, with tgp-small's ViT. Its first TGP is also what
# tgp-small-pretraining starts from.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy
  train_size: 20000
  validation_size: 2000              # other training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy
  cifar10:
    path: data/sources/cifar10.yaml

model:
  name: vit
  size: mini                         # width 64, depth 4, 4 heads
  mlp_ratio: 2
  patch: 8                           # 16 patches and the class token

recipe:
  epochs: 10
  batch_size: 64
  optimizer: adam
  learning_rate: 0.002
  weight_decay: 0.05
  decay_mode: decoupled              # with adam, this is AdamW
  decay_vectors: false               # biases and norms do not decay
  clip_norm: 1.0
  warmup: 0.1                        # share of the run
  schedule: cosine
  crop_padding: 2
  flip: true
  precision: float32                 # on a CPU, so small a ViT is slower in bfloat16

seeds: [0, 1, 2]

runs:
  - vanilla                          # the plain ViT
  - tgp=10                           # α

evaluate:
  ensembles: [vanilla]              # rows whose seeds are pooled into a deep ensemble
