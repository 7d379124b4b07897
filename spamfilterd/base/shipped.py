"""Where the data files that come with the package are."""

from pathlib import Path


def shipped_file(name: str) -> Path:
    """A file of `models/`, which lies inside an installed package and beside it in a checkout."""
    package = Path(__file__).parent.parent
    installed = package / "models" / name
    return installed if installed.exists() else package.parent / "models" / name
