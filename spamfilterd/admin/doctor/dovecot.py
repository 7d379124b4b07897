"""Faults in how Dovecot files spam and teaches us, from what `doveconf` reports. Never raises."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from spamfilterd.admin.doctor.advice import MANUAL, Finding
from spamfilterd.settings.load import Settings

DOVECONF_SECONDS = 20
SNIPPETS = "/usr/share/spamfilterd/dovecot"
_SCRIPT = re.compile(r"(?m)= (?:file:)?(/[^\s;]+)")
_OUR_SCRIPTS = ("learn-spam.sieve", "learn-ham.sieve")


def find_doveconf() -> str | None:
    return shutil.which("doveconf")


def check_dovecot(doveconf: str, config: Path | None, settings: Settings) -> Iterator[Finding]:
    def ask(*options: str) -> subprocess.CompletedProcess[str]:
        command = [doveconf, *(["-c", str(config)] if config else []), *options]
        return subprocess.run(
            command, capture_output=True, errors="replace", timeout=DOVECONF_SECONDS
        )

    try:
        shown = ask("-n")
        plugins = {
            protocol: ask("-f", f"protocol={protocol}", "mail_plugins").stdout
            for protocol in ("imap", "lda", "lmtp")
        }
    except (OSError, subprocess.TimeoutExpired) as error:
        yield Finding(f"doveconf failed: {error}", "run doveconf -n, and mend that", False)
        return
    if shown.returncode:
        cause = shown.stderr.strip().rpartition("\n")[2]
        if "Permission denied" in cause:
            yield Finding(cause, "run doctor as root", is_fault=False)
        else:
            fix = (
                f"our files for Dovecot 2.3 are in {SNIPPETS}, and those for 2.4 in {SNIPPETS}/2.4"
            )
            yield Finding(f"Dovecot cannot start: {cause}", fix)
        return
    snippets = f"{SNIPPETS}/2.4" if "dovecot_config_version" in shown.stdout else SNIPPETS
    sieve_lines = re.findall(r"(?m)^\s*(?:\w*sieve\w*|path) = .*", shown.stdout)
    paths = [Path(path) for path in _SCRIPT.findall("\n".join(sieve_lines))]
    yield from _check_filing(paths, plugins["lda"] + plugins["lmtp"], snippets)
    yield from _check_teaching(paths, plugins["imap"], snippets, settings)


def _check_filing(paths: list[Path], plugins: str, snippets: str) -> Iterator[Finding]:
    scripts = [file for path in paths for file in (path, *path.glob("*.sieve"))]
    fix = f"follow step 4 of {MANUAL}/setup.md, which installs {snippets}/95-junk.conf"
    if not any("x-spam" in _text(script).lower() for script in scripts):
        yield Finding("no Sieve script of Dovecot's files spam in Junk", fix, is_fault=False)
    elif not re.search(r"\bsieve\b", plugins):
        yield Finding("Dovecot delivers without its sieve plugin, so spam stays in the inbox", fix)


def _check_teaching(
    paths: list[Path], plugins: str, snippets: str, settings: Settings
) -> Iterator[Finding]:
    ours = [path for path in paths if path.name in _OUR_SCRIPTS]
    fix = f"follow step 5 of {MANUAL}/setup.md, which installs {snippets}/90-spamfilterd.conf"
    if not ours:
        yield Finding("Dovecot does not teach us from users' Junk folders", fix, is_fault=False)
        return
    if "imap_sieve" not in plugins:
        yield Finding("Dovecot's imap_sieve plugin is off, so moves teach nothing", fix)
    for script in ours:
        compiled = script.with_suffix(".svbin")
        if not script.exists():
            yield Finding(f"{script} is missing", fix)
        elif not compiled.exists() or compiled.stat().st_mtime < script.stat().st_mtime:
            problem = f"{script} is not compiled, so Dovecot logs an error at each move"
            yield Finding(problem, f"sievec {script.parent}", is_fault=False)
    pipes = [path / "spamfilter-learn" for path in paths if os.path.isdir(path)]
    if not (pipe := next((pipe for pipe in pipes if os.access(pipe, os.X_OK)), None)):
        yield Finding("sieve_pipe_bin_dir holds no executable spamfilter-learn", fix)
    elif "spamfilter learn" in _text(pipe) and not (
        settings.learning.teachers or settings.learning.teacher_groups
    ):
        yield Finding(
            "no account may teach, so the daemon refuses what Dovecot sends",
            'under [learning], set teachers = ["vmail"] or teacher_groups = ["users"]',
        )


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
