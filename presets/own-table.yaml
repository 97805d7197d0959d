# Your own table of numbers and categories:  calibrant init DIR --preset own-table --data FILE

data:
  name: own
  path: data/sources/own.yaml        # CSV, TSV, JSON Lines, Parquet or Feather
  label_column: null                 # by default `label`, `class` or the like
  ignore_columns: []                 # whatever would not be known when you predict
  category_columns: []               # numbers that are codes, such as postcodes
  # group_column: patient            # if several rows are of one patient, shop or customer
  # time_column: date                # to test on the latest rows
  test_size: 0.2                     # where the data has no test split
  validation_size: 0.2               # of the rest, where it has no validation split

ood: {}

model:
  name: mlp                          # residual
  width: 128
  depth: 3

recipe:
  epochs: 30
  batch_size: 128
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.05
  decay_mode: decoupled
  warmup: 0.1                        # share of the run
  schedule: cosine
  precision: float32

seeds: [0, 1, 2]

runs:
  - vanilla                          # cross-entropy alone
  - label_smoothing=0.02             # share of each label that is spread over all classes
  - l2=0.003                         # λ of the squared L2 norm of the logits
