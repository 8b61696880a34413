stages:
  download:
    cmd: python -m pipeline.stages.download
    deps:
      - ${data.source}
      - pipeline/data
      - pipeline/cache.py
      - pipeline/files.py
      - pipeline/parallel.py
      - pipeline/params.py
      - pipeline/stages/download.py
    params: [data]
    outs: [outputs/dataset, outputs/prepared_by]

  train:
    cmd: python -m pipeline.stages.train
    deps:
      - outputs/dataset
      - models
      - requirements.txt
      - pipeline/training
      - pipeline/results/result.py
      - pipeline/results/runner.py
      - pipeline/results/scoring.py
      - pipeline/verdict/predictions.py
      - pipeline/stages/train.py
    params: [model, train]
    outs: [outputs/model, outputs/seeds]

  evaluate:
    cmd: python -m pipeline.stages.evaluate
    deps:
      - outputs/dataset
      - outputs/seeds
      - pipeline/stages/evaluate.py
    metrics:
      - results/metrics.json: {cache: false}
    outs:
      - results/result.json: {cache: false}
      - results/classes.json: {cache: false}
      - results/curves.csv: {cache: false}
      - results/examples.npy: {cache: false}
      - results/validation_predictions.csv: {cache: false}
      - results/test_predictions.csv: {cache: false}
      - results/curves.png: {cache: false}
      - results/confusion.png: {cache: false}
      - results/mistakes.png: {cache: false}
      - results/weights.png: {cache: false}

  log:
    cmd: python -m pipeline.stages.log
    deps:
      - outputs/model
      - results/result.json
    params:
      - params.yaml:  # the whole file, because `tracking` may be left out
    outs:
      # Ignored by Git and never cached, so a fresh clone logs into its own store.
      - mlruns/receipt: {cache: false, persist: true}

plots:
  - results/curves.png
  - results/confusion.png
  - results/mistakes.png
  - results/weights.png
  - Validation loss:
      x: step
      y: {results/curves.csv: validation_loss}
      template: scatter
