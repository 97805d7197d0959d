# Ye, Ma and Cao's Figure 1: heat maps of uncertainty around two half circles. Offline.

data:
  name: moons
  path: data/sources/moons.yaml
  validation_size: 500
  split_seed: 0

ood:
  ring:
    path: data/sources/ring.yaml     # at 3 to 4 from the centre of the moons

model:
  name: mlp                          # residual
  width: 64
  depth: 4

recipe:
  epochs: 30
  batch_size: 100
  optimizer: adam
  learning_rate: 0.003
  warmup: 0.1                        # share of the run
  schedule: cosine
  precision: float32

seeds: [0, 1, 2]

runs:
  - vanilla                          # the plain network
  - duq=1                            # λ of the gradient penalty
  - sngp=0.95                        # bound on each layer's norm
  - tgp=1                            # α of CoBiLiR attention, here between two tokens

methods:
  # Validation points lie on the moons, and cannot choose a factor for the plane around them.
  gp_head: {features: 1024, length_scale: 1.0, factors: [20]}
  sngp: {layer_norm: false}          # which would fold the far plane back onto a sphere
  duq: {sigma: 0.3, gamma: 0.99, centroid_size: 10}
  tgp:
    model: {name: point_vit, width: 64, depth: 2, heads: 4, token: point}

select:
  metric: nll                        # on validation data

evaluate:
  ece_bins: 15
  ensembles: [vanilla]               # rows whose seeds are pooled into a deep ensemble
