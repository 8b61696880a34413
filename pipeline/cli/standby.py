"""Let later stages do their imports while an earlier one runs, on a core that would be idle.

The earlier stage starts a standby process, which imports and then waits. A later stage hands its
work to that process, or does the work itself if none is there. The standby ends with the `dvc`
process that it was started under.
"""

import io
import json
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path

from pipeline.cli import process

ADDRESS_FILE = Path("outputs/.standby")

Work = Callable[[], None]


def start(module: str) -> None:
    """In the earlier stage. `module` is the standby's, and gets the id of the `dvc` process."""
    import psutil

    if sys.platform != "linux":  # elsewhere a socket is a file, which a kill would leave behind
        return
    ADDRESS_FILE.unlink(missing_ok=True)
    owner = psutil.Process(os.getppid())
    if owner.cmdline()[-2:-1] == ["-c"]:  # the shell through which DVC runs a stage
        owner = psutil.Process(owner.ppid())
    python = [sys.executable, "-P"] if sys.flags.safe_path else [sys.executable]
    subprocess.Popen(
        [*python, "-m", module, str(owner.pid)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def hand_over(stage: str, otherwise: Work) -> None:
    """In a later stage. Its work can be repeated, so it does not matter how far a standby got."""
    try:
        address, key = json.loads(ADDRESS_FILE.read_bytes())
        with Client(address, authkey=key.encode()) as standby:
            standby.send((stage, os.getcwd(), dict(os.environ)))
            status, out, notes = standby.recv()
    except (OSError, EOFError, ValueError, AuthenticationError):  # there is none, or it has ended
        otherwise()
        return
    sys.stdout.write(out)
    sys.stderr.write(notes)
    sys.exit(status)


@contextmanager
def listening(owner: int) -> Iterator[Listener]:
    """In the standby. Only this user can read the key."""
    threading.Thread(target=_end_with, args=[owner], daemon=True).start()
    address, key = f"\0digitlab-{secrets.token_hex(8)}", secrets.token_hex()
    with Listener(address, authkey=key.encode()) as listener:
        ADDRESS_FILE.touch(0o600)
        ADDRESS_FILE.write_text(json.dumps([address, key]))
        yield listener


def do_job(stage: Connection, work_by_stage: dict[str, Work]) -> str:
    """In the standby: work as the stage's own process would. Returns the stage's name."""
    name, folder, environment = stage.recv()
    if folder != os.getcwd():  # the project was copied, with our address in it
        return ""
    os.environ.clear()
    os.environ.update(environment)
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as notes:
        status = process.exit_status(work_by_stage[name])
    stage.send((status, out.getvalue(), notes.getvalue()))
    return str(name)


def _end_with(owner: int) -> None:
    import psutil

    try:
        psutil.Process(owner).wait()
    finally:
        os._exit(0)
