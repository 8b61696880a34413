"""The peer of `make bench BENCH=fit`: a project's model and seeds under plain `model.fit`."""

import importlib
import sys

import keras
import numpy as np
import yaml

sys.path.insert(0, ".")
with open("params.yaml") as file:
    params = yaml.safe_load(file)
train, arguments = params["train"], params["model"]
build = importlib.import_module(f"models.{arguments.pop('name')}").build


def load(split):
    images = np.load(f"outputs/dataset/{split}_images.npy").reshape(-1, 28, 28, 1)
    return images / np.float32(255), np.load(f"outputs/dataset/{split}_labels.npy")


images, labels = load("train")
for seed in range(train["seeds"]):
    keras.utils.set_random_seed(seed)
    model = build((28, 28, 1), 10, **arguments)
    model.compile(keras.optimizers.Adam(train["learning_rate"]), "sparse_categorical_crossentropy")
    model.fit(images, labels, train["batch_size"], steps_per_epoch=train["steps"], verbose=0)
    for split in ("validation", "test"):
        model.predict(load(split)[0], batch_size=512, verbose=0)
    if seed == 0:
        model.save("plain.keras")
