# Your own images, on a pretrained ResNet-18:  calibrant init DIR --preset own-images --data FOLDER

data:
  name: own
  path: data/sources/own.yaml        # a folder a class, Parquet or .npz
  image_size: 96                     # every image is resized to this; 224 suits a GPU
  test_size: 0.25                    # where the data has no test split
  validation_size: 0.25              # of the rest, where it has no validation split

ood: {}

model:
  name: timm
  pretrained: timm/resnet18.a1_in1k  # any of timm's on the model hub, or a folder

recipe:
  epochs: 8
  batch_size: 32
  optimizer: adam
  learning_rate: 1.0e-3
  warmup: 0.1                        # share of the run
  schedule: cosine
  crop_padding: 6                    # pixels of random shift
  flip: true
  precision: auto                    # bfloat16 or float16 where the hardware has it
  keep: best                         # the epoch with the lowest validation NLL

seeds: [0, 1, 2]

runs:
  - vanilla                          # cross-entropy alone
  - per=0.1                          # λ of PER
