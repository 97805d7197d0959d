# Joo and Chung, Table 1: ResNet-50 on CIFAR-10. 85 trainings of 200 epochs, for GPUs.

data:
  name: cifar10
  path: data/sources/cifar10.yaml    # downloaded; or a local copy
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
  - l1=0.0003                        # λ of the L1 norm of the logits
  - l1=0.001                         # λ of the L1 norm of the logits
  - l1=0.003                         # λ of the L1 norm of the logits
  - l1=0.01                          # λ of the L1 norm of the logits
  - l2=0.0001                        # λ of their squared L2 norm
  - l2=0.0003                        # λ of their squared L2 norm
  - l2=0.001                         # λ of their squared L2 norm
  - l2=0.003                         # λ of their squared L2 norm
  - sw1=0.0003                       # λ of the sliced Wasserstein distance
  - sw1=0.001                        # λ of the sliced Wasserstein distance
  - sw1=0.003                        # λ of the sliced Wasserstein distance
  - sw1=0.01                         # λ of the sliced Wasserstein distance
  - per=0.003                        # λ of PER
  - per=0.01                         # λ of PER
  - per=0.03                         # λ of PER
  - per=0.1                          # λ of PER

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
    data: cifar10
    train_samples: 40000
    test_samples: 10000
    epochs: 200
    seeds: 5
  rows:
    vanilla: {accuracy: 0.9417, nll: 0.29, ece: 0.0406, logit_norm: 20.12}
    l1: {coefficient: 0.01, accuracy: 0.9432, nll: 0.25, ece: 0.0289, logit_norm: 6.81}
    l2: {coefficient: 0.003, accuracy: 0.9438, nll: 0.23, ece: 0.0327, logit_norm: 8.19}
    sw1: {coefficient: 0.001, accuracy: 0.9446, nll: 0.23, ece: 0.0212, logit_norm: 5.4}
    per: {coefficient: 0.03, accuracy: 0.943, nll: 0.23, ece: 0.0289, logit_norm: 6.94}
