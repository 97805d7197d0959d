# Both papers' penalties and heads on a frozen DINOv2, at a size for two CPU cores. Each image is
# embedded once, which takes most of the time. A run then trains in seconds.

data:
  name: cifar100
  path: data/sources/cifar100.yaml   # downloaded; or a local copy (the official archive, or Parquet)
  train_size: 6000
  validation_size: 1500              # other training images; they fit calibrators and pick coefficients
  test_samples: 2000                 # null for all
  split_seed: 0

ood:
  svhn:
    path: data/sources/svhn.yaml     # downloaded; or a local copy
    samples: 500
  cifar10:
    path: data/sources/cifar10.yaml
    samples: 500

shift:                               # test images under changed conditions
  noise: {corruption: gaussian_noise, severities: [1, 3, 5], samples: 300}

model:
  name: image_encoder
  pretrained: facebook/dinov2-small  # images are enlarged to its 224 pixels
  frozen: true

recipe:
  epochs: 20
  batch_size: 128
  optimizer: adam
  learning_rate: 0.001
  schedule: cosine
  head_start: random                 # so that each head is the work of its own loss alone

seeds: [0, 1, 2, 3, 4]

runs:
  - vanilla                          # a linear head, with cross-entropy alone
  - l1=0.001                         # λ of the L1 norm of the logits
  - l1=0.01                          # the better λ is chosen on validation data
  - l2=0.01                          # squared L2 norm
  - l2=0.1                           # its second λ
  - sw1=0.0003                       # sliced Wasserstein distance
  - sw1=0.003                        # its second λ
  - per=0.1                          # projected error function regularisation
  - per=1.0                          # its second λ
  - gp_head                          # the Gaussian-process head of TGP and SNGP
  - duq=0                            # λ of the gradient penalty
  - duq=0.01                         # its second λ

methods:
  gp_head:
    length_scale: 8
    recipe: {learning_rate: 0.003}
  duq:
    sigma: 0.3
    gamma: 0.99
    centroid_size: 32
    recipe: {epochs: 10}

evaluate:
  ece_bins: 10                       # as in TGP's code
  calibrators: [ts, sms]             # temperature scaling; structured matrix scaling
  detectors: [energy, mahalanobis, rmds, knn, combined]
  sets: 0.9                          # prediction sets of this coverage

published:
  source: Ye, Ma and Cao, Table 2 (the whole of TGP, fine-tuned on all images)
  setting:                           # the paper's, to say what differs here
    data: cifar100
    test_samples: 10000
    epochs: 100
    seeds: 5
    differences:
      - only a head trains, on a frozen DINOv2
  rows:
    gp_head: {accuracy: 0.852, ece: 0.018, nll: 0.538, ood.svhn.auroc: 0.896, ood.cifar10.auroc: 0.799}
