# `plan` checks params.yaml and writes one file a step into out/plan. Every other stage depends on
# its own file, not on params.yaml, so an edit reruns only what it affects. A plan also holds a
# digest of each source file that its stage imports, so no code is listed here.
stages:
  plan:
    cmd: python -m stages.plan
    params:
      - params.yaml:
    deps:
      - stages
      - pipeline
      - .watched
    outs:
      - out/plan

  download:
    cmd: python -m stages.download
    deps:
      - out/plan/download.json
      - ${data.path}
    outs:
      - data/raw/train.npz
      - data/raw/test.npz

  download_ood:
    foreach: ${ood}
    do:
      cmd: python -m stages.download ${key}
      deps:
        - out/plan/ood/${key}.json
        - ${item.path}
        - data/raw/test.npz
      outs:
        - data/raw/ood-${key}.npz

  split:
    cmd: python -m stages.split
    deps:
      - out/plan/split.json
      - data/raw
    outs:
      - data/split
      - out/data-notes.json

  imports:
    cmd: python -m stages.imports
    deps:
      - out/plan/imports.json
      - data/raw/test.npz
      - data/split
    outs:
      - out/imported
      - out/predictions/_imported

  train:
    matrix:
      run: ${runs}
      seed: ${seeds}
    cmd: python -m stages.train ${item.run} ${item.seed}
    deps:
      - out/plan/train/${item.run}.json
      - out/plan/cells/${item.run}/seed-${item.seed}.json
      - data/split/train.npz
      - data/split/validation.npz
    outs:
      - out/models/${item.run}/seed-${item.seed}

  predict:
    foreach: ${runs}
    do:
      cmd: python -m stages.predict ${item}
      deps:
        - out/plan/predict/${item}.json
        - out/models/${item}
        - data/split
      outs:
        - out/predictions/${item}

  # From here on, no stage imports torch.
  calibrate:
    cmd: python -m stages.calibrate
    deps:
      - out/plan/runs.json
      - out/plan/calibrate.json
      - out/predictions
    outs:
      - out/calibration.json
      - out/calibration.npz

  select:
    cmd: python -m stages.select
    deps:
      - out/plan/runs.json
      - out/plan/select.json
      - out/predictions
      - out/calibration.json
      - out/calibration.npz
    outs:
      - out/selection.json

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - out/plan/runs.json
      - out/plan/evaluate.json
      - out/predictions
      - out/calibration.json
      - out/calibration.npz
      - out/selection.json
      - out/data-notes.json
      - data/split/test.npz
    # Those that DVC does not cache are kept in git, so that a change of a finding shows in a diff.
    outs:
      - out/evaluation.json
      - results/tables
      - results/summary.md:
          cache: false
      - results/verdict.json:
          cache: false
    metrics:
      - results/findings.json:
          cache: false
      - results/metrics.json:
          cache: false
    plots:
      - results/plots/reliability.csv:
          cache: false
          template: .dvc/plots/by-method.json
          title: Reliability
          x: confidence
          y: accuracy
      - results/plots/training.csv:
          cache: false
          template: .dvc/plots/by-method.json
          title: Training
          x: epoch
          y: validation_nll

  figures:
    cmd: python -m stages.figures
    deps:
      - out/plan/figures.json
      - out/evaluation.json
    outs:
      - results/figures

  report:
    cmd: python -m stages.report
    deps:
      - out/plan/report.json
      - out/evaluation.json
      - results/figures
      - data/split
    outs:
      - results/report.html
      - results/gallery.html
