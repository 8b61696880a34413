"""What the tests need from the machine that they run on."""

import os

import pytest

LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}


def need(present, reason):
    """Skip on a user's machine that lacks something. CI must have it all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
