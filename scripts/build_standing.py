"""Build the table of domains' standing from public lists. models/README.md credits them."""

import argparse
import ast
import json
import tarfile
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from publicsuffixlist import PSLFILE

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.files import write_atomically
from spamfilterd.checks.standing import Standing, pack_table
from spamfilterd.mail.addresses import ascii_domain
from spamfilterd.mail.domains import is_numeric, registered_domain
from spamfilterd.settings.load import read_text

MODELS = Path(__file__).parents[1] / "models"


def misp_list(packages: Path, name: str) -> list[str]:
    with zipfile.ZipFile(next(packages.glob("pymispwarninglists-*.whl"))) as wheel:
        path = f"pymispwarninglists/data/misp-warninglists/lists/{name}/list.json"
        return list(json.loads(wheel.read(path))["list"])


def free_mail(packages: Path) -> list[str]:
    with tarfile.open(next(packages.glob("email-providers-*.tgz"))) as archive:
        stream = archive.extractfile("package/all.json")
        assert stream is not None
        return list(json.load(stream))


def disposable(packages: Path) -> list[str]:
    """The package is one Python module, which is read here and not run."""
    with zipfile.ZipFile(next(packages.glob("disposable_email_domains-*.whl"))) as wheel:
        module = ast.parse(wheel.read("disposable_email_domains/__init__.py"))
    for statement in module.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "blocklist":
            return list(ast.literal_eval(statement.value))
    raise SpamfilterError("disposable-email-domains has no blocklist")


def private_suffixes() -> Iterator[str]:
    """The names beneath which, as their owners declare, anyone can have a site."""
    private = Path(PSLFILE).read_text("utf-8").partition("===BEGIN PRIVATE DOMAINS===")[2]
    for line in private.splitlines():
        if line.strip() and not line.startswith(("//", "!")):
            yield line.strip().removeprefix("*.")


def listed_names(path: Path) -> Iterator[str]:
    """From a list of names or URLs, one a line, with or without other columns such as a rank."""
    for line in read_text(path).splitlines():
        cells = line.partition("#")[0].replace(",", " ").replace(";", " ").replace('"', " ").split()
        name = next((cell for cell in cells if "." in cell), "")
        if host := urlsplit(name if "//" in name else f"//{name}").hostname:
            yield host


def standings(packages: Path, established: list[Path]) -> dict[str, Standing]:
    """Later entries replace earlier ones."""
    table: dict[str, Standing] = {}
    ours = {
        key: text.split()
        for key, text in tomllib.loads(read_text(MODELS / "standing.toml")).items()
    }

    def enter(standing: Standing, names: Iterable[str], but: Iterable[str] = ()) -> None:
        table.update(dict.fromkeys(set(map(ascii_domain, names)) - set(but), standing))

    shared = {*map(ascii_domain, private_suffixes()), *ours["shared_hosts"]}
    shared -= set(ours["not_shared"])

    def owners(hosts: Iterable[str]) -> Iterator[str]:
        """A popular page on a shared host says nothing of who writes from there."""
        for domain in map(registered_domain, map(ascii_domain, hosts)):
            if domain.partition(".")[2] not in shared and not is_numeric(domain):
                yield domain

    enter(Standing.ESTABLISHED, owners(misp_list(packages, "google-chrome-crux-1million")))
    enter(Standing.ESTABLISHED, owners(ours["established"]))
    for path in established:
        if not (names := list(listed_names(path))):
            raise SpamfilterError(f"{path} lists no domains")
        enter(Standing.ESTABLISHED, owners(names))
    enter(Standing.MAJOR, owners(misp_list(packages, "majestic_million")))
    enter(Standing.SHARED_HOST, [*shared, *misp_list(packages, "public-ipfs-gateways")])
    enter(Standing.FREE_MAIL, [*free_mail(packages), *ours["free_mail"]], ours["not_free_mail"])
    enter(Standing.DISPOSABLE, disposable(packages), ours["not_free_mail"])
    shorteners = [*misp_list(packages, "url-shortener"), *misp_list(packages, "link-in-bio")]
    enter(Standing.SHORTENER, shorteners, ours["not_shorteners"])
    enter(Standing.ESTABLISHED, [*ours["not_shorteners"], *ours["not_shared"]])
    enter(Standing.SHARED_HOST, ours["shared_hosts"])
    enter(Standing.FILE_SHARING, ours["file_sharing"])
    enter(Standing.MAIL_SERVICE, ours["mail_services"])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-standing", description=__doc__)
    parser.add_argument("packages", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--established",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="more established domains: a name or URL on each line, with or without a rank",
    )
    parser.add_argument("--output", type=Path, default=MODELS / "standing.table", metavar="FILE")
    arguments = parser.parse_args()
    try:
        table = standings(arguments.packages, arguments.established)
        write_atomically(arguments.output, pack_table(table))
    except (SpamfilterError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    print(f"{arguments.output}: {len(table):,} domains")


if __name__ == "__main__":
    main()
