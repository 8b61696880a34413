"""Notice when params.yaml, models/ or the data is saved.

It polls, which also works on network disks and in containers, where no events arrive.
"""

import threading
import time
from contextlib import suppress
from pathlib import Path

from pipeline import files, params, project
from pipeline.errors import Problem

SECONDS_BETWEEN_POLLS = 0.02
QUIET_SECONDS = 0.03  # an editor may save in several writes
DATA_QUIET_SECONDS = 0.3  # copying many files takes a while
BUSY_SHARE = 0.05  # the thread spends at most this share of its time on polling large data


class Saves:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._source: Path | None = None
        self._lock = threading.Lock()  # it is held during each poll
        self._code_state: object = None
        self.data_state: object = None  # equal for as long as the source's files are unchanged
        self._quiet_at = 0.0
        self._next_data_poll = 0.0
        self.saved = threading.Event()  # set by a save, and cleared by `settle`
        self._closed = threading.Event()
        self._poll()
        threading.Thread(target=self._keep_polling, daemon=True).start()

    def settle(self) -> None:
        while True:
            time.sleep(max(0, self._quiet_at - time.monotonic()))
            self.saved.clear()
            self._poll(with_data=True)
            if not self.saved.is_set():
                return

    def close(self) -> None:
        self._closed.set()

    def _keep_polling(self) -> None:
        while not self._closed.wait(SECONDS_BETWEEN_POLLS):
            self._poll(with_data=time.monotonic() >= self._next_data_poll)

    def _poll(self, with_data: bool = True) -> None:
        with self._lock:
            state = _state(self._root / "params.yaml"), _state(self._root / project.MODELS)
            if state != self._code_state:
                self._code_state = state
                self._note_save(QUIET_SECONDS)
                with suppress(Problem, OSError):  # the training will say what is wrong
                    self._source = self._root / params.load(self._root).data.source

            if with_data and self._source:
                started = time.monotonic()
                data_state = _state(self._source)
                self._next_data_poll = started + (time.monotonic() - started) / BUSY_SHARE
                if data_state != self.data_state:
                    self.data_state = data_state
                    self._note_save(DATA_QUIET_SECONDS)

    def _note_save(self, quiet_seconds: float) -> None:
        self._quiet_at = max(self._quiet_at, time.monotonic() + quiet_seconds)
        self.saved.set()


def _state(path: Path) -> object:
    try:
        return files.sizes_and_times(path)
    except (Problem, OSError) as error:  # for example, a file was deleted during the poll
        return str(error)
