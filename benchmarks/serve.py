"""a picture a request to `digitlab serve`, against a row to `mlflow models serve` (1 minute)"""

import http.client
import io
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import mnist, resident, show
from tests.helpers import redraw
from tests.helpers.sandbox import Project
from tests.helpers.servers import free_port, serving

SECONDS = 4
PICTURES = 24
CLIENTS = (1, 4)


def load(port: int, path: str, bodies: list[bytes], clients: int) -> tuple[float, float]:
    """Requests a second, and the median milliseconds for one. Connections are kept open."""

    def ask_until(deadline: float) -> list[float]:
        connection, times = http.client.HTTPConnection("127.0.0.1", port), []
        while (start := time.perf_counter()) < deadline:
            body = bodies[len(times) % len(bodies)]
            connection.request("POST", path, body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            assert b"predictions" in answer.read()
            times.append(time.perf_counter() - start)
        return times

    ask_until(time.perf_counter() + 0.5)
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = sum(pool.map(ask_until, [start + SECONDS] * clients), [])
    return len(times) / (time.perf_counter() - start), 1000 * statistics.median(times)


def encode(image: Image.Image, kind: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def main(scratch: Path) -> None:
    project = Project.create(scratch / "project")
    project.repro()
    digits, random = mnist().pictures("test")[-PICTURES:], np.random.default_rng(1)
    photos = [Image.fromarray(redraw.page([[digit]], "plain", random)) for digit in digits]
    rows = [json.dumps({"inputs": [digit.ravel().tolist()]}).encode() for digit in digits]
    inputs = {
        "a 28x28 PNG": [encode(Image.fromarray(digit), "PNG") for digit in digits],
        "a 400x400 photo": [encode(photo.resize((400, 400)), "JPEG") for photo in photos],
        "a 12-megapixel photo": [encode(p.resize((4000, 3000)), "JPEG") for p in photos[:4]],
    }
    mlflow = ["mlflow", "models", "serve", "-m", "outputs/model", "--env-manager", "local"]
    servers = [
        (mlflow, "/invocations", {"a row": rows}),
        (["digitlab", "serve", "--no-browser"], "/predict", inputs),
    ]

    table, peer = [], []
    for command, path, cases in servers:
        port, start = free_port(), time.perf_counter()
        with serving(project, port, *command, "--port", port) as server:
            ready = time.perf_counter() - start
            for name, bodies in cases.items():
                loads = [load(port, path, bodies, clients) for clients in CLIENTS]
                peer = peer or loads
                rates = [
                    f"{rate:,.0f} ({rate / its_rate:.1f}x)"
                    for (rate, _), (its_rate, _) in zip(loads, peer, strict=True)
                ]
                costs = [f"{loads[0][1]:.1f}", f"{ready:.1f}", f"{resident(server.pid):.2f}"]
                table.append([f"{command[0]}, {name}", *rates, *costs])
    show(["Server and input", "Requests/s, 1 client", "4 clients", "ms", "Start, s", "GB"], table)
