"""No test may see this machine's own settings."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

for name in [name for name in os.environ if name.startswith(("SPAMFILTERD_", "NOTIFY_SOCKET"))]:
    del os.environ[name]
os.environ["SPAMFILTERD_CONFIG"] = str(Path(__file__).parent / "support/settings.toml")
