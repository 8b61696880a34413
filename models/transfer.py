"""Softmax regression on the features of a pretrained ResNet-18. A few hundred photos are enough.

The weights are timm's resnet18.a1_in1k (Apache-2.0), which was trained on ImageNet at 224x224.
"""

import hashlib
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy
from keras import layers

REPOSITORY = "timm/resnet18.a1_in1k"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
FILE = "model.safetensors"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_SD = np.array([0.229, 0.224, 0.225])
BATCH_NORM_EPSILON = 1e-5

Weights = dict[str, Any]  # arrays, by their names in PyTorch


def build(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build the classifier for features of this shape. The batch norm only standardises them."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.BatchNormalization(momentum=0.9, center=False, scale=False),
            layers.Dense(classes, activation="softmax", kernel_initializer="zeros"),
        ]
    )


def features(shape: tuple[int, ...], weights: str | None = None) -> keras.Model:
    """Build the pretrained ResNet-18. `weights` is the path of a local copy, for offline use."""
    pretrained = load_weights(weights)
    images = keras.Input(shape)
    x = layers.Concatenate()([images] * 3) if shape[-1] == 1 else images
    scale, offset = 1 / IMAGENET_SD, -IMAGENET_MEAN / IMAGENET_SD
    x = layers.Rescaling(scale.tolist(), offset.tolist())(x)

    x = convolve(x, pretrained, "conv1", "bn1", stride=2, activation="relu")
    x = layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(x))
    for stage in (1, 2, 3, 4):
        x = residual_block(x, pretrained, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = residual_block(x, pretrained, f"layer{stage}.1", stride=1)
    return keras.Model(images, layers.GlobalAveragePooling2D()(x), name="resnet18")


def residual_block(x: Any, pretrained: Weights, name: str, stride: int) -> Any:
    y = convolve(x, pretrained, f"{name}.conv1", f"{name}.bn1", stride, activation="relu")
    y = convolve(y, pretrained, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        x = convolve(x, pretrained, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return layers.ReLU()(layers.Add()([x, y]))


def convolve(
    x: Any,
    pretrained: Weights,
    name: str,
    norm: str,
    stride: int = 1,
    activation: str | None = None,
) -> Any:
    """Apply a convolution and its frozen batch norm, folded into one convolution with a bias."""
    kernel = pretrained[f"{name}.weight"].transpose(2, 3, 1, 0)
    sd = np.sqrt(pretrained[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
    scale = pretrained[f"{norm}.weight"] / sd
    bias = pretrained[f"{norm}.bias"] - scale * pretrained[f"{norm}.running_mean"]

    side, filters = kernel.shape[0], kernel.shape[-1]
    if stride > 1 and side > 1:  # PyTorch pads both ends equally, unlike Keras's "same".
        x = layers.ZeroPadding2D(side // 2)(x)
    padding = "same" if stride == 1 else "valid"
    layer = layers.Conv2D(
        filters, side, stride, padding, activation=activation, kernel_initializer="zeros"
    )
    x = layer(x)
    layer.set_weights([kernel * scale, bias])
    return x


def load_weights(path: str | None) -> Weights:
    """Load the pinned weights. A file in models/ may differ, because results track it as code."""
    file = Path(path or download()).expanduser()
    content = file.read_bytes()
    is_in_models = Path(__file__).parent.resolve() in file.resolve().parents
    if not is_in_models and hashlib.sha256(content).hexdigest() != SHA256:
        raise ValueError(f"{file} is not the pinned {FILE} of {REPOSITORY}. Fetch it again.")
    return safetensors.numpy.load(content)


def download() -> str:
    """Return the weights' path in Hugging Face's cache, and download them if they are missing."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str):
        return cached
    try:
        # When offline, this call fails at once, whereas the download would keep retrying.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION))
        return hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION)
    except Exception as error:  # Each kind of network failure has its own type.
        raise ConnectionError(
            f"ResNet-18's weights could not be fetched from Hugging Face ({type(error).__name__}). "
            f"Go online once, or copy {FILE} from {REPOSITORY} (revision {REVISION[:7]}) to this "
            "machine, and set model.weights to its absolute path."
        ) from error
