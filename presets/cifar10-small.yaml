# CIFAR-10 against SVHN at a size for two CPU cores: 10,000 of its images and a small ResNet.
# Every key is described in the manual's page on params.yaml.

data:
  name: cifar10
  path: data/sources/cifar10.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 8000
  validation_size: 2000              # other training images; they fit temperatures and pick coefficients
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: resnet                       # pre-activation
  widths: [32, 64, 128]              # channels of each stage
  blocks: [1, 1, 1]                  # residual blocks in each stage
  stem_stride: 2

recipe:
  epochs: 30
  batch_size: 128
  optimizer: sgd
  learning_rate: 0.4
  momentum: 0.9
  weight_decay: 1.0e-4
  clip_norm: 1.0                     # of all gradients together
  warmup: 0.0667                     # share of the run: 2 epochs of 30
  schedule: step
  milestones: [0.7, 0.9]             # shares of the run at which the rate is multiplied...
  milestone_factor: 0.1              # ...by this
  crop_padding: 4
  flip: true
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2]

# NAME=λ, in loss = cross-entropy + λ · penalty. List a method twice or more to search its λ.
# These are the coefficients that Joo and Chung selected for ResNet-50 on CIFAR-10.
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.01                          # L1 norm of the logits
  - l2=0.003                         # squared L2 norm of the logits
  - sw1=0.001                        # sliced Wasserstein distance to a standard normal
  - per=0.03                         # projected error function regularisation

methods:
  l1:
    reduction: sum                   # over classes
  l2:
    reduction: mean                  # over classes
  sw1:
    projections: 256                 # random directions, drawn anew each step
    reduction: sum                   # over the batch
  per:
    projections: 256
    reduction: mean                  # over the batch

select:
  metric: nll                        # on validation data: nll, accuracy, brier or ece

evaluate:
  ece_bins: 15

figures:
  formats: [png, pdf]
  dpi: 200
