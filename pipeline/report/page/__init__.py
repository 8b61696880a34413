"""A comparison as one HTML file that needs nothing else. Start at `document.py`."""
