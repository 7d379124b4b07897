"""The alerts and the dashboard, on a real Prometheus that scrapes a real daemon."""

import json
import re
import shutil
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.daemon import HAM, SPAM, Daemon, free_port, is_listening, wait_for
from tests.support.require import require

ROOT = Path(__file__).parents[2]
RULES = ROOT / "config/prometheus"
DASHBOARD = json.loads((ROOT / "config/grafana/dashboard.json").read_text())
VARIABLES = {"$instance": ".*", "$__rate_interval": "5m", "$__range": "1h"}


@pytest.fixture(scope="module", autouse=True)
def _needs_prometheus():
    require(shutil.which("prometheus") and shutil.which("promtool"), "Debian's prometheus")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def ask(daemon, tmp_path_factory):
    """Queries a Prometheus that runs on the shipped files and has seen mail pass."""
    work, port = tmp_path_factory.mktemp("prometheus"), free_port()
    shutil.copy(RULES / "alerts.yml", work)
    scrape = (RULES / "scrape.yml").read_text().replace("127.0.0.1:9894", daemon.metrics_address)
    quick = "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"
    (work / "prometheus.yml").write_text(quick + scrape)

    def ask(endpoint, **arguments):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", f"/api/v1/{endpoint}?{urlencode(arguments)}")
        response = connection.getresponse()
        assert response.status in (200, 503), response.read()
        return json.load(response)["data"] if response.status == 200 else {"result": []}

    def has_seen_mail():
        daemon.send(HAM), daemon.send(SPAM)
        return ask("query", query="rate(spamfilterd_score_count[5m]) > 0")["result"]

    flags = [f"--web.listen-address=127.0.0.1:{port}", "--config.file=prometheus.yml"]
    command = ["prometheus", *flags, f"--storage.tsdb.path={work}/data"]
    with subprocess.Popen(command, cwd=work) as process:
        try:
            wait_for(lambda: is_listening(port), "Prometheus")
            wait_for(lambda: ask("query", query="spamfilterd_healthy")["result"], "a scrape")
            wait_for(has_seen_mail, "another scrape")
            yield ask
        finally:
            process.terminate()


def promtool(*words, **options):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_passes_the_metrics(daemon):
    promtool("check", "metrics", input=daemon.get("/metrics")[1])


def test_every_alert_passes_a_unit_test():
    promtool("test", "rules", RULES / "alerts.test.yml")
    alerts = re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text())
    assert re.findall(r"alertname: (\w+)", (RULES / "alerts.test.yml").read_text()) == alerts


def test_every_dashboard_query_returns_data(ask):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    assert len(queries) > 20
    for query in queries:
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        values = [series["value"][1] for series in ask("query", query=query)["result"]]
        assert values and "NaN" not in values, query


def test_alerts_select_series_that_exist_and_are_quiet_when_all_is_well(ask):
    for selector in re.findall(r"spamfilterd_\w+(?:\{.*?\})?", (RULES / "alerts.yml").read_text()):
        assert ask("query", query=selector)["result"], selector

    def evaluated_rules():
        rules = ask("rules")["groups"][0]["rules"]
        return all(rule["health"] != "unknown" for rule in rules) and rules

    states = {(rule["health"], rule["state"]) for rule in wait_for(evaluated_rules, "the rules")}
    assert states == {("ok", "inactive")}


def test_the_manual_lists_every_metric_and_alert(daemon):
    manual = (ROOT / "docs/monitoring.md").read_text()
    names = re.findall(r"# TYPE spamfilterd_(\w+)", daemon.get("/metrics")[1])
    names += re.findall(r"alert: Spamfilterd(\w+)", (RULES / "alerts.yml").read_text())
    assert [name for name in names if f"`{name}`" not in manual] == []
