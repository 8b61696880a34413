"""Tables, charts and pages. No result depends on this code."""
