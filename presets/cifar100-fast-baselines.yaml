# The Bayesian and OOD baselines beside PER, MC dropout, an ensemble and a temperature, on the
# whitened network. For a verdict on detection, set evaluate.metric to ood.svhn.auroc.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 10000
  validation_size: 5000              # other training images; they fit temperatures and pick coefficients
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # far from the data; downloaded, or a local copy
  cifar10:
    path: data/sources/cifar10.yaml  # near it

model:
  name: whitened
  widths: [32, 64, 256]              # channels of each stage
  blocks: [1, 1, 1]                  # convolutions in each stage
  stem_stride: 2

recipe:
  epochs: 16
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

runs:
  - vanilla                          # cross-entropy alone
  - per=0.1                          # λ of projected error function regularisation
  - mc_dropout=0.05                  # dropout rate
  - swag                             # a Gaussian over the weights
  - evidential=0.01                  # λ of the divergence from the flat Dirichlet distribution
  - batch_ensemble                   # four members, whose factors start as random signs
  - batch_ensemble_near_one          # the same, with factors that start around 1

methods:
  mc_dropout: {passes: 20}
  swag: {passes: 20}
  batch_ensemble_near_one: {use: [batch_ensemble], spread: 0.5}

evaluate:
  metric: nll                        # what the verdict judges by
  calibrators: [ts, laplace]
  detectors: [energy, react, vim, knn]
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
