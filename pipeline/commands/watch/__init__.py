"""digitlab watch: train, log and judge after each save."""
