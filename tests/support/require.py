"""Tests of real components say what they need; in CI, going without it is a failure."""

import os

import pytest


def require(condition, what):
    if condition:
        return
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        pytest.fail(f"CI must provide {what}", pytrace=False)
    pytest.skip(f"needs {what}")
