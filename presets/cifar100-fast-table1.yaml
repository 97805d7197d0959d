# The grids of Joo and Chung's Table 1 on the whitened network, which trains until it is
# overconfident. Run it with `calibrant run --until-decided`.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 10000
  validation_size: 5000              # other training images; they fit temperatures and pick coefficients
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
  - l1=0.003                         # λ of the L1 norm of the logits
  - l1=0.01                          # λ of the L1 norm of the logits
  - l1=0.03                          # λ of the L1 norm of the logits
  - l1=0.1                           # λ of the L1 norm of the logits
  - l2=0.001                         # λ of their squared L2 norm
  - l2=0.003                         # λ of their squared L2 norm
  - l2=0.01                          # λ of their squared L2 norm
  - l2=0.03                          # λ of their squared L2 norm
  - sw1=0.003                        # λ of the sliced Wasserstein distance
  - sw1=0.01                         # λ of the sliced Wasserstein distance
  - sw1=0.03                         # λ of the sliced Wasserstein distance
  - sw1=0.1                          # λ of the sliced Wasserstein distance
  - per=0.03                         # λ of PER
  - per=0.1                          # λ of PER
  - per=0.3                          # λ of PER
  - per=1.0                          # λ of PER

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}

evaluate:
  margin: 0.03                       # the smallest gain in NLL that is worth more seeds
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
