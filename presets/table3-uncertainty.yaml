# Joo and Chung, Table 3 and Figures 1, 3 and 4: ResNet-50 on CIFAR-100 against SVHN, for GPUs.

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

# The penalties have the coefficients that the paper's Table 1 selected.
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.01                          # λ of the L1 norm of the logits
  - l2=0.01                          # λ of their squared L2 norm
  - sw1=0.01                         # λ of the sliced Wasserstein distance
  - per=1.0                          # λ of PER
  - mc_dropout=0.1                   # dropout rate
  - mc_dropout=0.2                   # dropout rate
  - mc_dropout=0.3                   # dropout rate
  - mc_dropout=0.4                   # dropout rate
  - mc_dropout=0.5                   # dropout rate

methods:
  l1: {reduction: sum}               # over classes
  l2: {reduction: mean}              # over classes
  sw1: {projections: 256, reduction: sum}
  per: {projections: 256, reduction: mean}
  mc_dropout: {passes: 100}          # changing this trains nothing

select:
  metric: accuracy                   # on validation data, as in the paper

evaluate:
  metric: nll                        # of the verdict, on test data
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
  temperature: test_halves           # the paper's protocol, which uses test data; or validation

# The paper's own figures, as fractions. They stand beside this study's in results/tables/results.md.
published:
  source: Joo and Chung, Table 3 and section 6.1
  setting:                           # the paper's, to say what differs here
    data: cifar100
    train_samples: 40000
    test_samples: 10000
    epochs: 200
    seeds: 5
  rows:
    vanilla: {misclassification.nbaucc: 0.0155, ood.svhn.nbaucc: 0.1598}
    mc_dropout: {misclassification.nbaucc: 0.0594, ood.svhn.nbaucc: 0.3128}
    ensemble: {misclassification.nbaucc: 0.0059, ood.svhn.nbaucc: 0.2846}
    l1: {misclassification.nbaucc: 0.0953, ood.svhn.nbaucc: 0.5551}
    l2: {misclassification.nbaucc: 0.0685, ood.svhn.nbaucc: 0.3147}
    sw1: {misclassification.nbaucc: 0.051, ood.svhn.nbaucc: 0.3163}
    per: {misclassification.nbaucc: 0.1024, ood.svhn.nbaucc: 0.4977}
    vanilla+ts_test: {nll: 1.15, ece: 0.0841}
