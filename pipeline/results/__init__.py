"""Results: how they are scored and stored, what tells them apart, and when one is stale."""
