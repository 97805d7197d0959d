# Your own texts, on a frozen sentence encoder:  calibrant init DIR --data FILE
# Each text is embedded once, and the heads are then solved in seconds. No GPU is needed.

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
  # For other languages than English: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  pretrained: sentence-transformers/all-MiniLM-L6-v2
  max_tokens: 256                    # a longer text keeps its beginning
  frozen: true                       # only a head is fitted

seeds: [0]                           # these heads have no randomness

runs:
  - logistic                         # logistic regression
  - discriminant                     # the shrunk linear discriminant
