import json

from tests.support.daemon import HAM, Daemon


def test_entries_count_at_once_and_can_be_listed_and_removed(tmp_path):
    with Daemon(tmp_path, workers=1) as daemon:

        def scores():
            return [daemon.score(HAM, recipients=[f"{who}@example.test"]) for who in ("ann", "bo")]

        def senders(*words):
            done = daemon.cli("senders", *words)
            return done.returncode, done.stdout + done.stderr

        usual = scores()[0]
        assert senders("block", "Example.ORG", "--user", "Ann@example.test")[0] == 0
        assert scores() == [100, usual]
        assert "when its sender is verified" in senders("allow", "ada@example.org")[1]
        assert scores()[1] == usual
        assert senders("allow", "ada@example.org", "--unverified")[0] == 0
        assert scores()[1] == -100

        listed = daemon.cli("senders", "list", "--json", "--user", "ANN@example.test").stdout
        assert [json.loads(line)["entry"] for line in listed.splitlines()] == ["example.org"]
        assert "ada@example.org is allowed for everybody" in senders("list")[1]

        status, said = senders("remove", "example.org")
        assert status == 1 and "is not listed for everybody" in said
        assert senders("block", "example.org", "--user", "")[0] == 1
        assert senders("remove", "EXAMPLE.org", "--user", "ann@Example.test")[0] == 0
        assert senders("remove", "ada@example.org")[0] == 0
        assert scores() == [usual, usual]
