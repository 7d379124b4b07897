import json
from html.parser import HTMLParser

import pytest

from spamfilterd.model.file import save_model
from spamfilterd.training.classic.fit import train_classic
from tests.support.labelled_mail import invented, spamfilter, write_corpus, write_folder

HOSTILE = "<script>x</script><img src=x> \x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twenty of each class, two spam filed as ham, and one ham filed as spam."""
    folder = tmp_path_factory.mktemp("evaluate")
    write_corpus(folder, count=20, start=100)
    write_folder(folder / "ham", [invented(7, True, HOSTILE), invented(8, True)], "wrong<b>{}")
    write_folder(folder / "spam", [invented(7, False)], "wrong")
    mail = [(invented(number, spam), spam) for number in range(40) for spam in (False, True)]
    save_model(train_classic("classic-svm", mail), folder / "model")
    save_model(
        train_classic("classic-nb", [(raw, not spam) for raw, spam in mail]), folder / "other"
    )
    return folder


def evaluate(folder, *options):
    mail = ["--ham", folder / "ham", "--spam", folder / "spam"]
    return spamfilter("evaluate", "--model", folder / "model", *mail, *options).stdout


def test_figures_mistakes_and_flips(folder):
    result = json.loads(evaluate(folder, "--json", "--against", folder / "other"))
    assert result["confusion"] == {
        "ham_right": 20,
        "false_positives": 2,
        "missed": 1,
        "spam_right": 20,
    }
    assert result["spam"] == {"messages": 21, "right": 20, "precision": 20 / 22, "recall": 20 / 21}
    assert result["cost"] == 21
    worst, second = result["worst_false_positives"]
    assert worst["score"] >= second["score"] >= 5
    assert sum(piece["points"] for piece in worst["evidence"]) == pytest.approx(worst["score"])
    assert [mistake["source"] for mistake in result["worst_missed"]] == [f"{folder}/spam/wrong"]
    flips = result["against"]["flips"]
    assert len(flips) == 43
    assert all((flip["outcome"] == "fixed") == ("/wrong" in flip["source"]) for flip in flips)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_text_and_the_report(folder, tmp_path):
    report = tmp_path / "report.html"
    text = evaluate(folder, "--report", report, "--against", folder / "other")
    assert "ham 20 2 95.24% 90.91%" in " ".join(text.split())
    assert "would flip: 43 (fixed 3, new false positives 20, newly missed 20)" in text
    assert text.replace("\n", "").isprintable()

    page = Page(report.read_text())
    assert (page.tags.count("figure"), page.tags.count("details")) == (3, 3)
    assert "Error against C" in page.text
    assert "<script>x</script>" in page.text
    assert "wrong<b>0" in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert report.stat().st_mode & 0o077 == 0


def test_a_report_on_one_message_of_each_class(tmp_path):
    mail = write_corpus(tmp_path, count=1)
    spamfilter("evaluate", *mail, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert Page(page).tags.count("figure") == 2
    assert "nan" not in page
