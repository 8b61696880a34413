"""Render a comparison as one self-contained HTML file. Start at `document.py`."""
