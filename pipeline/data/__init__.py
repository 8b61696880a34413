"""From a source to one Dataset."""

import os

# Arrow's own allocator keeps what a large Parquet file has freed: half the data's size again.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
