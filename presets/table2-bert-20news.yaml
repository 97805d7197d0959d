# Joo and Chung, Table 2: BERT on 20 Newsgroups. 85 trainings of 5 epochs, for GPUs.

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
  pretrained: google-bert/bert-base-uncased # on the model hub, or a folder
  max_tokens: 150                    # a longer text keeps its beginning
  dropout: 0.1                       # before the linear head

recipe:
  epochs: 5
  batch_size: 32
  optimizer: adam
  learning_rate: 5.0e-5
  momentum: 0.9                      # Adam's β₁
  clip_norm: 1.0
  schedule: constant
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2, 3, 4]

# The paper's grids, as printed. Its 0.003 and 0.001 are probably slips for 0.03 and 0.01.
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.001                         # λ of the L1 norm of the logits
  - l1=0.003                         # λ of the L1 norm of the logits
  - l1=0.1                           # λ of the L1 norm of the logits
  - l1=0.3                           # λ of the L1 norm of the logits
  - l2=0.001                         # λ of their squared L2 norm
  - l2=0.003                         # λ of their squared L2 norm
  - l2=0.1                           # λ of their squared L2 norm
  - l2=0.3                           # λ of their squared L2 norm
  - sw1=0.001                        # λ of the sliced Wasserstein distance
  - sw1=0.003                        # λ of the sliced Wasserstein distance
  - sw1=0.1                          # λ of the sliced Wasserstein distance
  - sw1=0.3                          # λ of the sliced Wasserstein distance
  - per=0.003                        # λ of PER
  - per=0.1                          # λ of PER
  - per=0.3                          # λ of PER
  - per=1.0                          # λ of PER

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}

select:
  metric: accuracy                   # on validation data, as in the paper

evaluate:
  metric: nll                        # of the verdict, on test data
  ece_bins: 15
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble

# The paper's own figures, as fractions. They stand beside this study's in results/tables/results.md.
published:
  source: Joo and Chung, Table 2
  setting:                           # the paper's, to say what differs here
    data: 20newsgroups
    epochs: 5
    seeds: 5
  rows:
    vanilla: {accuracy: 0.8451, nll: 0.70, ece: 0.064, logit_norm: 9.71}
    l1: {coefficient: 0.1, accuracy: 0.8471, nll: 0.61, ece: 0.0467, logit_norm: 6.02}
    l2: {coefficient: 0.1, accuracy: 0.8504, nll: 0.64, ece: 0.0324, logit_norm: 5.11}
    sw1: {coefficient: 0.1, accuracy: 0.8476, nll: 0.67, ece: 0.0378, logit_norm: 4.98}
    per: {coefficient: 0.3, accuracy: 0.8502, nll: 0.65, ece: 0.045, logit_norm: 6.21}
