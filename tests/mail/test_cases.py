"""Invented messages modelled on public bug reports, read through `spamfilter explain`."""

import json
from pathlib import Path

import pytest

from tests.support.labelled_mail import json_lines, spamfilter

FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((FOLDER / "cases.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def explained():
    results = json_lines(spamfilter("explain", "--json", *FOLDER.glob("*.eml")))
    return {Path(result["source"]).name: result for result in results}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_right_words_are_read(case, explained):
    result = explained[case["file"]]
    subject, everything = result["subject"], f"{result['subject']} {result['text']}"
    if case["match"] == "word":
        subject, everything = subject.split(), everything.split()
    assert [word for word in case.get("must", []) if word not in everything] == []
    assert [word for word in case.get("must_not", []) if word in everything] == []
    assert [word for word in case.get("in_subject", []) if word not in subject] == []
    assert result["link_hosts"] == case.get("link_hosts", result["link_hosts"])
    assert {file["name"] for file in result["attachments"]} >= set(case.get("attachments", []))
    assert set(result["tricks"]) >= set(case.get("tricks", []))
    assert set(result["tricks"]).isdisjoint(case.get("no_tricks", []))
