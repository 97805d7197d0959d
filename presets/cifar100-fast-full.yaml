# The whitened network at airbench's size on all of CIFAR-100, for a GPU. It has NOT been run, and
# its rates are those of cifar100-fast, untuned at this size.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  validation_size: 5000              # of the 50,000 training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: whitened
  widths: [128, 384, 512]            # channels of each stage
  blocks: [2, 2, 2]                  # convolutions in each stage
  stem_stride: 1

recipe:
  epochs: 30
  batch_size: 1000
  optimizer: muon
  learning_rate: 0.12                # of the filters
  momentum: 0.8
  vector_learning_rate: 2.0          # of batch norm's biases
  head_learning_rate: 0.3
  weight_decay: 5.0e-4               # of the head
  decay_vectors: false
  schedule: linear
  crop_padding: 2
  flip: alternating
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2, 3, 4]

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
