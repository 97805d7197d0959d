# Joo and Chung, Figure 5: the length of training, with ResNet-50 on CIFAR-10. For GPUs.

data:
  name: cifar10
  path: data/sources/cifar10.yaml    # downloaded; or a local copy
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

# The values along the axis are our choice.
runs:
  - vanilla                          # cross-entropy alone
  - per=0.03                         # λ of PER
  - vanilla,epochs=25                # the schedule shrinks or grows with the run
  - vanilla,epochs=50                # the schedule shrinks or grows with the run
  - vanilla,epochs=100               # the schedule shrinks or grows with the run
  - vanilla,epochs=400               # the schedule shrinks or grows with the run
  - per=0.03,epochs=25               # the schedule shrinks or grows with the run
  - per=0.03,epochs=50               # the schedule shrinks or grows with the run
  - per=0.03,epochs=100              # the schedule shrinks or grows with the run
  - per=0.03,epochs=400              # the schedule shrinks or grows with the run

methods:
  per: {projections: 256, reduction: mean}

select:
  metric: accuracy                   # on validation data, as in the paper

evaluate:
  metric: nll                        # of the verdict, on test data
  ece_bins: 15
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
