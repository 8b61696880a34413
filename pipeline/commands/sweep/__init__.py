"""digitlab sweep: train a grid of settings, here or on a Ray cluster, and rank it."""
