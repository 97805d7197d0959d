# TGP on CIFAR-10, pretrained on CIFAR-100 against from scratch, on tgp-small's ViT and half its data.
# First run the preset tgp-small-cifar100, in a folder of that name beside this study.

data:
  name: cifar10
  path: data/sources/cifar10.yaml    # downloaded; or a local copy
  train_size: 4500
  validation_size: 1000              # other training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy
  cifar100:
    path: data/sources/cifar100.yaml

model:
  name: vit
  size: mini                         # width 64, depth 4, 4 heads
  mlp_ratio: 2
  patch: 8                           # 16 patches and the class token

recipe:
  epochs: 12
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
  - scratch=10                       # from random weights; α
  - tgp=10                           # pretrained

methods:
  scratch: {use: [tgp], model: {weights: null}, baseline: scratch}
  tgp:
    model: {weights: ../tgp-small-cifar100/out/models/tgp=10/seed-0}
    baseline: scratch

evaluate:
  ensembles: []                     # rows whose seeds are pooled into a deep ensemble
