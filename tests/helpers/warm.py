"""Run commands in forks of one process that has already imported TensorFlow, MLflow and DVC.

Those imports are most of a short command's time. Each command is still a process of its own, with
its own folder, environment and streams, and it imports digitlab's code afresh. Python starts in the
usual way for tests that are marked `slow`, and for a process that a test watches or signals.
"""

import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

MODULES = {"digitlab": "pipeline", "dvc": "dvc", "mlflow": "mlflow", "python": None}
# Stands in for each of those programs on the PATH, so DVC's stages are forks too.
CLIENT = """#!{python} -SI
import json, os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.connect({address!r})
socket.send_fds(server, [b"."], [0, 1, 2])
server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
sys.exit(int(server.recv(16)))
"""
# A command that sets one of these must not find its libraries already loaded.
READ_AT_IMPORT = ("PYTHON", "PATH", "TF_", "ONEDNN_", "HF_")


@contextmanager
def started(folder, environment):
    """Yields a folder to put first on the PATH."""
    address = str(folder / "socket")
    for name in MODULES:
        (folder / name).write_text(CLIENT.format(python=sys.executable, address=address))
        (folder / name).chmod(0o755)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()]) as server:
            try:
                yield folder
            finally:
                server.kill()


def import_libraries():
    from pipeline.cli import process
    from pipeline.training import startup

    os.environ.update(process.ENVIRONMENT_DEFAULTS)
    startup.import_tensorflow()
    import multiprocessing.spawn  # noqa: F401 (it must note the real Python)

    import dvc.cli.parser
    import dvc.repo.reproduce
    import dvc.scm  # noqa: F401
    import mlflow.keras
    import mlflow.store.model_registry.sqlalchemy_store
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
    import networkx  # noqa: F401
    import scipy.ndimage
    import scipy.special  # noqa: F401
    import scmrepo.git.backend.dulwich  # noqa: F401

    import pipeline.cli.app
    import pipeline.commands.sweep.command
    import pipeline.report.page.document
    import pipeline.results.prediction_files
    import pipeline.tracking.commits  # noqa: F401

    for name in [name for name in sys.modules if name.partition(".")[0] == "pipeline"]:
        del sys.modules[name]
    gc.freeze()


def serve(listener):
    import_libraries()
    # With one core each, parallel tests keep out of each other's way, and seeds need one trace.
    cores = sorted(os.sched_getaffinity(0))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    os.sched_setaffinity(0, [cores[worker % len(cores)]])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            answer(client)
        client.close()


def answer(client):
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    command, folder, environment = json.loads(client.makefile().readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)

    end_process = os._exit
    this_process = os.getpid()

    def report_and_exit(status):
        if os.getpid() == this_process:
            sys.stdout.flush()
            client.sendall(str(status).encode())
        end_process(status)

    os._exit = report_and_exit
    try:
        run(Path(command[0]), command[1:])
    except SystemExit as stop:
        report_and_exit(stop.code or 0)
    except BaseException:
        traceback.print_exc()
        report_and_exit(1)
    report_and_exit(0)


def run(program, arguments):
    sys.executable = str(program.with_name("python"))  # so what it starts is a fork too
    module = MODULES[program.name]
    if program.name == "python":
        if arguments[0] == "-P":
            del arguments[0]
        else:
            sys.path.insert(0, os.getcwd())
        option, module, *arguments = arguments
        if option == "-c":
            sys.argv = ["-c", *arguments]
            exec(module, {"__name__": "__main__"})
            return
    sys.argv = [program.name, *arguments]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
