#!/usr/bin/env python3
"""Writes a man page for the program and for each command, from their --help.

manual.py PROGRAM FOLDER SETTINGS_FOLDER MANUAL_FOLDER writes them to FOLDER under $DESTDIR.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

SENSOR_SECTIONS = r""".SH SIGNALS
.TP
.B SIGTERM, SIGINT
Inspect what has been captured, flush the logs and end.
.TP
.B SIGHUP
Open every log again by its name.
.TP
.B SIGUSR2
Load the rules again in the background. If that fails, the old rules stay.
.SH FILES
.TP
.I {settings}/sounder.yaml
The service's settings.
.TP
.I /var/log/sounder/
Its eve.json and fast.log.
.TP
.I /var/lib/sounder/
What it keeps from one start to the next.
.TP
.I {manual}/
The manual; start with deployment.md.
.SH EXIT STATUS
0 when done, 1 after a failure, 2 for wrong usage.
"""


def escaped(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def entry(line: str) -> str:
    """A flag or a word, with the name of its value, and then what it does."""
    match = re.fullmatch(r"  (\S.*?)  +(\S.*)", line) or re.fullmatch(r"  (\S+ \S+) (.*)", line)
    return f".TP\n\\fB{escaped(match[1])}\\fR\n{escaped(match[2])}\n" if match else f".br\n{escaped(line.strip())}\n"


def section(paragraph: str) -> str:
    title, *lines = paragraph.splitlines()
    if title.startswith("Usage: "):
        usages = (line.strip() for line in [title.removeprefix("Usage: "), *lines])
        return ".SH SYNOPSIS\n" + ".br\n".join(f"{escaped(usage)}\n" for usage in usages)
    if title.endswith(":"):
        return f".SH {escaped(title[:-1].split(',')[0].upper())}\n" + "".join(map(entry, lines))
    return f".PP\n{escaped(paragraph)}\n"


def write_pages(program: str, folder: Path, command: list[str], summary: str, ending: str = "") -> None:
    """The command's page, and those of the commands or tasks that its help lists."""
    text = subprocess.run([program, *command, "--help"], capture_output=True, text=True, check=True).stdout
    paragraphs = text.strip().split("\n\n")
    description = summary if text.startswith("Usage") else paragraphs.pop(0)
    usage, *rest = map(section, paragraphs)
    name = "-".join(["sounder", *command])
    children = dict(re.findall(r"^  (\w+) +(.*)", text.partition("each with its own --help:")[2], re.MULTILINE))
    related = [f"{name}-{child}" for child in children] + (["sounder"] if command else [])
    (folder / f"{name}.8").write_text(
        f'.TH {name.upper()} 8 "" Sounder\n.SH NAME\n{name} \\- {summary}\n{usage}'
        f".SH DESCRIPTION\n{escaped(description)}\n{''.join(rest)}{ending}"
        ".SH SEE ALSO\n" + ",\n".join(f".BR {other} (8)" for other in related) + "\n")
    for child, its_summary in children.items():
        write_pages(program, folder, [*command, child], its_summary)


def main() -> None:
    program, pages, settings, manual = sys.argv[1:]
    folder = Path(os.environ.get("DESTDIR", "") + pages)
    folder.mkdir(parents=True, exist_ok=True)
    write_pages(program, folder, [], "network intrusion detection daemon",
                SENSOR_SECTIONS.format(settings=settings, manual=manual))


if __name__ == "__main__":
    main()
