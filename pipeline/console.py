"""How a process talks to its user: notes, progress, and one message for an error."""

import errno
import gc
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from tqdm import tqdm

UNUSED_BY_KERAS = ("sklearn", "scipy", "matplotlib", "pandas")
UNUSED_BY_MLFLOW = ("sklearn", "scipy", "pandas", "pyarrow")

tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process leaks


class Problem(Exception):  # noqa: N818
    """Something that the user can mend. The message names the cause and the remedy."""


def redact(text: str) -> str:
    """Hide the user and password of every URL in the text."""
    return re.sub(r"(?<=://)\S*@", "***@", text)


def printable(text: str) -> str:
    """Keep users' text from steering a terminal or breaking a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def note(message: str) -> None:
    tqdm.write("\n".join(map(printable, redact(message).splitlines())), file=sys.stderr)


@contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Show the time left: as a bar in a terminal, and as a line every ten seconds in a log."""
    with tqdm(
        desc=title, total=total, unit=unit, unit_scale=True, leave=False, disable=None, delay=0.2
    ) as bar:
        start = shown = time.monotonic()
        done = 0

        def advance(count: int) -> None:
            nonlocal done, shown
            done += count
            bar.update(count)
            if bar.disable and (now := time.monotonic()) - shown > 10:
                shown = now
                note(tqdm.format_meter(done, total or 0, now - start, 0, title, unit=unit))

        yield advance


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes a million lasting objects, as importing TensorFlow or MLflow does."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def skip_imports(*names: str) -> None:
    """Keep Keras and MLflow from loading optional libraries that this process will not use."""
    for name in names:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def run(main: Callable[[], object]) -> NoReturn:
    """Run a whole process. Exit status: 0 done, 1 a check said no, 2 could not do the job."""
    status = 0
    try:
        main()
        sys.stdout.flush()
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        note("Interrupted.")
        status = 130
    except BrokenPipeError:
        os._exit(141)
    except Problem as problem:
        note(f"Error: {problem}")
        status = 2
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some disk space" if full else "Check the path and its permissions"
        note(f"Error: {error}. {remedy}, then run the command again.")
        status = 2
    except Exception:  # A bug of ours. Python would exit with 1, which here means "worse".
        import traceback

        note(traceback.format_exc())
        status = 2
    sys.stdout.flush()
    os._exit(status)  # Unloading TensorFlow in order takes a second.
