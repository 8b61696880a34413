"""Start and end the process of a command or a stage."""

import errno
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn

from pipeline.cli import terminal
from pipeline.errors import Problem

DONE = 0
CHECK_SAID_NO = 1
COULD_NOT_DO_THE_JOB = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

# Libraries read these as they load, and every process that we start inherits them.
ENVIRONMENT_DEFAULTS = {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "RAY_USAGE_STATS_ENABLED": "0",
    # MLflow would wait four minutes for a server that is down, and ten for one that never answers.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "7",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Arrow's own allocator never returns memory, which adds half the size of a large Parquet file.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Importing MLflow makes many lasting objects, which Python's default would scan over and over.
NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(main: Callable[[], object]) -> NoReturn:
    for name, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS)
    # Phone photos exceed the size at which Pillow warns. It still refuses twice that size.
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")
    terminal.show_log_as_notes()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be valid text
        sys.stdout.reconfigure(errors="backslashreplace")

    status = _exit_status(main)
    os._exit(status)  # a normal exit would spend a second on unloading TensorFlow


def _exit_status(main: Callable[[], object]) -> int:
    try:
        try:
            main()
        finally:
            sys.stdout.flush()
        return DONE
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer would make that status 1
            return BROKEN_PIPE
        return int(stop.code or DONE)
    except KeyboardInterrupt:
        terminal.note("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except Problem as problem:
        terminal.note(f"Error: {problem}")
    except OSError as error:
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some disk space" if is_disk_full else "Check the path and its permissions"
        terminal.note(f"Error: {error}. {remedy}, then run the command again.")
    except Exception:  # this is our bug. Python would exit with 1, which here means "worse"
        terminal.note(traceback.format_exc())
    return COULD_NOT_DO_THE_JOB
