"""Choose the recipes that a sweep trains, and rank their trials."""
