# Ye, Ma and Cao, Table 1: TGP-S on CIFAR-10 against SVHN and CIFAR-100, for GPUs.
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
  name: resnet                       # WRN-28-10, for the baselines
  widths: [160, 320, 640]
  blocks: [4, 4, 4]
  stem_width: 16

recipe:                              # Zagoruyko and Komodakis's, without Nesterov's momentum
  epochs: 200
  batch_size: 128
  optimizer: sgd
  learning_rate: 0.1
  momentum: 0.9
  weight_decay: 5.0e-4
  schedule: step
  milestones: [0.3, 0.6, 0.8]        # shares of the run at which the rate is multiplied...
  milestone_factor: 0.2              # ...by this
  crop_padding: 4
  flip: true
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2, 3, 4]

runs:
  - vanilla                          # WRN-28-10; its five seeds are the ensemble
  - duq=0.5                          # λ of the gradient penalty
  - due                              # with a bound of 3 on convolutions and batch norm
  - sngp=6                           # bound on each layer's norm
  - vit                              # the plain ViT-S, which the paper's table lacks
  - tgp=100                          # α of CoBiLiR attention

methods:
  gp_head:
    features: 1024                   # random Fourier features
    length_scale: 1.0
    amplitude: 1.0
    ridge: 1.0
    factors: [1, 2, 5, 10, 20, 50, 100] # mean-field; one is chosen on validation data
  sngp: {factors: [20]}              # SNGP's own for this set
  duq: {sigma: 0.1, gamma: 0.999}
  due: {inducing_points: 10, samples: 32}
  vit:
    use: [vanilla]
    model:
      name: vit
      size: s
      patch: 16
      image_size: 224                # resized by batch, on the device
      pretrained: timm/deit_small_patch16_224.fb_in1k # on the model hub, or a folder
    recipe:                          # A3
      epochs: 100
      batch_size: 512
      optimizer: lamb
      loss: binary_cross_entropy
      learning_rate: 0.004
      weight_decay: 0.02
      decay_vectors: false           # biases and norms do not decay
      clip_norm: 1.0
      warmup: 0.05                   # share of the run: 5 epochs of 100
      schedule: cosine
      crop_padding: 4
      flip: true
      mixup: 0.1
      cutmix: 1.0
      randaugment: 6                 # magnitude
      randaugment_std: 0.5
  tgp: {use: [vit, cobilir, gp_head], baseline: vit}

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 10                       # as in the authors' code
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble

# The paper's figures, as fractions. It copies all rows but TGP's from other papers.
published:
  source: Ye, Ma and Cao, Table 1
  setting:                           # the paper's, to say what differs here
    data: cifar10
    test_samples: 10000
    epochs: 100
    seeds: 5
    differences:
      - TGP starts from DeiT's weights, and the paper's from its own pretraining
      - the paper copies its baselines' figures from other papers
  rows:
    ensemble: {accuracy: 0.966, ece: 0.01, nll: 0.114, ood.svhn.auroc: 0.967, ood.svhn.aupr: 0.964, ood.cifar100.aupr: 0.888}
    duq: {accuracy: 0.947, ece: 0.034, nll: 0.239, ood.svhn.auroc: 0.94, ood.svhn.aupr: 0.973, ood.cifar100.aupr: 0.854}
    due: {accuracy: 0.956, ece: 0.018, nll: 0.187, ood.svhn.auroc: 0.958}
    sngp: {accuracy: 0.959, ece: 0.018, nll: 0.138, ood.svhn.auroc: 0.94, ood.svhn.aupr: 0.99, ood.cifar100.aupr: 0.905}
    tgp: {accuracy: 0.972, ece: 0.012, nll: 0.1, ood.svhn.auroc: 0.983, ood.cifar100.auroc: 0.914, ood.svhn.aupr: 0.993, ood.cifar100.aupr: 0.911}
