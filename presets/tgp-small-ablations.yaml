# TGP's ablations of α and of size, and TGP with a logit penalty, on tgp-small's ViT and data.

data:
  name: cifar10
  path: data/sources/cifar10.yaml    # downloaded; or a local copy
  train_size: 9000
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
  - tgp=10                           # α, as in tgp-small
  - alpha_1                          # α = 1
  - alpha_100                        # as in the authors' code
  - alpha_1000                       # α = 1000
  - wide=10                          # twice the width
  - with_per                         # TGP and PER together

methods:
  tgp: {baseline: tgp}
  alpha_1: {use: [tgp=1], baseline: tgp}
  alpha_100: {use: [tgp=100], baseline: tgp}
  alpha_1000: {use: [tgp=1000], baseline: tgp}
  wide: {use: [tgp], model: {width: 128}, recipe: {learning_rate: 0.001}, baseline: tgp}
  with_per: {use: [tgp=10, per=0.03], baseline: tgp}

evaluate:
  ensembles: []                     # rows whose seeds are pooled into a deep ensemble
