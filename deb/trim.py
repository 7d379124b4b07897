"""trim.py --trim | --check: remove what spamfilterd never uses from the Python that runs this.

spamfilterd needs a few corners of some large libraries. To learn which, this imports all that our
code can import, and trains with every algorithm. With --check it does only that, to show that the
trimmed copy works. Any failure raises, and so stops the build. scripts/test-deb then runs the
tests of the commands, the console and the stores on the trimmed copy.

NumPy and SciPy each keep their own OpenBLAS: one counts with 64-bit integers and the other with
32-bit ones, so neither can stand in for the other.
"""

import ast
import hashlib
import importlib
import os
import pkgutil
import py_compile
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import spamfilterd
from spamfilterd.cli.main import main
from spamfilterd.cli.train import train

HOME = Path("/usr/lib/spamfilterd")  # where this Python will be installed
OURS = Path(spamfilterd.__file__).parent
LIBRARIES = OURS.parent
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# Their subpackages, compiled extensions and placeholders stay only if they are imported.
LARGE = ("narwhals", "nltk", "numpy", "scipy", "sklearn", "sqlalchemy")
# These keep their source: ours for tracebacks and --help, and the others for their licences.
WITH_SOURCE = ("spamfilterd", "psycopg", "psycopg_binary", "publicsuffixlist", "tqdm")
IMPORTED_BY_NAME = ("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite")
LEFT_OUT = ("milter",)  # pymilter, which is optional
UNUSED_FOLDERS = ("tests", "__pycache__", "sklearn/datasets/data", "sklearn/datasets/images")
BUILD_FILES = (".a", ".c", ".cpp", ".h", ".hpp", ".pxd", ".pxi", ".pyi", ".pyx", ".tp")
WORDS = {"ham": "agenda minutes draft review", "spam": "prize winner cheap offer"}


def import_everything() -> None:
    """Our modules, and all that they import, even inside functions."""
    names = [module.name for module in pkgutil.walk_packages([str(OURS)], "spamfilterd.")]
    for path in OURS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names if alias.name not in LEFT_OUT]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                members = [alias.name for alias in node.names]
                __import__(node.module, fromlist=members)  # some members may be modules
                dotted = (f"{node.module}.{member}" for member in members)
                names += [node.module, *(name for name in dotted if name in sys.modules)]
    for name in (*names, *IMPORTED_BY_NAME):
        file = getattr(importlib.import_module(name), "__file__", None)
        if file and is_placeholder(Path(file)):
            raise ImportError(f"spamfilterd imports {name}: take it out of deb/placeholders.py")


def train_with_every_algorithm() -> None:
    algorithms = next(option for option in train.params if option.name == "algorithm")
    with tempfile.TemporaryDirectory() as work:
        for label, words in WORDS.items():
            os.mkdir(f"{work}/{label}")
            for n in range(120):
                text = f"Subject: {words} {n}\n\n{words} {'x' * n}\n"
                Path(work, label, str(n)).write_text(text)
        common = ["--config", os.devnull, "--state-dir", work]
        mail = ["--ham", f"{work}/ham", "--spam", f"{work}/spam"]
        for algorithm in algorithms.type.choices:
            fit = ["train", *mail, "--algorithm", algorithm, "--output", f"{work}/model"]
            for command in (fit, ["evaluate", *mail, "--model", f"{work}/model"]):
                main([*common, *command], standalone_mode=False)


def is_placeholder(path: Path) -> bool:
    """Whether placeholders.py wrote it."""
    is_source = path.suffix == ".py" and path.exists()  # a built-in module may name an absent file
    return is_source and b"left out of spamfilterd's package" in path.read_bytes()


def remove_unused() -> None:
    imported = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    for library in LARGE:
        for path in list((LIBRARIES / library).rglob("*")):
            if str(path) in imported or not path.exists():
                continue
            if path.name == "__init__.py":
                shutil.rmtree(path.parent)
            elif path.suffix == ".so" or is_placeholder(path):
                path.unlink()
    for pattern in UNUSED_FOLDERS:
        for folder in list(LIBRARIES.rglob(pattern)):
            shutil.rmtree(folder, ignore_errors=True)
    for path in LIBRARIES.rglob("*"):
        if path.suffix in BUILD_FILES or path.name in ("direct_url.json", "RECORD"):
            path.unlink()


def shrink_binaries() -> None:
    # Into copies, because this process has the originals mapped.
    for path in LIBRARIES.rglob("*.so"):
        if not path.parent.name.endswith(".libs"):  # strip breaks what was patched to go there
            subprocess.run(["strip", "--strip-unneeded", "-o", f"{path}~", path], check=True)
            os.replace(f"{path}~", path)
    first_copies: dict[tuple[str, bytes], Path] = {}
    for path in sorted(LIBRARIES.glob("*.libs/*")):
        key = path.name, hashlib.sha256(path.read_bytes()).digest()
        if (first := first_copies.setdefault(key, path)) != path:
            path.unlink()
            path.symlink_to(os.path.relpath(first, path.parent))


def compile_modules() -> None:
    """The daemon cannot write bytecode, and without it every start would take seconds.

    Most modules are kept only as bytecode without docstrings, as `python -OO` would write it.
    """
    with_source = [LIBRARIES / name for name in WITH_SOURCE]
    for path in list(STANDARD_LIBRARY.rglob("*.py")):
        shown = str(HOME / path.relative_to(sys.prefix))  # in tracebacks
        if any(map(path.is_relative_to, with_source)):
            py_compile.compile(str(path), dfile=shown, doraise=True)
        else:
            py_compile.compile(str(path), f"{path}c", shown, doraise=True, optimize=2)
            path.unlink()


if __name__ == "__main__":
    import_everything()
    train_with_every_algorithm()
    if sys.argv[1] == "--trim":
        remove_unused()
        shrink_binaries()
        compile_modules()
