"""No test may see this machine's own settings."""

import os

import pytest

pytest.register_assert_rewrite("tests.support")

os.environ["SPAMFILTERD_CONFIG"] = os.devnull
os.environ.pop("SPAMFILTERD_STATE_DIR", None)
os.environ.pop("NOTIFY_SOCKET", None)
