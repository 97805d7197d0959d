# Your own images, on a frozen DINOv2:  calibrant init DIR --data FOLDER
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

recipe:                              # for the trained heads, which start from the better solved one
  epochs: 10
  batch_size: 32
  optimizer: adam
  learning_rate: 1.0e-4
  schedule: cosine
  keep: best                         # the epoch with the lowest validation NLL

seeds: [0, 1, 2]

runs:
  - logistic                         # logistic regression, solved once
  - discriminant                     # the shrunk linear discriminant, solved once
  - vanilla                          # trained with cross-entropy alone
  - per=0.1                          # λ of PER

evaluate:
  calibrators: [ts, sms]             # temperature scaling; structured matrix scaling
  # detectors: [energy, rmds, knn, combined]   # to rank these, once there is a set under `ood`
