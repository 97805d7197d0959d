# The default study: scikit-learn's digits, offline, in a few minutes on two CPU cores.
# Edit a value and run `dvc repro`: only what it affects is computed again.
# `calibrant run --dry-run` says what would train.

data:
  name: digits
  path: data/sources/digits.yaml     # a built-in set's source file, or a local copy of the data
  held_out_classes: [7, 8, 9]        # never trained on; they become the OOD set `held_out`
  validation_size: 450               # fits temperatures and picks coefficients; never test data
  train_size: 70                     # few, so that there are mistakes to calibrate; null for all
  split_seed: 0

ood: {}                              # further OOD sets, as in  svhn: {path: data/sources/svhn.yaml}

model:
  name: resnet                       # pre-activation
  widths: [16, 32]                   # channels of each stage
  blocks: [1, 1]                     # residual blocks in each stage

recipe:
  epochs: 20
  batch_size: 14
  optimizer: sgd                     # sgd, adam, lamb or muon
  learning_rate: 0.2
  momentum: 0.9
  weight_decay: 1.0e-4
  clip_norm: 1.0                     # of all gradients together
  warmup: 0.1                        # share of the run
  schedule: step                     # step, cosine, linear or constant
  milestones: [0.7, 0.9]             # shares of the run at which the rate is multiplied...
  milestone_factor: 0.1              # ...by this
  crop_padding: 0                    # pixels of random shift
  flip: false
  precision: auto                    # bfloat16 or float16 where the hardware has it

seeds: [0, 1, 2]

# NAME=λ, in loss = cross-entropy + λ · penalty. Runs of one method compete on validation data.
# A recipe override makes a row of its own:  - vanilla,epochs=40
runs:
  - vanilla                          # cross-entropy alone
  - l1=0.003                         # L1 norm of the logits
  - l2=0.003                         # squared L2 norm of the logits
  - sw1=0.001                        # sliced Wasserstein distance to a standard normal
  - per=0.003                        # projected error function regularisation,
  - per=0.03                         #   on a grid
  - per=0.3                          #   of four
  - per=3                            #   coefficients
  - vit                              # a small Vision Transformer, defined under `methods`
  - tgp=10                           # the same with CoBiLiR attention (α) and a Gaussian-process head

methods:
  l1:
    reduction: sum                   # over classes
  l2:
    reduction: mean                  # over classes
  sw1:
    projections: 256                 # random directions, drawn anew each step
    reduction: sum                   # over the batch
  per:
    projections: 256
    reduction: mean                  # over the batch
  vit:
    use: [vanilla]
    model: {name: vit, width: 32, depth: 2, heads: 2, patch: 4}
    recipe: {optimizer: adam, learning_rate: 0.005, schedule: cosine}
  tgp:
    use: [vit, cobilir, gp_head]     # add a penalty here, such as per=0.03, to combine the papers
    baseline: vit                    # the row that it is compared with
    features: 256                    # random Fourier features
    # Of the mean-field approximation. One is chosen on validation data.
    factors: [0, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]

select:
  metric: nll                        # on validation data: nll, accuracy, brier or ece

evaluate:
  ece_bins: 15
  calibrators: [ts]                  # each adds a row per method; ts is temperature scaling

figures:
  formats: [png, pdf]
  dpi: 200
