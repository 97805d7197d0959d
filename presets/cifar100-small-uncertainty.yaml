# Joo and Chung's Table 3 and Figures 1, 3 and 4, at the size of cifar100-small.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy
  train_size: 10000
  validation_size: 5000              # other training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: resnet                       # pre-activation; 319,876 parameters
  widths: [32, 64, 128]
  blocks: [1, 1, 1]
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

runs:
  - vanilla                          # cross-entropy alone
  - l1=0.003                         # λ of the L1 norm of the logits
  - l2=0.01                          # λ of their squared L2 norm
  - sw1=0.003                        # λ of the sliced Wasserstein distance
  - per=1.0                          # λ of PER
  - mc_dropout=0.1                   # dropout rate; add others to select one on validation data

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}
  mc_dropout: {passes: 10}           # the default, 100, takes longer than training; a change trains nothing

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
  temperature: test_halves           # the paper's protocol, which uses test data; or validation
