import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from pipeline import cache, params
from pipeline.data import manifest, sources
from pipeline.training import startup
from tests.helpers import forms, warm
from tests.helpers.machine import LAPTOP, need
from tests.helpers.sandbox import REPOSITORY, Project, blobs, environment

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=30_000)
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs pass on "ignore"
for inherited in ("DVC_ROOT", "DVC_STAGE", "MLFLOW_TRACKING_URI"):
    os.environ.pop(inherited, None)
os.environ["DIGITLAB_CACHE_GB"] = "0"  # see `own_cache`


def pytest_configure():
    startup.load_tensorflow()  # before a test module imports it


@pytest.fixture(scope="session", autouse=True)
def warm_commands():
    if sys.platform != "linux":
        yield
        return
    with tempfile.TemporaryDirectory() as folder, warm.started(Path(folder), environment()) as path:
        Project.warm_commands = path
        yield


@pytest.fixture(autouse=True)
def cold_commands_if_slow(request, monkeypatch):
    if request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Project, "warm_commands", None)


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    need(path, "Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)


@pytest.fixture
def open_page(browser):
    """Each page is in a browser that has never seen the site. A script's error fails the test."""
    errors, pages = [], []

    def open_page(address, screen=LAPTOP, **options):
        page = browser.new_page(viewport=screen, **options)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("DIGITLAB_CACHE", str(folder))
    monkeypatch.setenv("DIGITLAB_CACHE_GB", "1")
    return folder


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Read-only. `main` has a result; `slow` has a worse one; `reseeded` has other seeds."""
    project = Project.small(tmp_path_factory.mktemp("history"))
    project.repro()
    project.commit()
    for branch, change in (
        ("slow", {"train__learning_rate": 0.0001}),
        ("reseeded", {"train__seed": 10}),
    ):
        project.run("git", "checkout", "--quiet", "-b", branch, "main")
        project.set(**change)
        project.repro()
        project.commit()
    project.run("git", "checkout", "--quiet", "main")
    project.run("dvc", "checkout")
    project.repro()
    return project


@pytest.fixture
def project(history, tmp_path):
    """A copy of `history` on main, with its outputs and its three MLflow runs."""
    return history.copy(tmp_path / "project")


@pytest.fixture
def clone(history, tmp_path):
    """A fresh clone of `history`: no outputs, no DVC cache and no store."""
    return history.clone(tmp_path / "clone")


@pytest.fixture(scope="session")
def mnist():
    listed = manifest.load(REPOSITORY / "datasets" / "mnist.yaml")
    cached = all((cache.cache_folder(REPOSITORY) / file.sha256).exists() for file in listed.files)
    need(cached or os.environ.get("DIGITLAB_MIRROR"), "MNIST is in neither the cache nor a mirror")
    return sources.prepare(params.Data(), REPOSITORY)


@pytest.fixture(scope="session")
def resnet_weights():
    from models import transfer

    try:
        return transfer.download()
    except ConnectionError:
        need(False, "ResNet-18's weights are in neither Hugging Face's cache nor reach")


@pytest.fixture(scope="session")
def digits(mnist, tmp_path_factory):
    """Read-only. The default recipe, trained on real MNIST."""
    project = Project.create(tmp_path_factory.mktemp("digits"))
    project.repro()
    return project


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """600 pictures of 12x12 pixels, in four classes."""
    path, (x, y) = tmp_path_factory.mktemp("data") / "blobs.npz", blobs(600, side=12, classes=4)
    np.savez(path, x_train=x, y_train=y)
    return forms.prepare(path)
