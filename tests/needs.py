"""What a test needs from outside the checkout. Without it the test is skipped, except in CI, where it fails."""

import os

import pytest


def require(present, message):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
