# PER beside the usual training-time baselines, on 5,000 images of CIFAR-100 and the whitened network.
# `calibrant run --until-decided` spares it most of the seeds.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 5000
  validation_size: 2000              # other training images; they fit temperatures and pick coefficients
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: whitened
  widths: [32, 64, 256]              # channels of each stage
  blocks: [1, 1, 1]                  # convolutions in each stage
  stem_stride: 2

recipe:
  epochs: 12
  batch_size: 200
  optimizer: muon
  learning_rate: 0.12                # of the filters
  momentum: 0.8
  vector_learning_rate: 2.0          # of batch norm's biases
  head_learning_rate: 0.3
  weight_decay: 2.0e-4               # of the head
  decay_vectors: false
  schedule: linear
  crop_padding: 1
  flip: alternating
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

evaluate:
  margin: 0.03                       # the smallest gain in NLL that is worth more seeds
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
