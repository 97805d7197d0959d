# Your own texts, on DistilBERT:  calibrant init DIR --preset own-text --data FILE

data:
  name: own
  path: data/sources/own.yaml        # CSV, TSV, JSON Lines or Parquet
  text_column: null                  # by default `text`, `sentence` or the like
  label_column: null                 # by default `label`, `class` or the like
  test_size: 0.2                     # where the data has no test split
  validation_size: 0.2               # of the rest, where it has no validation split

ood: {}

model:
  name: encoder
  pretrained: distilbert/distilbert-base-uncased # without a GPU, try google/bert_uncased_L-2_H-128_A-2
  max_tokens: 128                    # a longer text keeps its beginning

recipe:
  epochs: 3
  batch_size: 32
  optimizer: adam
  learning_rate: 5.0e-5              # the small BERT wants about 8.0e-4
  clip_norm: 1.0
  warmup: 0.1                        # share of the run
  schedule: cosine
  precision: auto                    # bfloat16 or float16 where the hardware has it
  keep: best                         # the epoch with the lowest validation NLL

seeds: [0, 1, 2]

runs:
  - vanilla                          # cross-entropy alone
  - per=0.1                          # λ of PER
