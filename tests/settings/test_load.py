import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings import load
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings, load_settings

ROOT = Path(__file__).parents[2]
KEYS = {*Settings.__struct_fields__, *LearningSettings.__struct_fields__} - {"config"}


@pytest.fixture
def read(tmp_path):
    def read(text, **flags):
        path = tmp_path / "settings.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, **flags)

    return read


def test_defaults_reject_nothing_and_stay_on_loopback(read):
    settings = read("")
    assert (settings.reject_score, settings.quarantine_score, settings.spamd) == ("off",) * 3
    assert settings.socket.startswith("inet:127.0.0.1:")
    assert settings.metrics.startswith("127.0.0.1:")


def test_flags_beat_the_environment_which_beats_the_file(read, monkeypatch):
    text = 'state_dir = "/from/file"\nworkers = 3'
    assert read(text, workers=None).state_dir == Path("/from/file")
    monkeypatch.setenv("SPAMFILTERD_STATE_DIR", "/from/environment")
    assert read(text).state_dir == Path("/from/environment")
    settings = read(text, state_dir=Path("/from/flag"), workers=5)
    assert (settings.state_dir, settings.workers) == (Path("/from/flag"), 5)


@pytest.mark.parametrize(
    ("key", "text", "written"),
    [
        ("tag_score", "6", "6.0"),
        ("reject_score", "Off", '"off"'),
        ("verify", "False", "false"),
        ("workers", " 2\r", "2"),
        ("workers", "", "3"),
        ("socket_mode", "660", '"660"'),
        ("subject_tag", "[1]", '"[1]"'),
        ("on_error", "tempfail", '"tempfail"'),
        ("socket", "inet:0.0.0.0:8894", '"inet:0.0.0.0:8894"'),
        ("block", "a.example, 10.0.0.0/8,", '["a.example", "10.0.0.0/8"]'),
        ("dns_servers", "[::1]:53", '["[::1]:53"]'),
        ("protected_names", '["Lee, Ann <ann@a.example>"]', '["Lee, Ann <ann@a.example>"]'),
        ("learning", "{ user_cap = 7 }", "{ user_cap = 7 }"),
    ],
)
def test_any_key_can_come_from_the_environment(read, monkeypatch, key, text, written):
    expected = getattr(read(f"{key} = {written}"), key)
    monkeypatch.setenv(f"SPAMFILTERD_{key.upper()}", text)
    assert getattr(read("workers = 3"), key) == expected


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("REJCT_SCORE", "15", "did you mean SPAMFILTERD_REJECT_SCORE"),
        ("PORT", "8894", "unknown environment variable SPAMFILTERD_PORT"),
        ("LEARNING_USER_CAP", "7", "give a table whole"),
        ("TAG_SCORE", "five", "SPAMFILTERD_TAG_SCORE: tag_score: Expected"),
    ],
)
def test_a_wrong_variable_is_named(read, monkeypatch, name, text, complaint):
    monkeypatch.setenv(f"SPAMFILTERD_{name}", text)
    with pytest.raises(SpamfilterError, match=complaint):
        read("")


def test_what_kubernetes_says_of_a_service_is_no_setting(read, monkeypatch):
    expected = read("")
    monkeypatch.setenv("SPAMFILTERD_PORT", "tcp://10.0.0.1:8894")
    for name in ("SERVICE_HOST", "SERVICE_PORT_MILTER", "WEB_SERVICE_PORT", "PORT_783_TCP_ADDR"):
        monkeypatch.setenv(f"SPAMFILTERD_{name}", "1")
    assert read("") == expected


def test_the_file_is_found_through_the_environment_then_in_etc(tmp_path, monkeypatch):
    for name, workers in (("system", 3), ("named", 4)):
        (tmp_path / name).write_text(f"workers = {workers}")
    monkeypatch.setattr(load, "SYSTEM_CONFIG", tmp_path / "system")
    monkeypatch.setenv("SPAMFILTERD_CONFIG", str(tmp_path / "named"))
    assert load_settings().workers == 4
    monkeypatch.delenv("SPAMFILTERD_CONFIG")
    assert load_settings().workers == 3
    (tmp_path / "system").unlink()
    assert load_settings().config is None


def test_an_ordinary_user_gets_a_state_directory_of_their_own(read, monkeypatch, tmp_path):
    monkeypatch.setattr(load, "SYSTEM_STATE_DIR", tmp_path / "absent")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setenv("XDG_STATE_HOME", "/home/ada/state")
    assert read("").state_dir == Path("/home/ada/state/spamfilterd")


def test_relative_paths_start_at_the_file_and_for_flags_at_the_working_directory(read, tmp_path):
    settings = read('allow_files = ["lists/allow"]', model=Path("mine.model"))
    assert settings.allow_files == (tmp_path / "lists/allow",)
    assert settings.model == Path.cwd() / "mine.model"


def test_a_bom_and_windows_line_ends_change_nothing(read):
    text = "reject_score = 15\n\n[learning]\nuser_cap = 3\n"
    assert read(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == read(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rejct_score = 15", "unknown key 'rejct_score': did you mean 'reject_score'?"),
        ("Reject-Score = 15", "did you mean 'reject_score'?"),
        ("[learning]\nusercap = 1", "in [learning]: did you mean 'user_cap'?"),
        ("[learning]\nreject_score = 15", "above the first [section]"),
        ("keep_days = 15", "under [learning]"),
        ('[recipients."a.example"]\nrejectscore = 1', "did you mean 'reject_score'?"),
        ("[recipients.example.org]\nexempt = true", "put the name in quotes"),
        ('config = "other.toml"', "unknown key 'config'"),
        ('tag_score = "high"', "tag_score: Expected `float`"),
        ("workers = 0", "workers: Expected `int` >= 1"),
        ('on_error = "reject"', """on_error: 'reject' is not one of "accept", """),
        ('reject_score = "15"', "reject_score: '15' is not a number without quotes"),
        ('recipients."a.example".reject_score = "no"', "reject_score: 'no' is not a number"),
        ('socket = "inet:8894"', "socket: 'inet:8894' is neither"),
        ('metrics = "unix:/run/metrics"', "metrics: must be HOST:PORT"),
        ('socket_mode = "rw"', "socket_mode: must be an octal mode"),
        ('reject_contact = "a\\r\\n250 OK"', "reject_contact: must be at most 200 printable"),
        ('subject_tag = "[Müll]"', "subject_tag: must be at most 60 printable ASCII"),
        ("reject_score 15", "is not valid TOML"),
        ("workers = 2".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(read, text, complaint):
    with pytest.raises(SpamfilterError) as caught:
        read(text)
    assert complaint in str(caught.value)
    assert "settings.toml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(SpamfilterError, match=r"cannot read .*absent: No such file"):
        load_settings(tmp_path / "absent")


def test_the_shipped_file_sets_nothing_and_shows_every_key_validly(read):
    text = (ROOT / "config/spamfilterd.toml").read_text()
    assert msgspec.structs.asdict(read(text)) == msgspec.structs.asdict(read(""))
    uncommented = re.sub(r"(?m)^#(?=\S)", "", text)
    read(uncommented)
    table = tomllib.loads(uncommented)
    assert {*table, *table["learning"]} == KEYS


def test_the_settings_page_has_every_key():
    page = (ROOT / "docs/settings.md").read_text()
    assert {key for key in KEYS if not re.search(rf"`\[?{key}\b", page)} == set()
