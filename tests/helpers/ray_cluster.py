"""Run a command on a Ray cluster of its own.

Start it in new network and process namespaces: Ray then reaches nothing, and ends with it.
"""

import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.helpers.sandbox import Project
from tests.helpers.servers import wait_until

ADDRESS = "127.0.0.1:6379"
NODE = ["--object-store-memory=100000000", "--disable-usage-stats"]
HEAD = ["--head", "--port=6379", "--include-dashboard=false", *NODE]


def two_nodes_with_kills(nodes, project, sweep):
    """Kill a worker and then a node on the way."""
    nodes.run("ray", "start", *HEAD, "--num-cpus=1")
    nodes.run("ray", "start", f"--address={ADDRESS}", *NODE, "--num-cpus=1")
    raylets = [p for p in psutil.process_iter() if p.name() == "raylet"]
    assert len(raylets) == 2
    second = max(raylets, key=psutil.Process.create_time)

    def busy_worker(after):
        assert driver.poll() is None, "the sweep ended before the kills"
        if not (project.root / "mlflow.db").exists() or len(project.runs()) < after:
            return None
        workers = second.children(recursive=True)
        return next((p for p in workers if "train_seeds" in " ".join(p.cmdline())), None)

    driver = project.start(*sweep, stdout=subprocess.DEVNULL)
    wait_until(lambda: busy_worker(1), 300).kill()
    print("killed a worker", flush=True)
    wait_until(lambda: busy_worker(3), 300)
    for process in (*second.children(recursive=True), second):
        process.kill()
    print("killed a node", flush=True)
    return driver.wait(600)


def two_nodes(nodes, project, command):
    nodes.run("ray", "start", *HEAD, "--num-cpus=1")
    nodes.run("ray", "start", f"--address={ADDRESS}", *NODE, "--num-cpus=1")
    return project.start(*command, stdout=subprocess.DEVNULL).wait(600)


def one_node_that_claims_two_gpus(nodes, project, sweep):
    nodes.run("ray", "start", *HEAD, "--num-cpus=2", "--num-gpus=2")
    return project.start(*sweep, stdout=subprocess.DEVNULL).wait(600)


def main(scenario, root, *command):
    assert psutil.Process().pid == 1
    assert not any(interface.isup for interface in psutil.net_if_stats().values())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": scratch}
        settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        nodes, project = Project(Path(scratch), settings), Project(Path(root), settings)
        if "sweep" in command:
            command += ("--ray", ADDRESS)
        else:
            project.env = settings | {"DIGITLAB_RAY": ADDRESS}
        sys.exit(globals()[scenario](nodes, project, command))


if __name__ == "__main__":
    main(*sys.argv[1:])
