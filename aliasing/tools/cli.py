"""The ``aliasing`` command. Each subcommand's code is read only when it is run."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import sys
from collections.abc import Sequence

import aliasing
from aliasing import environment
from aliasing.tools.errors import CommandError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="aliasing", description="Run code written for an old vLLM on a new one.")
    parser.add_argument("--version", action="version", version=f"aliasing {aliasing.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        """``function`` is "module:name" under aliasing.tools.commands. It is given the command's options by keyword."""
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(function=function)
        return subparser

    run = command("run", "run:run", "run a command, and its children, with aliasing active")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="CMD")

    audit = command("audit", "audit:audit", "run a command as `run` does, and list whether its patches of vLLM ran")
    audit.add_argument("--idle", action="append", default=[], metavar="NAME", help="this patch need not run")
    audit.add_argument(
        "--json", action="store_true", dest="as_json", help="print JSON, and the command's output on stderr"
    )
    audit.add_argument("command", nargs=argparse.REMAINDER, metavar="CMD")

    record = command("record", "record:record", "run a command as `run` does, and note what its engines compute")
    record.add_argument("--greedy", action="store_true", help="turn sampling off, for a program that does not train")
    record.add_argument("--replay", metavar="OLD", help="make the engines emit the tokens of this recording")
    record.add_argument("--max-requests", type=int, default=100_000, metavar="N", help="stop noting after N (100000)")
    record.add_argument("path", metavar="FILE")
    record.add_argument("command", nargs=argparse.REMAINDER, metavar="CMD")

    compare = command("compare", "compare:compare", "find where two recordings first part, and why")
    compare.add_argument("old", metavar="OLD")
    compare.add_argument("new", metavar="NEW")
    compare.add_argument("--json", action="store_true", dest="as_json", help="print JSON")

    command("install", "pth:install", "activate for this whole environment, with a .pth file")
    command("uninstall", "pth:uninstall", "remove that file")

    doctor = command("doctor", "doctor:doctor", "is aliasing active, and does each patch hold?")
    doctor.add_argument("--json", action="store_true", dest="as_json", help="print JSON")

    explain = command("explain", "explain:explain", "a name's history, and what it resolves to here")
    explain.add_argument("name", metavar="NAME", help="a module, name, member, keyword, flag or variable")
    explain.add_argument("--vllm", metavar="VERSION", help="answer for this release, not for the installed vLLM")

    command("learn", "learn:learn", "extend the catalog to an installed vLLM that it does not know")

    check = command("check", "check:check", "report the legacy uses in code, without running it")
    check.add_argument("paths", nargs="*", metavar="PATH", help="Python files, notebooks, launch files and folders")
    check.add_argument(
        "--package", action="append", default=[], dest="packages", metavar="NAME", help="check an installed package"
    )
    check.add_argument("--format", choices=("text", "json", "github", "sarif"), default="text", dest="style")
    check.add_argument("--json", action="store_const", const="json", dest="style", help="the same as --format json")
    check.add_argument("--strict", action="store_true", help="exit 1 on any unguarded legacy use")
    check.add_argument("--baseline", metavar="FILE", help="fail only on findings that are not in this file")
    check.add_argument("--update-baseline", action="store_true", help="write today's findings to that file first")

    fix = command("fix", "fix:fix", "rewrite the legacy uses that need no code at run time")
    fix.add_argument("paths", nargs="+", metavar="PATH", help="Python files and folders")
    fix.add_argument("--diff", action="store_true", help="print the changes, and write nothing")

    for each in (check, fix):
        each.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="pass over such paths")
        each.add_argument("--vllm", metavar="VERSION", help='go by this release, or "latest", not the installed vLLM')
        each.add_argument(
            "--written-for", metavar="VERSION", help="the release that the code was written for; by default it is found"
        )

    stubs = command("stubs", "stubs:stubs", "write stubs that let mypy and pyright see legacy names")
    stubs.add_argument("directory", metavar="DIR")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    environment.restore()  # Importing the package activated it. Children must see the environment as it was.
    given = list(sys.argv[1:] if arguments is None else arguments)
    if given[:1] == ["explain"]:  # Its name may be one of vLLM's flags. With a space, argparse takes it for a value.
        given = [f" {word}" if re.match(r"--(?!(vllm|help)\b)\w", word) else word for word in given]
    options = vars(_parser().parse_args(given))
    module, _, function = options.pop("function").partition(":")
    try:
        status: int = getattr(importlib.import_module(f"aliasing.tools.commands.{module}"), function)(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (CommandError, OSError) as error:
        environment.say(str(error))
        return 2
    except MemoryError:
        environment.say("out of memory; give it more, or fewer files at a time")
        return 2
    except KeyboardInterrupt:
        return 130
    return status
