"""The user's own models: every kind trains as under `model.fit`, and the rest are refused."""

import re
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.utils import compute_class_weight

from pipeline import files
from pipeline.errors import Problem
from pipeline.training import export, graphs, model_code, network, schedule
from tests.helpers.sandbox import REPOSITORY
from tests.helpers.training import loops, own_model, recipe, stack, trace_only, train, train_again

KINDS = {
    "skip connections": """
        def build(shape, classes):
            images = keras.Input(shape)
            x = layers.Conv2D(4, 3, padding="same")(images)
            for _ in range(2):
                y = layers.Conv2D(4, 3, padding="same", use_bias=False)(x)
                x = layers.ReLU()(x + layers.BatchNormalization()(y))
            x = layers.BatchNormalization(momentum=0.5, center=False, scale=False)(x)
            x = layers.Dense(classes, use_bias=False)(layers.Flatten()(x))
            return keras.Model(images, layers.Softmax()(x))
    """,
    "regularisers and constraints": stack(
        "layers.Flatten()",
        "layers.Dense(8, 'tanh', kernel_regularizer='l2', activity_regularizer='l1')",
        "layers.Dense(8, kernel_constraint=keras.constraints.MaxNorm(0.5))",
        "layers.Dense(8, trainable=False)",
    ),
    "random layers": stack(
        "layers.RandomFlip()",
        "layers.RandomRotation(0.1)",
        "layers.GaussianNoise(0.1)",
        "layers.SpatialDropout2D(0.1)",
        "layers.Dropout(0.3)",
    ),
    "subclassed, with no config": """
        class Scale(layers.Layer):
            def __init__(self, start):
                super().__init__()
                self.start = start
            def build(self, shape):
                self.factor = self.add_weight(shape=shape[-1:], initializer=self.start)
            def call(self, x):
                self.add_loss(0.1 * keras.ops.mean(x**2))
                return x * self.factor
        class Net(keras.Model):
            def __init__(self, classes):
                super().__init__()
                self.hidden, self.head = layers.Dense(8), layers.Dense(classes)
                self.scale = Scale(lambda shape, dtype: np.ones(shape))
                self.drop = layers.Dropout(0.2)
            def call(self, images, training=False):
                x = self.hidden(tf.reshape(images, (-1, 144)))
                return tf.nn.softmax(self.head(self.drop(self.scale(x), training=training)))
        def build(shape, classes):
            return Net(classes)
    """,
    "a lambda and SciPy": "import scipy.fft\nBASIS = scipy.fft.dct(np.eye(12, dtype='float32'))\n"
    + stack("layers.Lambda(lambda x: tf.abs(x[..., 0] @ BASIS) / 12)"),
    "a custom activation with a stock name": "def gelu(x):\n    return x * x\n"
    + stack("layers.Flatten()", "layers.Dense(8, activation=gelu)"),
    "a softmax before a reshape": """
        def build(shape, classes):
            head = layers.Conv2D(classes, shape[:2], activation="softmax")
            return keras.Sequential([keras.Input(shape), head, layers.Flatten()])
    """,
    "recurrent": stack("layers.Reshape(shape[:2])", "layers.GRU(4)"),
    "attention": """
        def build(shape, classes):
            images = keras.Input(shape)
            x = layers.Reshape(shape[:2])(images)
            x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
            return keras.Model(images, layers.Dense(classes, "softmax")(layers.Flatten()(x)))
    """,
}
# Each of these holds state or names that could leak from one seed's model into the next.
STATEFUL = {
    "a constant for each seed": """
        class Shuffle(layers.Layer):
            def build(self, shape):
                self.order = tf.constant(np.random.permutation(shape[-1]))
            def call(self, x):
                return tf.gather(x, self.order, axis=1)
    """
    + "\n        ".join(["", *stack("layers.Flatten()", "Shuffle()").splitlines()]),
    "TensorFlow's and Keras's global generators": """
        class Noise(layers.Layer):
            def build(self, shape):
                start = lambda shape, dtype: tf.random.normal(shape)
                self.shift = self.add_weight(shape=shape[1:], initializer=start)
            def call(self, x, training=False):
                if training:
                    x += tf.random.normal(tf.shape(x)) + keras.random.normal(tf.shape(x))
                return x + self.shift
    """
    + "\n        ".join(["", *stack("Noise()").splitlines()]),
    "a custom gradient": "@tf.custom_gradient\ndef steps(x):\n"
    "    return tf.round(4 * x), lambda gradient: gradient\n"
    + stack("layers.Dense(2)", "layers.Lambda(steps)"),
    "a nested tf.function": "@tf.function\ndef double(x, by):\n    return x * by\n"
    "class Double(layers.Layer):\n"
    "    def build(self, shape):\n        self.by = self.add_weight(shape=(), initializer='ones')\n"
    "    def call(self, x):\n        return double(x, self.by.value)\n" + stack("Double()"),
}
FIT_OPTIMIZERS = {
    "sgd": ({"momentum": 0.9}, lambda: keras.optimizers.SGD(0.01, momentum=0.9)),
    "adam": ({}, lambda: keras.optimizers.Adam(0.01)),
    "adamw": ({"weight_decay": 0.1}, lambda: keras.optimizers.AdamW(0.01, weight_decay=0.1)),
}


def fit(dataset, models, wanted):
    """The weights and the mean loss from `model.fit`, on the same start and the same batches."""
    settings = wanted.train
    order = schedule.Batches(len(dataset.labels["train"]), settings.batch_size, 0)
    examples = order.take(settings.steps).ravel()
    images = dataset.pictures("train")[examples, ..., None] / np.float32(255)
    targets = np.eye(4)[dataset.labels["train"][examples]]
    with model_code.importable(models) as code:
        model = network.build(code, wanted.model, dataset.info.shape, classes=4, seed=0)
        loss = keras.losses.CategoricalCrossentropy(label_smoothing=settings.label_smoothing)
        model.compile(FIT_OPTIMIZERS[settings.optimizer][1](), loss)
        options = {"shuffle": False, "verbose": 0, "class_weight": None}
        if settings.class_weight == "balanced":
            weights = compute_class_weight(
                "balanced", classes=np.arange(4), y=dataset.labels["train"]
            )
            options["class_weight"] = dict(enumerate(weights))
        history = model.fit(images, targets, settings.batch_size, **options)
    return model.get_weights(), history.history["loss"][0]


@pytest.mark.parametrize(
    ("kind", "optimizer"),
    [(kind, "sgd") for kind in KINDS]
    + [("regularisers and constraints", "adam"), ("subclassed, with no config", "adamw")],
)
def test_it_trains_as_under_fit_and_is_saved_whole(dataset, kind, optimizer):
    models = own_model(KINDS[kind])
    settings = {"learning_rate": 0.01, "label_smoothing": 0.1} | FIT_OPTIMIZERS[optimizer][0]
    wanted = recipe("own", optimizer=optimizer, steps=5, batch_size=16, **settings)
    (output,) = train(dataset, models, wanted)
    ours = loops()[0].model.get_weights()
    theirs, loss = fit(dataset, models, wanted)
    assert output.curve["train_loss"].mean() == pytest.approx(loss, rel=1e-4)
    for our_weight, their_weight in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our_weight, their_weight, atol=2e-5)

    probabilities = export.classify(output.model, dataset.images["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), output.test_confidence, atol=1e-5)
    is_stock = not re.search("class |lambda|def gelu", KINDS[kind])
    assert ("data/model.keras" in output.model) == is_stock


@pytest.mark.parametrize(
    "kind", ["skip connections", "random layers", "subclassed, with no config", *STATEFUL]
)
def test_a_seed_gives_the_same_bits_and_files_alone_or_among_others(dataset, kind):
    models = own_model((KINDS | STATEFUL)[kind])
    settings = {"steps": 12, "batch_size": 16, "learning_rate": 0.01}
    among = train(dataset, models, recipe("own", seeds=4, **settings))
    (again,) = train_again(dataset, models, recipe("own", seed=3, **settings))
    (alone,) = train(dataset, models, recipe("own", seed=3, **settings))
    assert len({output.weights_sha256 for output in among}) == 4
    assert among[3].weights_sha256 == again.weights_sha256 == alone.weights_sha256
    assert files.digests(again.model) == files.digests(alone.model)
    probabilities = export.classify(among[0].model, dataset.images["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), among[0].test_confidence, atol=1e-5)


@pytest.mark.parametrize("kind", ["skip connections", "subclassed, with no config"])
def test_a_saved_model_takes_fractions_and_refuses_rows_on_another_scale(dataset, kind):
    (output,) = train(dataset, own_model(KINDS[kind]), recipe("own", steps=2))
    classify = export.load_traced(output.model, dataset.info.row_length)
    rows = dataset.images["test"]
    np.testing.assert_allclose(classify(rows / 255), export.classify(output.model, rows), atol=1e-5)
    for scaled in (rows / 127.5 - 1, (rows - rows.mean()) / rows.std(), rows * 257.0):
        with pytest.raises(tf.errors.InvalidArgumentError, match="pixels_must_run_from_0_to_255"):
            classify(np.concatenate([rows, scaled[:1]]))


def test_class_weights_count_as_under_fit(dataset):
    labels = np.minimum(np.arange(len(dataset.labels["train"])) % 10, 3).astype(np.int32)
    dataset = replace(dataset, labels=dataset.labels | {"train": labels})
    settings = {"optimizer": "adam", "learning_rate": 0.01, "class_weight": "balanced"}
    models, wanted = own_model(stack()), recipe("own", steps=5, batch_size=16, **settings)
    (output,), (weights, loss) = train(dataset, models, wanted), fit(dataset, models, wanted)
    np.testing.assert_allclose(output.first_kernel, weights[0], atol=2e-5)
    assert output.curve["train_loss"].mean() == pytest.approx(loss, rel=1e-4)


def test_mixed_precision_trains_and_does_not_outlast_its_model(dataset):
    source = "keras.mixed_precision.set_global_policy('mixed_float16')\n" + stack()
    (half,) = train(dataset, own_model(source), recipe("own", learning_rate=0.1))
    (full,) = train_again(dataset, own_model(stack()), recipe("own", learning_rate=0.1))
    assert half.weights_sha256 != full.weights_sha256
    assert half.losses == pytest.approx(full.losses, abs=0.01)


def test_each_value_of_an_argument_trains_its_own_model(dataset):
    source = stack("layers.Dropout(rate)").replace("classes)", "classes, rate=0.5)", 1)
    given = [{"rate": 0.1}, {"rate": 0.5}, {}, {"rate": 0.1}]
    outputs = [train_again(dataset, own_model(source), recipe("own", a))[0] for a in given]
    low, high, default, again = (output.weights_sha256 for output in outputs)
    assert low == again != high == default


@pytest.mark.parametrize(
    "how", ["from models.parts import load", "from .parts import load", "from parts import load"]
)
@pytest.mark.parametrize("path", ["'models/start.npy'", "Path(__file__).with_name('start.npy')"])
def test_a_model_reads_code_and_weights_from_beside_it(dataset, how, path):
    start = np.random.default_rng(0).normal(size=(144, 4)).astype(np.float32)
    source = f"""
        {how}
        def build(shape, classes):
            head = layers.Dense(4, "softmax")
            model = keras.Sequential([keras.Input(shape), layers.Flatten(), head])
            head.kernel.assign(load())
            return model
    """
    parts = f"from pathlib import Path\nimport numpy\ndef load(): return numpy.load({path})"
    beside = {"models/parts.py": parts.encode(), "models/start.npy": files.to_npy(start)}
    (output,) = train(dataset, own_model(source) | beside, recipe("own", learning_rate=1e-9))
    np.testing.assert_allclose(output.first_kernel, start, atol=1e-6)


def returning(expression):
    return f"def build(shape, classes):\n    return {expression}\n"


def ending_in(*head):
    return returning(f"keras.Sequential([keras.Input(shape), layers.Flatten(), {', '.join(head)}])")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "has no function `build`"),
        ("def build(): pass", r"should start as: def build\(shape, classes\)"),
        ("def build(shape, classes, depth): pass", "model.depth is missing"),
        (
            "class Always(layers.Dropout):\n    def call(self, x):\n"
            "        return super().call(x, training=True)\n" + stack("Always(0.5)"),
            "Once saved, the model .* test examples differently, so no result was written",
        ),
        (
            "ORDER = np.random.default_rng().permutation(12)\n"
            + stack("layers.Lambda(lambda x: tf.gather(x, ORDER, axis=1))"),
            r"Once saved.*give any `np.random.default_rng\(\)` a seed",
        ),
        (returning("[layers.Dense(3)]"), "returned list. Return a keras.Model"),
        (ending_in("layers.Dense(classes)"), "does not end in a softmax. End it with Dense"),
        (ending_in("layers.Dense(classes, 'sigmoid')"), "does not end in a softmax"),
        (ending_in("layers.Dense(classes, 'log_softmax')"), "does not end in a softmax"),
        (ending_in("layers.Dense(10, 'softmax')"), r"shape \(2, 10\). It should give \(2, 4\)"),
        (ending_in("layers.Dense(4, 'softmax', trainable=False)"), "no trainable weights"),
        (
            returning("keras.Sequential([keras.Input((144,)), layers.Dense(4, 'softmax')])"),
            r"cannot take pictures of the shape \(12, 12, 1\)(.|\n)*keras.Input\(shape\)",
        ),
        (
            "class Net(keras.Model):\n    def train_step(self, data): pass\n" + returning("Net()"),
            "its own `train_step`.*add_loss",
        ),
        (
            stack(
                "layers.Lambda(lambda x: x + tf.reduce_sum(tf.numpy_function(abs, [x], x.dtype)))"
            ),
            "calls Python as it predicts",
        ),
        ("def build(shape, classes)\n    pass", "own.py, line 3: def build.*\nSyntaxError"),
        ("import no_such_library", "line 3: import no_such.*\nModuleNotFound.*\nInstall that"),
        (
            "import json\nopen('params.yaml')",
            "line 4.*\nFileNotFound.*\nKeep each file",
        ),
        (
            returning("layers.Dense(units)"),
            r"own.py, line 4: return layers.Dense\(units\)\nNameError",
        ),
        (
            "class Bad(layers.Layer):\n    def call(self, x, training=False):\n"
            "        return x.numpy() if training else x\n" + stack("Bad()"),
            r"own.py, line 5: return x.numpy\(\) if",
        ),
        (
            "class Bad(layers.Layer):\n    def call(self, x, training=False):\n"
            "        return tf.debugging.check_numerics(x / 0, 'my check') if training else x\n"
            + stack("Bad()"),
            r"failed in training.\n  models/own.py, line 5\nmy check",
        ),
    ],
)
def test_anything_else_is_refused_with_the_users_own_line(dataset, source, message):
    with pytest.raises(Problem, match=message) as refusal:
        train(dataset, own_model(source), recipe("own"))
    assert not re.search(r"site-packages|/tmp|\x1b|pipeline/", str(refusal.value))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"unit": 3}, "model.unit is not .* Did you mean units. Valid keys: name, units, depth."),
        ({"classes": 3}, "model.classes cannot be set"),
        ({"units": "many"}, "line 4: .*\n.*Error(.|\n)*under `model` in params.yaml"),
    ],
)
def test_a_wrong_argument_is_named(dataset, arguments, message):
    source = stack("layers.Dense(units)").replace("classes)", "classes, units=2, *, depth=1)", 1)
    with pytest.raises(Problem, match=message):
        train(dataset, own_model(source), recipe("own", arguments))


def test_a_nearly_black_picture_is_classified_as_it_was_in_training(dataset):
    dark = {split: rows // 128 for split, rows in dataset.images.items()}  # 0 or 1 of 255
    (output,) = train(replace(dataset, images=dark), own_model(stack()), recipe("own"))
    probabilities = export.classify(output.model, dark["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), output.test_confidence, atol=1e-5)


@pytest.mark.slow
def test_a_saved_recurrent_model_holds_no_op_that_needs_a_gpu(dataset, monkeypatch):
    recurrent = "layers.Bidirectional(layers.LSTM(2, return_sequences=True))", "layers.GRU(2)"
    models = own_model(stack("layers.Lambda(lambda x: x[..., 0])", *recurrent))
    (output,) = train(dataset, models, recipe("own", steps=1))
    with model_code.importable(models) as code:
        model = network.build(code, recipe("own").model, dataset.info.shape, classes=4, seed=0)
    network.assign_variables(model, output.variables)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind=None: ["a GPU"])
    traced = network.trace_forward(model, dataset.info.shape)
    assert "CudnnRNNV3" in {node.op for node in graphs.list_nodes(traced)}
    folder = export.save(None, model, dataset, output, "models/own.py")
    assert b"CudnnRNN" not in folder["data/model/saved_model.pb"]


def test_a_stock_layer_whose_config_is_incomplete_is_saved_as_a_graph(dataset):
    source = "norm = layers.Normalization(mean=0, variance=1, axis=None)\nnorm.build((1,))\n"
    source += "norm.mean = tf.constant(0.5)\n" + stack("norm")
    (output,) = train(dataset, own_model(source), recipe("own"))
    assert "data/model/saved_model.pb" in output.model


def test_batch_norm_inside_a_custom_layer_trains_as_one_op(dataset):
    """This fails if Keras changes `_flatten_layers`, or how it calls a layer."""
    models = {"models/own.py": (REPOSITORY / "tests/fixtures/residual.py").read_bytes()}
    loop = trace_only(dataset, models, recipe("own"))
    assert "FusedBatchNormV3" in {node.op for node in graphs.list_nodes(loop.run_steps)}
