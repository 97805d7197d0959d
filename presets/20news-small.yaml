# 20 Newsgroups against Web of Science at a size for two CPU cores: a BERT of two layers.

data:
  name: 20newsgroups
  path: data/sources/20newsgroups.yaml # downloaded; or a local copy
  validation_size: 0.2               # share of the training texts
  split_seed: 0

ood:
  wos:
    path: data/sources/wos.yaml      # downloaded; or a local copy

model:
  name: encoder
  pretrained: google/bert_uncased_L-2_H-128_A-2 # on the model hub, or a folder
  max_tokens: 150                    # a longer text keeps its beginning
  dropout: 0.1                       # before the linear head
  inner_dropout: 0                   # none inside BERT, where a CPU spends much of a step on it

recipe:
  epochs: 2
  batch_size: 32
  optimizer: adam
  learning_rate: 8.0e-4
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
