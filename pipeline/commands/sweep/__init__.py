"""digitlab sweep: train many settings, here or on a Ray cluster, and rank them."""
