"""docs/limits.md is the one place where users find the limits, so it must follow the code."""

from pathlib import Path

from spamfilterd.engine.content import STRUCTURAL_LIMIT_POINTS
from spamfilterd.mail import limits, sampling
from spamfilterd.server.counters import LIMITS

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()


def test_every_reading_limit_is_stated():
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            figure = f"{value:,}" if value % 2**20 else f"{value >> 20} MiB"
            assert f"| {figure} " in PAGE, name
    assert [name for name in LIMITS if f"| `{name}` |" not in PAGE] == []
    assert f"up to {sampling.WHOLE_TEXT_CHARS:,} characters" in PAGE
    assert f"{sampling.WINDOWS} windows" in PAGE
    assert f"add {STRUCTURAL_LIMIT_POINTS:g} points" in PAGE
