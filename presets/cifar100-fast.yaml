# cifar100-small's data and accuracy in seconds a model: a whitened network, trained with Muon.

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
  epochs: 5
  batch_size: 200
  optimizer: muon
  learning_rate: 0.12                # of the filters
  momentum: 0.8
  vector_learning_rate: 2.0          # of batch norm's biases
  head_learning_rate: 0.4
  weight_decay: 5.0e-3               # of the head
  decay_vectors: false
  schedule: linear
  crop_padding: 0
  flip: alternating
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2]

runs:
  - vanilla                          # cross-entropy alone
  - per=0.3                          # λ of projected error function regularisation
  - longer                           # a wider network for more epochs

methods:
  longer:
    use: [vanilla]
    model: {widths: [48, 128, 256]}
    recipe: {epochs: 14, crop_padding: 2, head_learning_rate: 0.3}
