"""Redraw an MNIST digit as a photo or a scan of it might look."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

STYLES = ("photo", "thin pen", "sideways photo", "transparent", "16-bit scan", "chalk")


def letter(kind):
    """Draw an L or a T in MNIST's style."""
    image = np.zeros((28, 28), np.uint8)
    image[4:24, (8 if kind else 13) : (11 if kind else 16)] = 255
    image[(21 if kind else 4) : (24 if kind else 7), 8:21] = 255
    return image


def disc(colour, seed, side=40, outline=False):
    """Draw a disc. Red, green and purple are equally bright, so only their hue differs."""
    colours = {"red": (200, 40, 40), "green": (30, 130, 30), "purple": (150, 40, 170)}
    random = np.random.default_rng([seed, len(colour)])
    x, y, radius = side * random.uniform([0.35, 0.35, 0.2], [0.65, 0.65, 0.3])
    picture = Image.new("RGB", (side, side), "white")
    style = (
        {"outline": colours[colour], "width": side // 25} if outline else {"fill": colours[colour]}
    )
    ImageDraw.Draw(picture).circle((x, y), radius, **style)
    return (picture - random.uniform(0, 6, (side, side, 1))).astype(np.uint8)


def skeleton(mask):
    """Thin a mask with Zhang and Suen's algorithm."""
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
    """Redraw the digits in each style in turn, and return their paths in order."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    return [
        redraw(d, STYLES[n % len(STYLES)], folder / f"{n:05}", random) for n, d in enumerate(digits)
    ]


def pen_stroke(digit, side, pen):
    """Draw the digit's middle line `pen` pixels wide, and crop it."""
    if not digit.any():
        return np.zeros((1, 1))
    middle = skeleton(np.pad(enlarge(digit, 84) > 100, 2))
    distance = enlarge(ndimage.distance_transform_edt(~middle), side) * side / 88
    stroke = np.clip(max(pen / 2, 0.6 * side / 88) + 0.5 - distance, 0, 1)
    return stroke[ndimage.find_objects((stroke > 0).astype(int))[0]]


def write_rows(rows, random, side=90, pen=3.5):
    """Return the ink of unevenly spaced lines of digits, and the row under each line."""
    pitch = int(1.15 * side)
    ink = np.zeros((pitch * len(rows) + side, side * (max(map(len, rows)) + 2)))
    baselines = [side // 3 + pitch * (number + 1) for number in range(len(rows))]
    for row, baseline in zip(rows, baselines, strict=True):
        left = int(side * random.uniform(0.4, 0.8))
        for digit in row:
            stroke = pen_stroke(digit, int(side * random.uniform(0.9, 1.1)), pen)
            bottom = baseline + int(side * random.uniform(-0.15, 0.04))
            height, width = stroke.shape
            ink[bottom - height : bottom, left : left + width] += stroke
            left += width + int(side * random.uniform(0.1, 0.3))
    return ink.clip(0, 1), baselines


def photograph(ink, printed, random, tilt=3.0):
    """Put ink and printed lines on tilted paper in uneven light. `printed` is their darkness."""
    darkness = 1 - (1 - random.uniform(0.6, 0.85) * ink) * (1 - printed)
    darkness = ndimage.rotate(
        darkness, random.uniform(-tilt, tilt), reshape=False, order=1, mode="nearest"
    )
    y, x = np.ogrid[-1 : 1 : ink.shape[0] * 1j, -1 : 1 : ink.shape[1] * 1j]
    light = random.uniform(180, 235) * (1 + 0.08 * x) * (1 - 0.08 * (x**2 + y**2))
    grey = ndimage.gaussian_filter(1 - darkness, 0.6) * light + random.normal(0, 3, ink.shape)
    return grey.clip(0, 255).astype(np.uint8)


PAPERS = ("plain", "ruled", "squared")
BOXES = ("no box", "one side", "corner", "whole box", "ruled line")


def page(rows, paper, random, **pen):
    ink, baselines = write_rows(rows, random, **pen)
    printed = np.zeros_like(ink)
    strength = random.uniform(0.15, 0.6)
    pitch = int(1.15 * pen.get("side", 90)) // (1 if paper == "ruled" else 2)
    for thickness in (0, 1):
        if paper != "plain":
            printed[baselines[0] % pitch + thickness :: pitch] = strength
        if paper == "squared":
            printed[:, 20 + thickness :: pitch] = strength
    return photograph(ink, printed, random)


def in_a_box(digit, box, random):
    """Draw one digit as it would be cut from a form."""
    side = int(random.integers(90, 300))
    stroke = pen_stroke(
        digit, int(side * random.uniform(0.6, 0.9)), side * random.uniform(0.02, 0.04)
    )
    ink, printed = np.zeros((2, side, side))
    top, left = (int((side - n) * random.uniform(0.3, 0.7)) for n in stroke.shape)
    ink[top : top + stroke.shape[0], left : left + stroke.shape[1]] = stroke

    width = max(1, int(side * random.uniform(0.008, 0.025)))
    near, far = (int(side * random.uniform(0.01, 0.07)) for _ in range(2))
    strength = random.uniform(0.5, 0.95)
    if box == "one side":
        printed[:, near : near + width] = strength
    elif box == "corner":
        printed[near:, near : near + width] = printed[near : near + width, near:] = strength
    elif box == "whole box":
        printed[near : side - far, near : side - far] = strength
        printed[near + width : side - far - width, near + width : side - far - width] = 0
    elif box == "ruled line":
        row = int(side * random.uniform(0.3, 0.85))
        printed[row : row + width] = strength * 0.7
    if box in ("one side", "corner"):
        printed = np.rot90(printed, random.integers(4))
    return photograph(ink, printed, random, tilt=1.5)


def on_a_desk(sheet, random):
    margin = int(random.uniform(40, 200))
    turned = ndimage.rotate(
        np.pad(sheet.astype(float), margin, constant_values=-1),
        random.uniform(-5, 5),
        order=0,
        cval=-1,
        reshape=False,
    )
    grain = ndimage.gaussian_filter(random.normal(0, 60, turned.shape), (2, 15))
    grey = np.where(turned < 0, random.uniform(60, 110) + grain, turned)
    return ndimage.gaussian_filter(grey, 0.6).clip(0, 255).astype(np.uint8)
