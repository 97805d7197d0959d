# TGP, its ablations and its rivals at a size for two CPU cores: a small ViT from scratch on
# CIFAR-10, against SVHN (far) and CIFAR-100 (near). Every row has the same recipe and one run.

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
  epochs: 30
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
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2]

runs:
  - vanilla                          # the plain ViT
  - gp_head                          # the Gaussian-process head alone
  - cobilir=10                       # CoBiLiR attention alone, and its α
  - tgp=10                           # both
  - duq=0.1                          # DUQ's head; λ of its gradient penalty
  - due                              # DUE's head

methods:
  gp_head:
    features: 1024                   # random Fourier features
    length_scale: 1.0
    amplitude: 1.0
    ridge: 1.0
    factors: [1, 2, 5, 10, 20, 50, 100] # mean-field; one is chosen on validation data
  duq: {sigma: 0.1, gamma: 0.999}
  due: {use: [variational_gp], inducing_points: 10, samples: 32} # no spectral bound, as in TGP's ablation

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
