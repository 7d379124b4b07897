"""trim.py --trim | --check: remove what we never use from the Python that runs this.

Of the large scientific libraries we need a few corners. This trains with every algorithm to learn
which, and with --check does only that, to show that the trimmed copy works.
"""

import compileall
import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import spamfilterd
from spamfilterd.cli.main import main
from spamfilterd.cli.train import train

LIBRARIES = Path(spamfilterd.__file__).parents[1]
LARGE = ("scipy", "sklearn", "nltk")  # their subpackages stay only if they are imported
BUILD_FILES = (".a", ".c", ".cpp", ".h", ".hpp", ".pxd", ".pxi", ".pyi", ".pyx", ".tp")
WORDS = {"ham": "agenda minutes draft review", "spam": "prize winner cheap offer"}


def exercise() -> None:
    for module in pkgutil.walk_packages(spamfilterd.__path__, "spamfilterd."):
        importlib.import_module(module.name)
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


def trim() -> None:
    for library in LARGE:
        for folder in (LIBRARIES / library).iterdir():
            is_public = (folder / "__init__.py").exists() and not folder.name.startswith("_")
            if is_public and f"{library}.{folder.name}" not in sys.modules:
                shutil.rmtree(folder)
    for folder in [*LIBRARIES.rglob("tests"), *LIBRARIES.rglob("__pycache__")]:
        shutil.rmtree(folder, ignore_errors=True)
    for path in LIBRARIES.rglob("*"):
        if path.suffix in BUILD_FILES or path.name == "direct_url.json":
            path.unlink()
    # Copies, because this process has the originals mapped.
    for path in LIBRARIES.rglob("*.so"):
        if not path.parent.name.endswith(".libs"):  # strip breaks what was patched to go there
            subprocess.run(["strip", "--strip-unneeded", "-o", f"{path}~", path], check=True)
            os.replace(f"{path}~", path)


def compile_modules() -> None:
    """The daemon cannot write bytecode, and without it every start would take seconds.

    The large libraries keep each module once: as bytecode if we import it, and else as source.
    """
    for module in list(sys.modules.values()):
        if (file := getattr(module, "__file__", None) or "").startswith(sys.prefix):
            stands_alone = module.__name__.partition(".")[0] in (*LARGE, "numpy", "sqlalchemy")
            if file.endswith(".py") and os.path.exists(file):
                compileall.compile_file(file, quiet=1, legacy=stands_alone)
                if stands_alone:
                    os.unlink(file)
    # Their modules are imported as mail calls for them.
    for folder in (LIBRARIES / "dns", Path(sysconfig.get_path("stdlib"), "encodings")):
        compileall.compile_dir(folder, quiet=1)


if __name__ == "__main__":
    exercise()
    if sys.argv[1] == "--trim":
        trim()
        compile_modules()
