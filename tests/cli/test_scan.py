import gzip
import os
import subprocess

import pytest

from spamfilterd.mail.message import GTUBE
from tests.support.labelled_mail import (
    PROGRAM,
    as_mbox,
    invented,
    json_lines,
    spamfilter,
    write_folder,
    write_maildir,
)

MAIL = [invented(number, number % 3 == 0) for number in range(400)]


def test_a_message_scores_the_same_from_every_kind_of_mailbox(tmp_path):
    maildir = write_maildir(tmp_path / "mail", MAIL)
    (tmp_path / "mbox.gz").write_bytes(gzip.compress(as_mbox(MAIL).replace(b"\n", b"\r\n")))
    from_maildir = json_lines(spamfilter("scan", "--json", maildir))
    assert [result["source"] for result in from_maildir] == sorted(map(str, maildir.glob("cur/*")))
    scores = [result["score"] for result in from_maildir]
    from_mbox = json_lines(spamfilter("scan", "--json", tmp_path / "mbox.gz"))
    assert [result["score"] for result in from_mbox] == scores
    [piped] = json_lines(spamfilter("scan", "--json", stdin=MAIL[399]))
    assert (piped["source"], piped["score"]) == ("-", scores[399])


def test_the_action_follows_the_settings(tmp_path):
    (tmp_path / "settings.toml").write_text("reject_score = 500\n")
    raw = f"Subject: test\n\n{GTUBE}\n".encode()
    [result] = json_lines(spamfilter("scan", "--json", stdin=raw))
    assert (result["score"], result["spam"], result["action"]) == (1000, True, "tag")
    done = spamfilter("--config", tmp_path / "settings.toml", "scan", stdin=raw)
    assert done.stdout.split() == ["spam", "1000.00", "reject", "-"]


def test_an_unreadable_path_is_named_and_fails_the_run(tmp_path):
    done = spamfilter("scan", tmp_path / "missing", "-", "-", stdin=MAIL[0], status=1)
    assert len(done.stdout.splitlines()) == 1
    assert f"{tmp_path}/missing: No such file" in done.stderr
    assert "already read" in done.stderr


def test_a_bad_model_file_gets_one_line(tmp_path):
    (tmp_path / "model").write_text("not a model")
    done = spamfilter("scan", "--model", tmp_path / "model", stdin=MAIL[0], status=1)
    [line] = done.stderr.splitlines()
    assert str(tmp_path / "model") in line


def test_explain_s_shares_add_up_to_scan_s_score():
    raw = invented(1, True, "Claim your Prize!")
    [result] = json_lines(spamfilter("explain", "--json", stdin=raw))
    assert result.items() >= json_lines(spamfilter("scan", "--json", stdin=raw))[0].items()
    assert result["subject"] == "claim your prize"
    assert result["text"] == raw.decode().partition("\n\n")[2].strip()
    assert sum(piece["points"] for piece in result["evidence"]) == pytest.approx(result["score"])
    *rows, total = spamfilter("explain", "--top", "3", stdin=raw).stdout.splitlines()[2:-2]
    assert len(rows) <= 3 + 2
    assert total.split() == [f"{result['score']:+.2f}", "total"]
    assert sum(float(row.split()[0]) for row in rows) == pytest.approx(result["score"], abs=0.03)


@pytest.mark.parametrize("command", ["scan", "explain", "explain --json"])
def test_no_control_character_reaches_the_terminal(tmp_path, command):
    raw = invented(1, True, "=?utf-8?q?a=1B[2J=07=C2=9B=7F=E2=80=AEb=E7=8C=AB?=")
    write_folder(tmp_path, [raw], os.fsdecode(b"\x1b]0;x\x07\r\xff"))
    (tmp_path / "\x1b[2J").symlink_to("nowhere")
    done = spamfilter(*command.split(), tmp_path, status=1, PYTHONIOENCODING="ascii")
    assert done.stdout
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    (tmp_path / "mbox").write_bytes(as_mbox(MAIL * 5))
    command = [PROGRAM, "scan", "--json", "--state-dir", tmp_path, tmp_path / "mbox"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_scanning_one_message_imports_no_heavy_library():
    imports = spamfilter("scan", stdin=MAIL[0], PYTHONPROFILEIMPORTTIME="1").stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "numpy" in names
    assert not names & {"sklearn", "scipy", "nltk", "sqlalchemy", "rich", "multiprocessing"}


@pytest.mark.parametrize(("key", "score"), [("block", 100), ("allow", -100)])
def test_explain_shows_a_list_match(tmp_path, key, score):
    (tmp_path / "settings.toml").write_text(f'{key} = ["example.org unverified"]')
    raw = b"From: ada@example.org\nSubject: Hello\n\nHello.\n"
    options = ["--config", tmp_path / "settings.toml"]
    [shown] = json_lines(spamfilter("explain", "--json", *options, stdin=raw))
    assert shown["score"] == sum(piece["points"] for piece in shown["evidence"]) == score
    assert "example.org" in shown["evidence"][0]["name"]
