# Ye, Ma and Cao's ablation of modules under ViT-Ti, on CIFAR-10, for GPUs.
# The paper pretrains TGP itself on ImageNet-1K. This starts from DeiT's ImageNet-1K weights, which
# were learned with dot-product attention, so CoBiLiR's layers are new and meet only CIFAR.

data:
  name: cifar10
  path: data/sources/cifar10.yaml    # downloaded; or a local copy
  validation_size: 5000              # of the 50,000 training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # far
  cifar100:
    path: data/sources/cifar100.yaml # near

model:
  name: vit
  size: ti
  patch: 16
  image_size: 224                    # resized by batch, on the device
  pretrained: timm/deit_tiny_patch16_224.fb_in1k # on the model hub, or a folder

recipe:                              # A3
  epochs: 100
  batch_size: 512
  optimizer: lamb
  loss: binary_cross_entropy
  learning_rate: 0.004
  weight_decay: 0.02
  decay_vectors: false               # biases and norms do not decay
  clip_norm: 1.0
  warmup: 0.05                       # share of the run: 5 epochs of 100
  schedule: cosine
  crop_padding: 4
  flip: true
  mixup: 0.1
  cutmix: 1.0
  randaugment: 6                     # magnitude
  randaugment_std: 0.5
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2, 3, 4]

runs:
  - vanilla                          # the plain ViT
  - gp_head                          # the Gaussian-process head alone: the paper's SNGP here
  - cobilir=100                      # CoBiLiR attention alone, and its α
  - tgp=100                          # both
  - duq=0.5                          # DUQ's head; λ of its gradient penalty
  - due                              # DUE's head

methods:
  gp_head:
    features: 1024                   # random Fourier features
    length_scale: 1.0
    amplitude: 1.0
    ridge: 1.0
    factors: [1, 2, 5, 10, 20, 50, 100] # mean-field; one is chosen on validation data
  duq: {sigma: 0.1, gamma: 0.999}
  due: {use: [variational_gp], inducing_points: 10, samples: 32} # no spectral bound

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 10                       # as in the authors' code
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
