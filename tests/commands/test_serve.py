"""Test `digitlab serve`, and the export for a phone."""

import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import psutil
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from tests.helpers import redraw
from tests.helpers.machine import LAPTOP, PHONE
from tests.helpers.sandbox import REPOSITORY, blobs
from tests.helpers.servers import free_port, serving


@pytest.fixture(scope="module")
def server(digits):
    port = free_port()
    command = ["digitlab", "serve", "--no-browser", "--port", port]
    with serving(digits, port, *command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == process.url
        yield process


@pytest.fixture(scope="module")
def pictures(mnist, tmp_path_factory):
    """Write photos and scans of single digits, one of the data's own images, and a page of six."""
    folder, images = tmp_path_factory.mktemp("pictures"), mnist.pictures("test")
    redraw.redraw_all(images[:8], folder, seed=0)
    Image.fromarray(images[8]).save(folder / "own.png")
    page = redraw.page([images[10:13], images[13:16]], "ruled", np.random.default_rng(0))
    Image.fromarray(page).save(folder / "page.jpg")
    return folder


def encode(image, kind="PNG"):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def test_it_answers_as_predict_does_for_a_body_and_for_a_form(digits, server, pictures):
    printed = digits.digitlab("predict", pictures, "--format", "csv").stdout
    table = pd.read_csv(io.StringIO(printed), dtype={"label": str})
    assert len(table) == 15
    for name, rows in table.groupby("file"):
        with open(name, "rb") as file:
            content = file.read()
        answer = requests.post(f"{server.url}/predict", content).json()
        assert answer == requests.post(f"{server.url}/predict", files={"any": content}).json()
        assert answer["predictions"] == [
            {"label": row.label, "probability": pytest.approx(row.probability, abs=1e-4)}
            for row in rows.itertuples()
        ]


def test_bad_input_gets_a_4xx_that_names_the_cause(server, pictures):
    photo = (pictures / "page.jpg").read_bytes()
    huge = encode(Image.new("1", (9000, 9000)))[:200]  # Decoding would report it as cut off.
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for options, status, cause in (
        ({"data": b""}, 400, "is empty"),
        ({"files": {"a": photo, "b": photo}}, 400, "has 2 files"),
        ({"data": b"no form", "headers": form}, 400, ""),
        ({"json": {"inputs": [[0] * 784]}}, 422, "not a picture"),
        ({"data": photo[:2000]}, 422, "cannot be read"),
        ({"data": encode(Image.new("L", (300, 200), 255))}, 422, "is blank"),
        ({"data": huge}, 413, "50 megapixels"),
        ({"data": bytes(65 * 10**6)}, 413, "64 MB"),
        ({"data": (bytes(10**6) for _ in range(65))}, 413, "64 MB"),
    ):
        answer = requests.post(f"{server.url}/predict", **options)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text
    assert requests.post(f"{server.url}/predict", photo).ok


def test_it_answers_only_this_machine(server):
    connections = psutil.Process(server.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
    assert requests.get(server.url, headers={"Host": "example.com"}).status_code == 400


def test_a_taken_port_gets_a_message(digits, server):
    assert "is taken" in digits.refuses("serve", "--port", server.url.rpartition(":")[2])


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["mouse", "finger"])
def test_the_page_reads_what_is_drawn(server, open_page, screen):
    page = open_page(server.url, screen, has_touch=screen is PHONE)
    pad = page.locator("canvas").bounding_box()
    devices = page.context.new_cdp_session(page)

    def draw(shape):
        left, top, height = pad["x"], pad["y"], pad["height"]
        points = [{"x": left + x * height, "y": top + y * height} for x, y in shape]
        if screen is PHONE:
            events = [("touchStart", points[:1]), *(("touchMove", [p]) for p in points)]
            for kind, touches in [*events, ("touchEnd", [])]:
                devices.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        else:
            page.mouse.move(**points[0])
            page.mouse.down()
            for point in points:
                page.mouse.move(**point)
            page.mouse.up()

    draw([(0.62, 0.2), (0.6, 0.5), (0.58, 0.8)])
    expect(page.locator("#answer")).to_have_text("1")
    draw([(1.3 + 0.2 * np.sin(a), 0.5 + 0.3 * np.cos(a)) for a in np.linspace(0, 6.3, 16)])
    expect(page.locator("#answer")).to_have_text("10")
    expect(page.locator("#seen img").last).to_have_js_property("naturalWidth", 28)
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#answer")).to_be_hidden()


def test_the_page_takes_a_dropped_photo_and_explains_a_bad_file(server, pictures, open_page):
    page = open_page(server.url)
    make_drop = """(bytes) => {
        const drop = new DataTransfer();
        drop.items.add(new File([new Uint8Array(bytes)], "page.jpg"));
        return drop;
    }"""
    drop = page.evaluate_handle(make_drop, list((pictures / "page.jpg").read_bytes()))
    page.dispatch_event("canvas", "drop", {"dataTransfer": drop})
    expect(page.locator("#seen figure")).to_have_count(6)
    expect(page.locator("#photo")).to_be_visible()
    page.set_input_files("input", REPOSITORY / "LICENSE")
    expect(page.locator("#error")).to_contain_text("not a picture")


RUN_ON_A_PHONE = """
import numpy as np, tensorflow as tf
phone = tf.lite.Interpreter("champion.tflite").get_signature_runner()
(name,) = phone.get_input_details()
rows = np.load("rows.npy")
(answers,) = phone(**{name: rows}).values()
assert np.allclose(answers, model(rows), atol=1e-5) and len(set(answers.argmax(axis=1))) == 3
"""


def check_export(project, code):
    project.digitlab("promote")
    np.save(project.root / "rows.npy", blobs(30, seed=1)[0].reshape(30, -1).astype(np.float32))
    project.run("python", "-c", code + RUN_ON_A_PHONE)


def documented_exports():
    manual = (REPOSITORY / "docs/serving.md").read_text()
    return re.findall(r"```python\n(.*?)```", manual, re.DOTALL)


def test_the_documented_export_for_a_phone_gives_the_champions_answers(project):
    check_export(project, documented_exports()[0])


@pytest.mark.slow
def test_so_does_the_export_of_a_model_with_a_custom_layer(project):
    shutil.copy(REPOSITORY / "tests/fixtures/residual.py", project.root / "models")
    project.set(model__name="residual", train__learning_rate=0.02)
    project.repro()
    stock, custom = documented_exports()
    loading, _ = stock.split("model.export")
    check_export(project, loading + custom)
