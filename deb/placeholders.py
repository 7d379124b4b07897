"""Replace the parts of libraries that are imported, but that spamfilterd never calls.

Importing one class of scikit-learn imports most of SciPy, and one of NLTK all of NLTK. Each module
that UNCALLED names becomes a placeholder, from which any name can be imported. Calling such a name
raises RuntimeError, so a library that starts to need it fails the build or scripts/test-deb, and
never computes something else. So does a name in UNCALLED that no longer exists.
"""

import sysconfig
from pathlib import Path

LIBRARIES = Path(sysconfig.get_path("stdlib"), "dist-packages")
UNCALLED = {
    "nltk": "ccg chunk classify cluster corpus inference metrics misc parse sem tag tbl translate"
    " tree",
    "numpy": "f2py fft",
    "scipy": "constants fft integrate interpolate ndimage optimize/_highspy spatial stats",
}
PLACEHOLDER = """
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_args, **_options):
        raise RuntimeError(f"{__name__}.{name} was left out of spamfilterd's package")

    return type(name, (), {"__new__": refuse})
"""


def replace(folder: Path) -> None:
    if not folder.is_dir():
        raise LookupError(f"{folder} is gone: take it out of UNCALLED")
    for path in list(filter(Path.is_file, folder.rglob("*"))):
        path.unlink()
        if path.suffix in (".py", ".so"):
            path.with_name(f"{path.name.partition('.')[0]}.py").write_text(PLACEHOLDER)


if __name__ == "__main__":
    for library, folders in UNCALLED.items():
        for name in folders.split():
            replace(LIBRARIES / library / name)
