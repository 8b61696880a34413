"""How results are made, stored and compared, and when one is stale."""
