# Your own images, on a frozen DINOv2:  calibrant init DIR --preset own-images-frozen --data FOLDER
# Each image is embedded once, at a few images a second on a CPU core. A run then trains in seconds.

data:
  name: own
  path: data/sources/own.yaml        # a folder a class, a listing, Parquet or .npz
  image_size: 224                    # every image is resized to this, which is the backbone's own size
  test_size: 0.3                     # where the data has no test split
  validation_size: 0.2               # of the rest, where it has no validation split

ood: {}

model:
  name: image_encoder
  pretrained: facebook/dinov2-small  # any of transformers' on the model hub, or a folder
  frozen: true                       # only the head trains

recipe:
  epochs: 40
  batch_size: 32
  optimizer: adam
  learning_rate: 0.003
  schedule: cosine

seeds: [0, 1, 2]

runs:
  - vanilla                          # cross-entropy alone
  - l2=0.01                          # λ of the squared L2 norm of the logits
  - per=0.1                          # λ of PER

evaluate:
  calibrators: [ts, sms]             # temperature scaling; structured matrix scaling
  # detectors: [energy, rmds, knn, combined]   # to rank these, once there is a set under `ood`
