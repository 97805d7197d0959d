# Joo and Chung's Figures 2, 5 and 6, with half of cifar100-small's images and widths, and one seed.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy
  train_size: 5000
  validation_size: 2000              # other training images
  split_seed: 0

ood: {}

model:
  name: resnet                       # pre-activation
  widths: [16, 32, 64]
  blocks: [1, 1, 1]
  stem_stride: 2

recipe:
  epochs: 15
  batch_size: 128
  optimizer: sgd
  learning_rate: 0.4
  momentum: 0.9
  weight_decay: 1.0e-4
  clip_norm: 1.0                     # of all gradients together
  warmup: 0.0667                     # share of the run: 1 epoch of 15
  schedule: step
  milestones: [0.7, 0.9]             # shares of the run at which the rate is multiplied...
  milestone_factor: 0.1              # ...by this
  crop_padding: 4
  flip: true
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0]

runs:
  - vanilla                          # cross-entropy alone
  - vanilla,decay_mode=fixed,weight_decay=0.0001 # each step multiplies the weights by 1 − 0.0001
  - vanilla,decay_mode=fixed,weight_decay=0.001 # each step multiplies the weights by 1 − 0.001
  - vanilla,decay_mode=fixed,weight_decay=0.01 # each step multiplies the weights by 1 − 0.01
  - vanilla,decay_mode=fixed,weight_decay=0.1 # each step multiplies the weights by 1 − 0.1
  - per=1.0                          # λ of PER
  - vanilla,epochs=5                 # the schedule shrinks or grows with the run
  - vanilla,epochs=45                # the schedule shrinks or grows with the run
  - per=1.0,epochs=5                 # the schedule shrinks or grows with the run
  - per=1.0,epochs=45                # the schedule shrinks or grows with the run
  - vanilla,batch_size=32            # at the recipe's learning rate
  - vanilla,batch_size=512           # at the recipe's learning rate
  - vanilla,base_batch_size=128,batch_size=32 # at a rate in proportion to the batch
  - vanilla,base_batch_size=128,batch_size=512 # at a rate in proportion to the batch

methods:
  per: {projections: 256, reduction: mean}

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: []                      # rows whose seeds are pooled into a deep ensemble
