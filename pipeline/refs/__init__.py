"""Find the result and the model that a REF names."""
