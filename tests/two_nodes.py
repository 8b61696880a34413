"""Run a sweep on a two-node Ray cluster, killing a worker and then a node on the way.

Start it in new network and process namespaces: Ray then reaches nothing, and ends with it.
"""

import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.conftest import wait_until
from tests.sandbox import Project

ADDRESS = "127.0.0.1:6379"


def main(root, *sweep):
    assert psutil.Process().pid == 1
    assert not any(interface.isup for interface in psutil.net_if_stats().values())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": scratch}
        settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        nodes, project = Project(Path(scratch), settings), Project(Path(root), settings)
        common = ["--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats"]
        nodes.run("ray", "start", "--head", "--port=6379", "--include-dashboard=false", *common)
        nodes.run("ray", "start", f"--address={ADDRESS}", *common)
        raylets = [p for p in psutil.process_iter() if p.name() == "raylet"]
        assert len(raylets) == 2
        second = max(raylets, key=psutil.Process.create_time)

        def busy_worker(after):
            assert driver.poll() is None, "the sweep ended before the kills"
            if (Path(root) / "mlflow.db").exists() and len(project.runs()) >= after:
                return next(
                    (
                        p
                        for p in second.children(recursive=True)
                        if "_task" in " ".join(p.cmdline())
                    ),
                    None,
                )
            return None

        driver = project.start(*sweep, "--ray", ADDRESS, stdout=subprocess.DEVNULL)
        wait_until(lambda: busy_worker(1), 300).kill()
        print("killed a worker", flush=True)
        wait_until(lambda: busy_worker(3), 300)
        for process in (*second.children(recursive=True), second):
            process.kill()
        print("killed a node", flush=True)
        sys.exit(driver.wait(600))


if __name__ == "__main__":
    main(*sys.argv[1:])
