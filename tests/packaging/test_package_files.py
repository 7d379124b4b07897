"""The files of the .deb, and the scripts. benchmarks.setup_page installs the real package."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spamfilterd.admin.doctor.advice import MANUAL
from spamfilterd.cli.main import COMMAND_MODULES
from spamfilterd.settings.load import load_settings
from tests.support.require import require

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/spamfilterd.service"


def run(*command, **options):
    require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    run(sys.executable, ROOT / "deb/assemble.py", root)
    return root


def test_the_settings_the_unit_and_the_snippets_agree_on_the_socket(tree, monkeypatch):
    monkeypatch.delenv("SPAMFILTERD_STATE_DIR", raising=False)
    settings = load_settings(tree / "etc/spamfilterd/spamfilterd.toml")
    path = Path(settings.socket.removeprefix("unix:"))
    assert f"ReadWritePaths=-{path.parent}\n" in UNIT.read_text()
    assert f"SPAMFILTERD_STATE_DIR={settings.state_dir}\n" in UNIT.read_text()
    assert settings.socket in (ROOT / "config/sendmail/spamfilterd.mc").read_text()
    entry = f"{{ unix:{path.relative_to('/var/spool/postfix')}, default_action=accept }}"
    assert entry in (ROOT / "config/postfix/main.cf").read_text()
    assert entry in (ROOT / "docs/setup.md").read_text()


def test_every_path_that_is_named_in_the_package_exists_there(tree):
    texts = [
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in tree.rglob("*")
        if path.is_file()
    ]
    for path in (ROOT / "spamfilterd/admin/doctor").glob("*.py"):
        texts.append(path.read_text().replace("{MANUAL}", MANUAL).encode())
    named = set(re.findall(rb"/(usr/share/(?:doc/)?spamfilterd[\w./-]*\w)", b"\n".join(texts)))
    assert b"usr/share/doc/spamfilterd/docs/quarantine.md" in named
    assert [name for name in named if not (tree / name.decode()).exists()] == []


def test_the_readmes_link_to_files_that_the_package_has(tree):
    folder = tree / "usr/share/doc/spamfilterd"
    for page in (folder / "README.md", folder / "CHANGELOG.md", folder / "models/README.md"):
        links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        assert links and [link for link in links if not (page.parent / link).exists()] == []


def test_the_unit_starts_before_the_postfix_of_either_debian():
    (before,) = re.findall(r"(?m)^Before=(.*)", UNIT.read_text())
    assert {"postfix.service", "postfix@-.service"} <= set(before.split())


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("man1/spamfilter.1.gz", [*COMMAND_MODULES, "spamfilter model rollback", "--ham"]),
        ("man8/spamfilterd.8.gz", ["--socket", "--workers", "spamfilter(1)"]),
    ],
)
def test_man_pages_render_without_warnings(tree, page, words):
    shown = run("man", "--warnings", "-E", "ascii", "-l", tree / "usr/share/man" / page)
    assert shown.stderr == ""
    assert [word for word in words if word not in shown.stdout] == []


def test_bash_completes_commands(tree):
    script = f""". {tree}/usr/share/bash-completion/completions/spamfilter
        COMP_WORDS=(spamfilter model roll) COMP_CWORD=2
        _spamfilter_completion spamfilter; echo "${{COMPREPLY[@]}}" """
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    assert run("bash", "-c", script, env={"PATH": path}).stdout == "rollback\n"


def test_the_unit_is_sandboxed():
    report = run("systemd-analyze", "security", "--offline=true", UNIT)
    assert report.stderr == ""  # where unknown keys are reported
    assert float(re.search(r"exposure level .*: ([\d.]+)", report.stdout)[1]) <= 2.0


def test_shell_scripts_pass_shellcheck():
    files = [ROOT / ".ci/run", *ROOT.glob("scripts/*"), *ROOT.glob("deb/DEBIAN/*")]
    scripts = [f for f in files if f.is_file() and re.match(r"#!/bin/(ba)?sh", f.read_text())]
    assert all(os.access(script, os.X_OK) for script in scripts)
    run("shellcheck", *scripts)


def test_the_demo_shows_verdicts_a_reject_and_metrics():
    shown = run(sys.executable, ROOT / "scripts/demo.py").stdout
    for expected in (
        "+ X-Spam-Status: No, score=",
        "+ X-Spam-Flag: YES",
        "(forged, so removed)",
        "rejected: 550 5.7.1",
        'spamfilterd_messages_total{action="reject",verdict="spam"} 1.0',
        "queue_id=DEMO3",
    ):
        assert expected in shown
