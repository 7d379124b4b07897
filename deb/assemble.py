"""assemble.py ROOT: lay out a package's files around the programs in ROOT/usr/lib/spamfilterd.

Run it with that directory's Python: man pages and completions come from the installed programs.
"""

import gzip
import inspect
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from spamfilterd import __version__
from spamfilterd.cli import daemon, main

SOURCE = Path(__file__).resolve().parent.parent
PROGRAMS = {"spamfilter": (main.main, 1), "spamfilterd": (daemon.main, 8)}
SETTINGS = {
    "socket": "unix:/var/spool/postfix/spamfilterd/milter.sock",
    "state_dir": "/var/lib/spamfilterd",
}
COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/{}",
    "zsh": "usr/share/zsh/vendor-completions/_{}",
    "fish": "usr/share/fish/vendor_completions.d/{}.fish",
}
MAN_ENDING = """\
.SH ENVIRONMENT
.TP
.B SPAMFILTERD_CONFIG
Stands in for \\-\\-config.
.TP
.BI SPAMFILTERD_ KEY
Sets a key of the settings file, such as SPAMFILTERD_STATE_DIR.
.SH FILES
.TP
.I /etc/spamfilterd/spamfilterd.toml
The settings, each with its explanation.
.TP
.I /var/lib/spamfilterd
The state directory: labelled mail and models.
.TP
.I /usr/share/spamfilterd
Snippets for MTAs, Dovecot, procmail, Prometheus and Grafana.
.TP
.I /usr/share/doc/spamfilterd/docs/setup.md
The first page of the manual. The other pages are beside it.
.SH SEE ALSO
"""


def packaged_settings() -> str:
    """The commented settings file, with the keys that the package chooses switched on."""
    text = (SOURCE / "config/spamfilterd.toml").read_text()
    for key, value in SETTINGS.items():
        text, found = re.subn(rf"(?m)^#? ?{key} = .*$", f'{key} = "{value}"', text, count=1)
        if not found:
            raise LookupError(f"config/spamfilterd.toml has no line for {key}")
    return text


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-")
    return re.sub(r"(?m)^(?=[.'])", r"\\&", escaped)


def commands(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield from commands(click.Context(command, context, name))


def synopsis(context: click.Context) -> str:
    pieces = " ".join(context.command.collect_usage_pieces(context))
    return roff(f"{context.command_path} {pieces}")


def description(context: click.Context) -> Iterator[str]:
    for paragraph in inspect.cleandoc(context.command.help or "").split("\n\n"):
        literal = paragraph.startswith("\b")  # click's mark for text that must not be refilled
        yield f".PP\n.nf\n{roff(paragraph[2:])}\n.fi" if literal else f".PP\n{roff(paragraph)}"
    for parameter in context.command.params:
        if record := parameter.get_help_record(context):
            yield f".TP\n\\fB{roff(record[0])}\\fR\n{roff(record[1])}"


def man_page(program: str) -> str:
    command, section = PROGRAMS[program]
    top, *beneath = commands(click.Context(command, info_name=program))
    summary = command.get_short_help_str(200).rstrip(".")
    lines = [
        f'.TH {program.upper()} {section} "" "spamfilterd {__version__}"\n.nh\n.ad l',
        f".SH NAME\n{program} \\- {roff(summary[0].lower() + summary[1:])}",
        f".SH SYNOPSIS\n{synopsis(top)}\n.SH DESCRIPTION",
        *description(top),
        *([".SH COMMANDS"] if beneath else []),
    ]
    for context in beneath:
        lines += [f".SS {synopsis(context)}", *description(context)]
    others = [f".BR {name} ({n})" for name, (_, n) in PROGRAMS.items() if name != program]
    return "\n".join([*lines, MAN_ENDING + "\n".join(others), ""])


def completion(program: str, shell: str) -> str:
    kind = get_completion_class(shell)
    assert kind
    return kind(PROGRAMS[program][0], {}, program, f"_{program.upper()}_COMPLETE").source()


def assemble(root: Path) -> None:
    def place(name: str) -> Path:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    place("etc/spamfilterd/spamfilterd.toml").write_text(packaged_settings())
    for program, (_, section) in PROGRAMS.items():
        place(f"usr/bin/{program}").symlink_to(f"../lib/spamfilterd/bin/{program}")
        page = gzip.compress(man_page(program).encode(), mtime=0)
        place(f"usr/share/man/man{section}/{program}.{section}.gz").write_bytes(page)
        for shell, name in COMPLETIONS.items():
            place(name.format(program)).write_text(completion(program, shell))
    for source, target in {
        "systemd/spamfilterd.service": "lib/systemd/system/spamfilterd.service",
        "config": "usr/share/spamfilterd",
        "docs": "usr/share/doc/spamfilterd/docs",
        "README.md": "usr/share/doc/spamfilterd/README.md",
        "CHANGELOG.md": "usr/share/doc/spamfilterd/CHANGELOG.md",
        "models/README.md": "usr/share/doc/spamfilterd/models/README.md",
        "models/templates.tsv": "usr/share/doc/spamfilterd/models/templates.tsv",
        "deb/copyright": "usr/share/doc/spamfilterd/copyright",
    }.items():
        path = SOURCE / source
        for file in [path] if not path.is_dir() else filter(Path.is_file, path.rglob("*")):
            copy = shutil.copyfile(file, place(f"{target}/{file.relative_to(path)}"))
            Path(copy).chmod(0o755 if file.stat().st_mode & 0o100 else 0o644)


if __name__ == "__main__":
    assemble(Path(sys.argv[1]))
