"""No test may see this machine's own settings."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

os.environ["SPAMFILTERD_CONFIG"] = str(Path(__file__).parent / "support/settings.toml")
os.environ.pop("SPAMFILTERD_STATE_DIR", None)
os.environ.pop("NOTIFY_SOCKET", None)
