# Your own table of numbers and categories:  calibrant init DIR --data FILE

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

model:                               # the network. Trees and logistic regression need none
  name: mlp                          # residual
  width: 128
  depth: 3

recipe:
  epochs: 15
  batch_size: 128
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.05
  decay_mode: decoupled
  warmup: 0.1                        # share of the run
  schedule: cosine
  precision: float32
  keep: best                         # the epoch with the lowest validation NLL

seeds: [0, 1, 2]

runs:
  - vanilla                          # the network, with cross-entropy alone
  - trees                            # gradient-boosted trees
  - logistic                         # logistic regression; it has no randomness, and is fitted once
