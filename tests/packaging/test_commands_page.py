"""docs/commands.md is the reference of the commands, so it must follow the programs."""

import re
from pathlib import Path

import click
import pytest

from spamfilterd.cli import daemon, main

PAGE = (Path(__file__).parents[2] / "docs/commands.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", PAGE))
COMMANDS = {name: main.main.get_command(None, name) for name in main.COMMAND_MODULES}


def subcommands(command):
    return command.commands if isinstance(command, click.Group) else {}


def options(*commands):
    return {flag for command in commands for option in command.params for flag in option.opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_section_with_all_its_subcommands(name):
    assert f"`spamfilter {name}" in SECTIONS[name]
    if wanted := set(subcommands(COMMANDS[name])):
        assert set(re.findall(rf"`spamfilter {name} ([a-z-]+)", SECTIONS[name])) == wanted


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_names_only_options_that_exist(name):
    command = COMMANDS[name]
    section = re.sub(r"`train --\w+`|(?m:^Next: .*)", "", SECTIONS[name])  # of another command
    assert set(re.findall(r"--[a-z][a-z-]*", section)) <= options(
        command, *subcommands(command).values()
    )


def test_the_daemon_has_all_its_options():
    named = set(re.findall(r"--[a-z][a-z-]*", SECTIONS["spamfilterd"]))
    assert named == options(daemon.main) - {"--version"}
