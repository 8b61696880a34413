"""From a source to one Dataset."""
