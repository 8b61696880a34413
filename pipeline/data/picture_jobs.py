"""Run one function over many pictures on all cores, and cache its results."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version

from pipeline import files, parallel, progress, project
from pipeline.cache import Cache
from pipeline.data.examples import Picture
from pipeline.data.pictures import Unusable
from pipeline.files import Array

LIBRARIES = ("numpy", "pillow", "pillow-heif", "scipy")
# Cache writes are batched, because each waits for the disk. An interruption loses the last batch.
BYTES_PER_WRITE = 2**26
SECONDS_BETWEEN_WRITES = 3


@dataclass(frozen=True)
class PictureJob:
    name: str  # part of the cache key, with the digests of the picture and the code
    work: Callable[[Picture | Array], bytes]

    def run(
        self, images: Sequence[Picture | Array], cache: Cache
    ) -> Iterator[tuple[int, bytes | Unusable]]:
        """Yield each image's position and outcome, in any order. Array rows are not cached."""
        prefix = files.sha256(f"{self.name} {_code_digest()}".encode())[:32]
        keys = [prefix + image.digest if isinstance(image, Picture) else "" for image in images]
        waiting = []
        for position, key in enumerate(keys):
            if key and (outcome := cache.get(key)):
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
                    if is_due or len(unsaved) * len(new) > BYTES_PER_WRITE:
                        cache.put(unsaved)
                        unsaved, last_write = {}, time.monotonic()
                advance(1)
                yield position, new
        cache.put(unsaved)


def _try(work: Callable[[Picture | Array], bytes], image: Picture | Array) -> bytes | Unusable:
    try:
        return work(image)
    except Unusable as fault:
        return Unusable(str(fault))  # Drop the traceback, which holds the picture in memory.


@lru_cache
def _code_digest() -> str:
    return files.combine(project.code_digests("download") | {n: version(n) for n in LIBRARIES})
