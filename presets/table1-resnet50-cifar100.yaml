# Joo and Chung, Table 1: ResNet-50 on CIFAR-100. 85 trainings of 200 epochs, for GPUs.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy
  validation_size: 10000             # of the 50,000 training images
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy

model:
  name: resnet                       # pre-activation ResNet-50
  block: bottleneck
  widths: [64, 128, 256, 512]
  blocks: [3, 4, 6, 3]

recipe:
  epochs: 200
  batch_size: 128
  optimizer: sgd
  learning_rate: 0.1
  momentum: 0.9
  weight_decay: 1.0e-4
  clip_norm: 1.0                     # of all gradients together
  warmup: 0.025                      # share of the run: 5 epochs of 200
  schedule: step
  milestones: [0.5, 0.75]            # shares of the run at which the rate is multiplied...
  milestone_factor: 0.1              # ...by this
  crop_padding: 4
  flip: true
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2, 3, 4]

runs:
  - vanilla                          # cross-entropy alone
  - l1=0.003                         # λ of the L1 norm of the logits
  - l1=0.01                          # λ of the L1 norm of the logits
  - l1=0.03                          # λ of the L1 norm of the logits
  - l1=0.1                           # λ of the L1 norm of the logits
  - l2=0.001                         # λ of their squared L2 norm
  - l2=0.003                         # λ of their squared L2 norm
  - l2=0.01                          # λ of their squared L2 norm
  - l2=0.03                          # λ of their squared L2 norm
  - sw1=0.003                        # λ of the sliced Wasserstein distance
  - sw1=0.01                         # λ of the sliced Wasserstein distance
  - sw1=0.03                         # λ of the sliced Wasserstein distance
  - sw1=0.1                          # λ of the sliced Wasserstein distance
  - per=0.03                         # λ of PER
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
  source: Joo and Chung, Table 1
  setting:                           # the paper's, to say what differs here
    data: cifar100
    train_samples: 40000
    test_samples: 10000
    epochs: 200
    seeds: 5
  rows:
    vanilla: {accuracy: 0.7464, nll: 1.31, ece: 0.1395, logit_norm: 43.81}
    l1: {coefficient: 0.01, accuracy: 0.7628, nll: 1.27, ece: 0.0777, logit_norm: 9.07}
    l2: {coefficient: 0.01, accuracy: 0.7584, nll: 1.07, ece: 0.0552, logit_norm: 10.55}
    sw1: {coefficient: 0.01, accuracy: 0.7627, nll: 1.1, ece: 0.0702, logit_norm: 9.67}
    per: {coefficient: 1.0, accuracy: 0.7623, nll: 1.15, ece: 0.0467, logit_norm: 7.56}
