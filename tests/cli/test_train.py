import gzip

import pytest

from spamfilterd.mail.message import GTUBE
from spamfilterd.model.file import load_model
from tests.support.daemon import Daemon
from tests.support.labelled_mail import (
    as_mbox,
    invented,
    json_lines,
    spamfilter,
    write_corpus,
    write_folder,
    write_maildir,
)

NEW_MAIL = as_mbox([invented(500, False), invented(500, True)])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), count=150)


@pytest.mark.parametrize("algorithm", ["nbsvm", "svm", "nb", "classic-nb", "classic-svm"])
def test_every_algorithm_gives_a_model_that_scans(corpus, tmp_path, algorithm):
    model, state = tmp_path / "model", tmp_path / "state"
    done = spamfilter(
        "train", *corpus, "--algorithm", algorithm, "--output", model, "--state-dir", state
    )
    assert "150 ham and 150 spam" in done.stdout
    assert "held out" in done.stdout.lower().replace("-", " ")
    assert list(tmp_path.iterdir()) == [model]
    results = json_lines(spamfilter("scan", "--json", "--model", model, stdin=NEW_MAIL))
    assert [result["spam"] for result in results] == [False, True]


@pytest.mark.parametrize("algorithm", ["classic-nb", "classic-svm"])
def test_the_daemon_serves_a_classic_model(corpus, tmp_path, algorithm):
    model, raw = tmp_path / "model", invented(500, True)
    spamfilter("train", *corpus, "--algorithm", algorithm, "--output", model)
    [scanned] = json_lines(spamfilter("scan", "--json", "--model", model, stdin=raw))
    with Daemon(tmp_path, args=["--model", str(model)]) as daemon:
        assert daemon.score(raw) == pytest.approx(scanned["score"], abs=0.1)


def test_any_kind_of_mailbox_and_an_unreadable_file(tmp_path):
    ham = write_maildir(tmp_path / "ham", [invented(number, False) for number in range(40)])
    (ham / "cur/broken").symlink_to("nowhere")
    spam = gzip.compress(as_mbox(invented(number, True) for number in range(30)))
    options = ["--body-only", "--false-positives", "1%", "--output", tmp_path / "model"]
    done = spamfilter("train", "--ham", ham, "--spam", "-", *options, stdin=spam)
    assert f"Skipped {ham}/cur/broken: No such file" in done.stderr
    info = load_model(tmp_path / "model").info
    assert (info.ham, info.spam, info.body_only) == (40, 30, True)


def test_without_output_the_store_gets_the_mail_and_the_model(corpus, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    before = spamfilter("scan", "--json", *state, stdin=NEW_MAIL)
    assert "300 labels added" in spamfilter("train", *corpus, *state).stderr
    after = spamfilter(*state, "scan", "--json", stdin=NEW_MAIL)
    assert after.stdout != before.stdout
    assert [result["spam"] for result in json_lines(after)] == [False, True]


def test_dry_run_shows_counts_and_dates_per_folder(tmp_path):
    mail = write_maildir(tmp_path / "mail", [invented(0, False), invented(31, False), b"A: b\n"])
    write_maildir(mail / ".Trash", [invented(1, True)])
    junk = write_folder(tmp_path, [as_mbox([b"A: b\n"] * 2)], "junk") / "junk"
    done = spamfilter(
        "train", "--dry-run", "--ham", mail, "--spam", junk, "--output", tmp_path / "m"
    )
    assert [" ".join(line.split()) for line in done.stdout.splitlines()[:2]] == [
        f"ham 3 2026-01-01 to 2026-02-01, 1 undated {mail}",
        f"spam 2 no dates {junk}",
    ]
    assert f"Left out {mail}/.Trash" in done.stderr
    assert not (tmp_path / "m").exists()


def test_a_mistake_gets_one_line_and_keeps_the_old_model(corpus, tmp_path):
    model = tmp_path / "model"
    model.write_text("old")
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        (corpus[:2], "add --spam"),
        ([*corpus[:3], tmp_path / "empty"], "holds no messages"),
        ([*corpus, "--smoothing", "lidstone"], "is for classic-nb"),
        ([*corpus, "--output", tmp_path / "no/model"], "there is no folder"),
    ]:
        [line] = spamfilter("train", "--output", model, *arguments, status=1).stderr.splitlines()
        assert cause in line
    assert model.read_text() == "old"


def test_a_rate_that_could_be_a_percentage_is_refused(corpus):
    assert (
        "as 0.1% or 0.001"
        in spamfilter("train", *corpus, "--false-positives", "0.1", status=2).stderr
    )


def test_a_file_and_the_store_get_the_same_model(tmp_path):
    arguments = write_corpus(tmp_path / "mail")
    write_folder(tmp_path / "mail/ham/copies", [invented(0, False), GTUBE.encode()])
    to_file = spamfilter("train", *arguments, "--output", tmp_path / "model")
    to_store = spamfilter("train", *arguments, "--state-dir", tmp_path / "state")
    assert (
        to_file.stdout.split()[:2]
        == to_store.stdout.split()[:2]
        == ["Model", load_model(tmp_path / "model").id]
    )


def test_the_name_in_authentication_results_is_noticed_and_can_be_trusted(tmp_path):
    field = b"Authentication-Results: mx.old.example; dkim=pass header.d=office.example\n"
    ham = write_folder(tmp_path / "ham", [field + invented(n, False) for n in range(30)])
    spam = write_folder(tmp_path / "spam", [invented(n, True) for n in range(30)])
    arguments = ["train", "--ham", ham, "--spam", spam, "--output", tmp_path / "model"]
    untrusted = spamfilter(*arguments)
    assert "--trust-verifier mx.old.example" in untrusted.stderr
    trusted = spamfilter(*arguments, "--trust-verifier", "MX.old.example")
    assert "--trust-verifier" not in trusted.stderr
    assert trusted.stdout.split()[1] != untrusted.stdout.split()[1]
