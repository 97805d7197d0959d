# Both papers' penalties and heads on a frozen DINOv2, at a size for two CPU cores. Each image is
# embedded once, which takes most of the time. A run then trains in seconds.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 6000
  validation_size: 1500              # other training images; they fit calibrators and pick coefficients
  test_samples: 2000                 # null for all
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy
    samples: 500
  cifar10:
    path: data/sources/cifar10.yaml
    samples: 500

shift:                               # test images under changed conditions
  noise: {corruption: gaussian_noise, severities: [1, 3, 5], samples: 300}

model:
  name: image_encoder
  pretrained: facebook/dinov2-small  # images are enlarged to its 224 pixels
  frozen: true

recipe:
  epochs: 20
  batch_size: 128
  optimizer: adam
  learning_rate: 0.003
  schedule: cosine

seeds: [0, 1, 2, 3, 4]

runs:
  - vanilla                          # cross-entropy alone
