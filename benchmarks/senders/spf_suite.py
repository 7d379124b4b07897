"""Run the RFC 7208 test suite, which is test/rfc7208-tests.yml in pyspf's source package.

Results are compared, and explanations (`exp=`) are not: we never fetch them.
"""

import argparse
import sys
from pathlib import Path

import yaml

from spamfilterd.checks.answers import Answer, NoAnswer
from spamfilterd.checks.client import parse_client
from spamfilterd.checks.spf import check_spf, spf_identity
from spamfilterd.lookups.query import can_ask

TIMEOUT = "TIMEOUT"


class SuiteZone:
    """The suite's `zonedata`. Its SPF records stand for TXT records, where a name has no others."""

    def __init__(self, data: dict) -> None:
        self._names = {name.lower(): entries for name, entries in data.items()}

    def expect(self, name: str, kind: str) -> None:
        pass

    def ask(self, name: str, kind: str, aliases: int = 0) -> Answer:
        entries = self._names.get(name, []) if can_ask(name) else []
        pairs = [pair for entry in entries if entry != TIMEOUT for pair in entry.items()]
        kinds = dict(pairs)
        if "CNAME" in kinds:
            return self.ask(_text("CNAME", kinds["CNAME"]), kind, 1) if not aliases else Answer()
        wanted = "SPF" if kind == "TXT" and "TXT" not in kinds else kind
        values = [value for key, value in pairs if key == wanted and value != "NONE"]
        is_silent = TIMEOUT in entries or (not entries and name.startswith("error."))
        if TIMEOUT in values or (is_silent and not values):
            raise NoAnswer
        return Answer(tuple(_text(kind, value) for value in values))


def _text(kind: str, value: str | list) -> str:
    if kind == "TXT":
        return "".join(value)
    return (value[1] if kind == "MX" else value).lower().removesuffix(".")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    passed = total = 0
    for scenario in yaml.safe_load_all(parser.parse_args().suite.read_bytes()):
        zone = SuiteZone(scenario["zonedata"])
        for name, case in scenario["tests"].items():
            client = parse_client(case["host"], case["helo"])
            result = check_spf(zone, client, *spf_identity(case["mailfrom"], case["helo"]))
            allowed = case["result"] if isinstance(case["result"], list) else [case["result"]]
            total += 1
            passed += result in allowed
            if result not in allowed:
                print(f"{name}: {result}, not {' or '.join(allowed)}")
    print(f"{passed} of {total} cases")
    sys.exit(passed < total)


if __name__ == "__main__":
    main()
