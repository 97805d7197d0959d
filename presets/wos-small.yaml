# Web of Science against 20 Newsgroups on 1,580 abstracts, with a BERT of two layers.

data:
  name: wos
  path: data/sources/wos.yaml        # downloaded, with 134 classes; or a local copy
  train_size: 1264
  validation_size: 316               # other training texts
  test_samples: 2000
  split_seed: 0

ood:
  20newsgroups:
    path: data/sources/20newsgroups.yaml # downloaded; or a local copy
    samples: 500

model:
  name: encoder
  pretrained: google/bert_uncased_L-2_H-128_A-2 # on the model hub, or a folder
  max_tokens: 150                    # a longer text keeps its beginning
  dropout: 0.1                       # before the linear head
  inner_dropout: 0                   # none inside BERT, where a CPU spends much of a step on it

recipe:
  epochs: 4
  batch_size: 32
  optimizer: adam
  learning_rate: 5.0e-4
  momentum: 0.9                      # Adam's β₁
  clip_norm: 1.0
  schedule: constant
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2]

# The coefficients that Joo and Chung selected for BERT on this set.
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.1                           # λ of the L1 norm of the logits
  - l2=0.1                           # λ of their squared L2 norm
  - sw1=0.1                          # λ of the sliced Wasserstein distance
  - per=0.3                          # λ of PER

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
