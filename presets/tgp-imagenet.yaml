# Ye, Ma and Cao's pretraining of TGP-S on ImageNet-1K, for several GPUs.
#   calibrant init DIR --preset tgp-imagenet --data FOLDER, and there: calibrant run --processes 4
# Another study then starts from it with  model.weights: DIR/out/models/tgp=100/seed-0.

data:
  name: imagenet
  path: data/sources/imagenet.yaml   # train/CLASS/ and val/CLASS/; val is the test set
  image_size: 224                    # 193 GB as uint8, read from disk
  validation_size: 10000             # of the training images

ood: {}

model:
  name: vit
  size: s
  patch: 16

recipe:                              # A3
  epochs: 100
  batch_size: 2048                   # over all GPUs
  accumulation: 2                    # so 256 images at a time on each of 4 GPUs
  optimizer: lamb
  loss: binary_cross_entropy
  learning_rate: 0.006
  weight_decay: 0.02
  decay_vectors: false               # biases and norms do not decay
  clip_norm: 1.0
  warmup: 0.05                       # share of the run: 5 epochs of 100
  schedule: cosine
  crop_scale: 0.08                   # least share of the image in a random crop
  flip: true
  mixup: 0.1
  cutmix: 1.0
  randaugment: 6                     # magnitude
  randaugment_std: 0.5
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0]

runs:
  - tgp=100                          # α

methods:
  tgp: {baseline: tgp}

evaluate:
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
