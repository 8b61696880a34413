import gzip
import hashlib
import http.server
import json
import os
import pickle
import socket
import threading
import zipfile

import numpy as np
import pytest

from pipeline.data import fetch
from pipeline.errors import Problem
from tests.helpers import forms
from tests.helpers.sandbox import blobs
from tests.helpers.servers import free_port

ARRAYS = dict(
    zip(
        ("train-x", "train-y", "test-x", "test-y"),
        (*blobs(60, 28), *blobs(12, 28, seed=1)),
        strict=True,
    )
)
FILES = {f"{name}.gz": forms.idx(array) for name, array in ARRAYS.items()}


class Mirror(http.server.BaseHTTPRequestHandler):
    """The first part of the path chooses a behaviour."""

    def do_GET(self):
        _, mode, name = self.path.split("/")
        self.server.asked.append(self.path)
        body = gzip.compress(FILES[name])
        size, status = len(body), {"forbidden": 403}.get(mode, 200)
        if mode == "flaky" and self.server.asked.count(self.path) == 1:
            status = 503
        body = {
            "page": b"<html>Log in</html>",
            "short": body[:-9],
            "dropped": body[:-9],
            "other": gzip.compress(b"other"),
        }.get(mode, body)
        self.send_response(status)
        self.send_header("Content-Length", str(size if mode == "dropped" else len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.delenv("DIGITLAB_MIRROR", raising=False)
    monkeypatch.setenv("DIGITLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    def entry(name):
        return {"file": name, "sha256": hashlib.sha256(FILES[name]).hexdigest()}

    def get(*mirrors, **more):
        splits = {
            s: {"images": entry(f"{s}-x.gz"), "labels": entry(f"{s}-y.gz")}
            for s in ("train", "test")
        }
        listed = {"name": "blobs", "mirrors": mirrors, "splits": splits} | more
        (tmp_path / "blobs.yaml").write_text(json.dumps(listed))
        return forms.prepare(tmp_path / "blobs.yaml")

    return get


def wheel(folder, payload):
    path = folder / "blobs-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("blobs/data.pkl.gz", gzip.compress(pickle.dumps(payload, 4)))
        archive.writestr(
            "blobs-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: blobs\nVersion: 1.0\n"
        )
        archive.writestr("blobs-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"requirement": "blobs==1.0", "sha256": digest, "member": "blobs/data.pkl.gz"}


def pairs(scale=256):
    x, y, x_test, y_test = (
        a.reshape(len(a), -1) / scale if a.ndim > 1 else a for a in ARRAYS.values()
    )
    return (x[:50], y[:50]), (x[50:], y[50:]), (x_test, y_test)


@pytest.mark.parametrize("mode", ["page", "short", "dropped", "forbidden", "other"])
def test_a_bad_mirror_is_skipped(get, server, caplog, mode):
    assert get(f"{server.url}/{mode}", f"{server.url}/good/").info.splits["test"].count == 12
    assert f"from {server.url}/good/" in caplog.text


def test_a_busy_mirror_is_asked_again(get, server):
    get(f"{server.url}/flaky")
    assert len(server.asked) == 8


def test_a_mute_host_is_skipped(get, server, monkeypatch):
    monkeypatch.setattr(fetch, "ANSWER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(Problem, match="no answer"):
        get(f"http://127.0.0.1:{mute.getsockname()[1]}")


def test_the_cache_serves_and_a_damaged_entry_is_fetched_again(get, server, tmp_path):
    digest = get(f"{server.url}/good").info.digest
    assert get().info.digest == digest
    next((tmp_path / "cache").iterdir()).write_bytes(b"rot")
    assert get(f"{server.url}/good").info.digest == digest
    assert len(server.asked) == 5


def test_a_manifest_equals_the_same_data_in_another_form(get, server, tmp_path):
    names = ("x_train", "y_train", "x_test", "y_test")
    np.savez(tmp_path / "same.npz", **dict(zip(names, ARRAYS.values(), strict=True)))
    listed = get(f"{server.url}/good", classes=["ant", "bee", "cat"])
    assert listed.info.digest == forms.prepare(tmp_path / "same.npz").info.digest
    assert listed.info.classes == ["ant", "bee", "cat"]


def test_the_first_training_images_can_be_the_validation_split(get, server):
    found = get(f"{server.url}/good", validation_first=9).images["validation"]
    assert sorted(map(bytes, found)) == sorted(map(bytes, ARRAYS["train-x"][:9]))


def test_the_mirror_variable_replaces_the_mirrors(get, server, tmp_path, monkeypatch):
    for name, content in FILES.items():
        forms.put(tmp_path / "my files" / name.removesuffix(".gz"), content)
    monkeypatch.setenv("DIGITLAB_MIRROR", "my files")
    get(f"{server.url}/good")
    assert not server.asked


def test_the_wheel_is_the_last_source(get, tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("DIGITLAB_MIRROR", f"http://127.0.0.1:{free_port()}")
    assert get(wheel=wheel(tmp_path, pairs())).info.splits["test"].count == 12
    assert "from the wheel blobs==1.0" in caplog.text


def test_a_wheel_with_other_data_or_another_hash_is_refused(get, tmp_path):
    with pytest.raises(Problem, match="does not give the manifest's digests"):
        get(wheel=wheel(tmp_path, pairs(scale=300)))
    with pytest.raises(Problem, match="HASHES"):
        get(wheel=wheel(tmp_path, pairs()) | {"sha256": "0" * 64})
    assert not list((tmp_path / "cache").iterdir())


def test_a_wheel_cannot_run_code(get, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(Problem, match="mkdir, which is not an array"):
        get(wheel=wheel(tmp_path, Maker()))
    assert not (tmp_path / "made").exists()


def test_one_message_lists_all_that_was_tried(get, server):
    closed = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(
        Problem, match=f"(?s)HTTP 403.*{closed}: cannot be reached.*DIGITLAB_MIRROR"
    ):
        get(f"{server.url}/forbidden", closed)
