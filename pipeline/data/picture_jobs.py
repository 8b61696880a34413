"""Do one job for many pictures: on all cores, and only for those that the cache lacks."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version

from pipeline import files, parallel, progress, project
from pipeline.cache import Cache
from pipeline.data.examples import Picture
from pipeline.data.pictures import Unusable
from pipeline.files import Array

LIBRARIES = ("numpy", "pillow", "pillow-heif", "scipy")
# Each write waits for the disk, so they are few. An interruption loses what is not yet written.
BYTES_A_WRITE = 2**26
SECONDS_BETWEEN_WRITES = 3


@dataclass(frozen=True)
class Job:
    name: str  # with the picture and the code, it decides the outcome
    work: Callable[[Picture | Array], bytes]

    def run(
        self, images: Sequence[Picture | Array], kept: Cache
    ) -> Iterator[tuple[int, bytes | Unusable]]:
        """Each image's position and outcome, in no fixed order. Rows of arrays are not cached."""
        prefix = files.sha256(f"{self.name} {_code_digest()}".encode())[:32]
        keys = [prefix + image.digest if isinstance(image, Picture) else "" for image in images]
        waiting = []
        for position, key in enumerate(keys):
            if key and (outcome := kept.get(key)):
                yield position, outcome
            else:
                waiting.append(position)

        outcomes = parallel.map_in_order(partial(_try, self.work), [images[n] for n in waiting])
        unsaved: dict[str, bytes] = {}
        last_write = time.monotonic()
        with progress.track("pictures", len(waiting), " pictures") as advance:
            for position, new in zip(waiting, outcomes, strict=True):
                if keys[position] and isinstance(new, bytes):
                    unsaved[keys[position]] = new
                    is_due = time.monotonic() - last_write > SECONDS_BETWEEN_WRITES
                    if is_due or len(unsaved) * len(new) > BYTES_A_WRITE:
                        kept.put(unsaved)
                        unsaved, last_write = {}, time.monotonic()
                advance(1)
                yield position, new
        kept.put(unsaved)


def _try(work: Callable[[Picture | Array], bytes], image: Picture | Array) -> bytes | Unusable:
    try:
        return work(image)
    except Unusable as fault:
        return Unusable(str(fault))  # without the traceback, which holds the picture


@cache
def _code_digest() -> str:
    return files.combine(project.code_digests("download") | {n: version(n) for n in LIBRARIES})
