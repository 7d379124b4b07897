"""What `pip install` gives: the starter model inside, and every library that is imported."""

import ast
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.daemon import HAM, SPAM, Daemon

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def test_the_wheel_filters_mail_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"-d{tmp_path}"]
    subprocess.run(build, cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    prelude = (
        "from spamfilterd.model.file import starter_path\n"
        f"assert starter_path().is_relative_to({str(site)!r})"
    )
    with Daemon(tmp_path / "daemon", prelude=prelude, launcher=["env", "-C", site]) as daemon:
        assert daemon.metric("model_info", source="starter") == 1
        assert daemon.score(HAM) < 5 < daemon.score(SPAM)


def imported_libraries():
    names = set()
    for path in (ROOT / "spamfilterd").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.partition(".")[0])
    return names - sys.stdlib_module_names - {"spamfilterd"}


def test_the_dependencies_are_what_the_code_imports():
    def names(lines):
        wanted = (one for one in map(Requirement, lines) if not one.marker or one.marker.evaluate())
        return {canonicalize_name(one.name) for one in wanted}

    owners = packages_distributions()
    used = {canonicalize_name(owners.get(module, [module])[0]) for module in imported_libraries()}
    if sys.version_info < (3, 14):
        used.add("backports-zstd")  # mailboxes/formats.py imports it by its name in a string
    optional = names(EXTRAS["postgresql"]) | {"milter", "pymilter"}  # its module, if not installed
    assert used - optional == names(PROJECT["dependencies"])


def test_the_lock_file_pins_every_requirement():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    locked = [Requirement(line) for line in lines if not line.startswith("#")]
    pins = {pin.name: str(pin.specifier).removeprefix("==") for pin in locked}
    for lines in (PROJECT["dependencies"], *EXTRAS.values()):
        for wanted in map(Requirement, lines):
            assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "run scripts/lock"
