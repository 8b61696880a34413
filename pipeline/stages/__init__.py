"""The stages of dvc.yaml, each run as `python -m pipeline.stages.NAME`."""
