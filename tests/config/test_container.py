"""The image's settings and the way to teach from another container. See benchmarks/image.py too."""

import subprocess
from pathlib import Path

import yaml

from spamfilterd.settings.load import load_settings
from tests.support.daemon import HAM, Daemon, spamfilter

FOLDER = Path(__file__).parents[2] / "config/container"


def test_the_compose_example_the_settings_and_the_script_agree(monkeypatch):
    compose = yaml.safe_load((FOLDER / "compose.yaml").read_text())
    service = compose["services"]["spamfilterd"]
    for name, value in service["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(FOLDER / "spamfilterd.toml")
    assert "ports" not in service
    assert f"spamfilterd:{settings.state_dir}" in service["volumes"]
    assert settings.spamd_tell_clients == (
        compose["networks"]["filter"]["ipam"]["config"][0]["subnet"],
    )
    assert (
        f"port={settings.spamd.rpartition(':')[2]}\n" in (FOLDER / "spamfilter-learn").read_text()
    )


def test_the_script_teaches_over_tcp_and_reports_a_refusal(tmp_path):
    with Daemon(tmp_path, spamd="tcp") as daemon:
        script = (FOLDER / "spamfilter-learn").read_text().replace("=spamfilterd", "=127.0.0.1")
        script = script.replace("7830", daemon.spamd.rpartition(":")[2])

        def teach():
            command = ["/bin/bash", "-c", script, "spamfilter-learn", "spam", "ada@example.test"]
            return subprocess.run(command, input=HAM + b"caf\xe9\0\n", env={}, capture_output=True)

        refused = teach()
        assert (refused.returncode, b"not in spamd_tell_clients" in refused.stderr) == (1, True)
        daemon.reload('spamd_tell_clients = ["127.0.0.1"]')
        taught = teach()
        assert (taught.returncode, taught.stderr) == (0, b"")
        assert "ada@example.test" in daemon.cli("ledger", "list", "--json").stdout


def test_health_follows_the_daemon(tmp_path):
    with Daemon(tmp_path, learner=False) as daemon:
        assert daemon.cli("health").stdout == "ok\n"
        (daemon.sockets / "milter.sock").unlink()
        assert "a probe through" in daemon.cli("health").stderr
    assert spamfilter("health", "--state-dir", daemon.state_dir).returncode == 1
