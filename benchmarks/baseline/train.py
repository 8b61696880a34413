"""Train softmax regression with `fit` and log it to MLflow.

`tuned: true` applies the two documented speed-ups: many steps per call, and named requirements.
"""

from pathlib import Path

import keras
import mlflow
import numpy as np
import yaml

params = yaml.safe_load(Path("params.yaml").read_text())
keras.utils.set_random_seed(params["seed"])
data = np.load("mnist.npz")
x, y = data["x_train"].astype("float32") / 255, data["y_train"]
count = params["steps"] * params["batch_size"]
order = np.concatenate([np.random.permutation(len(x)) for _ in range(-(-count // len(x)))])[:count]

model = keras.Sequential(
    [keras.Input((784,)), keras.layers.Dense(10, activation="softmax", kernel_initializer="zeros")]
)
model.compile(
    keras.optimizers.SGD(params["learning_rate"]),
    "sparse_categorical_crossentropy",
    metrics=["accuracy"],
    steps_per_execution=100 if params["tuned"] else 1,
)

mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("mnist")
with mlflow.start_run() as run:
    mlflow.log_params(params)
    history = model.fit(
        x[order], y[order], batch_size=params["batch_size"], shuffle=False, verbose=0
    )
    mlflow.log_metric("train_loss", history.history["loss"][-1])
    signature = mlflow.models.infer_signature(x[:2], model.predict(x[:2], verbose=0))
    requirements = ["tensorflow", "keras"] if params["tuned"] else None
    mlflow.keras.log_model(model, name="model", signature=signature, pip_requirements=requirements)
model.save("model.keras")
Path("run_id.txt").write_text(run.info.run_id)
