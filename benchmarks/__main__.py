import importlib
import os
import sys
import tempfile
from pathlib import Path

from pipeline.cache import cache_folder
from pipeline.training import machine

USUAL = ["edit", "commands"]
LONG = [
    "fit",
    "pictures",
    "photos",
    "search",
    "serve",
    "verdicts",
    "verify",
    "handwriting",
    "kills",
    "sweep",
    "recipes",
]


def main() -> None:
    names = USUAL + LONG if sys.argv[1:] == ["all"] else sys.argv[1:] or USUAL
    if unknown := set(names) - {*USUAL, *LONG}:
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: all, {', '.join(USUAL + LONG)}.")
    print(", ".join(f"{key} {value}" for key, value in machine.environment().items()))
    downloads = [path for path in cache_folder(Path.cwd()).glob("*") if path.is_file()]
    for name in names:
        benchmark = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {benchmark.__doc__}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
            # An empty cache, so that nothing is already trained. Downloads are shared.
            for download in downloads:
                Path(cache, download.name).symlink_to(download)
            os.environ["DIGITLAB_CACHE"] = cache
            benchmark.main(Path(scratch))


if __name__ == "__main__":
    main()
