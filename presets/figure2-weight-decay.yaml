# Joo and Chung, Figure 2: strong decoupled weight decay, with ResNet-50 on CIFAR-100. For GPUs.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy
  validation_size: 10000             # of the 50,000 training images
  split_seed: 0

ood: {}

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

# The paper shrinks weights at a fixed rate. To multiply it by the learning rate, use decay_mode=decoupled.
# The values along the axis are our choice.
runs:
  - vanilla                          # cross-entropy alone
  - vanilla,decay_mode=fixed,weight_decay=0.00001 # each step multiplies the weights by 1 − 0.00001
  - vanilla,decay_mode=fixed,weight_decay=0.0001 # each step multiplies the weights by 1 − 0.0001
  - vanilla,decay_mode=fixed,weight_decay=0.0003 # each step multiplies the weights by 1 − 0.0003
  - vanilla,decay_mode=fixed,weight_decay=0.001 # each step multiplies the weights by 1 − 0.001
  - vanilla,decay_mode=fixed,weight_decay=0.003 # each step multiplies the weights by 1 − 0.003
  - vanilla,decay_mode=fixed,weight_decay=0.01 # each step multiplies the weights by 1 − 0.01

select:
  metric: accuracy                   # on validation data, as in the paper

evaluate:
  metric: nll                        # of the verdict, on test data
  ece_bins: 15
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
  temperature: test_halves           # the paper's protocol, which uses test data; or validation
