# PER beside the usual training-time baselines, at the size of cifar100-small.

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

# Each method gets a grid of three, so that none wins on a larger tuning budget.
runs:
  - vanilla                          # cross-entropy alone
  - per=0.3                          # λ of PER
  - per=1.0                          # λ of PER
  - per=3.0                          # λ of PER
  - label_smoothing=0.05             # ε
  - label_smoothing=0.1              # ε
  - label_smoothing=0.2              # ε
  - mixup=0.1                        # α
  - mixup=0.2                        # α
  - mixup=0.4                        # α
  - focal=1                          # γ
  - focal=2                          # γ
  - focal=3                          # γ
  - logit_norm=0.01                  # τ
  - logit_norm=0.04                  # τ
  - logit_norm=0.1                   # τ

methods:
  per: {projections: 256, reduction: mean}

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
