"""Redraw an MNIST digit as a photo or a scan of it might look."""

import numpy as np
from PIL import Image
from scipy import ndimage

STYLES = ("photo", "thin pen", "sideways photo", "transparent", "16-bit scan", "chalk")


def skeleton(mask):
    """Zhang and Suen's thinning."""
    ring = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
    mask, before = mask.copy(), -1
    while before != (before := mask.sum()):
        for turn in (0, 4):
            p = np.array([np.roll(mask, (-y, -x), (0, 1)) for y, x in ring])
            count, rises = p.sum(axis=0), (~p & np.roll(p, -1, axis=0)).sum(axis=0)
            up, right, down, left = np.roll(p, turn, axis=0)[::2]
            mask &= ~((count >= 2) & (count <= 6) & (rises == 1) & ~(right & down & (up | left)))
    return mask


def enlarge(image, side):
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((side, side), Image.BICUBIC))


def redraw(digit, style, stem, random):
    """Save the picture, and return its path."""
    height, width = random.integers(500, 1100, 2)
    side = int(min(height, width) * random.uniform(0.35, 0.9))
    if style == "thin pen":
        distance = ndimage.distance_transform_edt(~skeleton(np.pad(enlarge(digit, 112) > 100, 2)))
        stroke = np.clip(random.uniform(1.2, 2.2) - enlarge(distance, side), 0, 1)
    else:
        stroke = np.clip((enlarge(digit, side) - 90) / 60, 0, 1)
    top, left = random.integers(0, height - side), random.integers(0, width - side)
    ink = np.pad(stroke, ((top, height - side - top), (left, width - side - left)))
    if style == "transparent":
        picture = Image.new("RGBA", (width, height), str(random.choice(["black", "white", "navy"])))
        picture.putalpha(Image.fromarray((255 * ink).astype(np.uint8)))
        picture.save(path := stem.with_suffix(".png"), compress_level=1)
        return path

    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    angle = random.uniform(0, 2 * np.pi)
    slope = x * np.cos(angle) + y * np.sin(angle)
    shadow = 1 - random.uniform(0, 0.4) / (1 + np.exp(-30 * (slope - random.uniform(-0.5, 0.8))))
    light = shadow * (0.9 + 0.1 * x * np.sin(angle)) * (1 - 0.1 * (x**2 + y**2))
    paper, pen = (
        (60, 220) if style == "chalk" else (random.uniform(170, 245), random.uniform(20, 80))
    )
    grey = ((paper + (pen - paper) * ink) * light + random.normal(0, 4, ink.shape)).clip(0, 255)
    if style == "16-bit scan":
        Image.fromarray((grey * 257).astype(np.uint16)).save(path := stem.with_suffix(".tif"))
        return path
    picture, exif = (
        Image.fromarray((grey[..., None] * [1, 0.96, 0.88]).astype(np.uint8)),
        Image.Exif(),
    )
    if style == "sideways photo":
        picture, exif[0x0112] = picture.transpose(Image.ROTATE_90), 6
    picture.save(path := stem.with_suffix(".jpg"), quality=int(random.integers(50, 90)), exif=exif)
    return path


def redraw_all(digits, folder, seed):
    """Every style in turn. Returns the paths, in order."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    return [
        redraw(d, STYLES[n % len(STYLES)], folder / f"{n:05}", random) for n, d in enumerate(digits)
    ]
