# Joo and Chung's penalties on 4,000 images of CIFAR-10, on a narrow VGG of four layers.

data:
  name: cifar10
  path: data/sources/cifar10.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 4000
  validation_size: 2000              # other training images; they fit temperatures and pick coefficients
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: vgg
  widths: [16, 32, 64, 128]          # channels of each stage
  blocks: [1, 1, 1, 1]               # convolutions in each stage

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

# NAME=λ, in loss = cross-entropy + λ · penalty. List a method twice or more to search its λ.
# These are the coefficients that Joo and Chung selected for VGG-16 on CIFAR-10.
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.01                          # L1 norm of the logits
  - l2=0.003                         # squared L2 norm of the logits
  - sw1=0.001                        # sliced Wasserstein distance to a standard normal
  - per=0.003                        # projected error function regularisation

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}
