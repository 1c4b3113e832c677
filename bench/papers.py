#!/usr/bin/env python3
"""Repeat the studies of the papers that Sounder follows, and write one page that sets each beside the paper's figures.

It also prints the findings as Markdown tables.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import papers_linesnort as linesnort
import papers_multisnort as multisnort
import papers_others as others
from papers_controller import controller
from papers_lab import CLEAR, NEAR, Lab
from papers_page import VERDICTS, Study, page
from run import count, join_rules, note
from sensors import ROOT, BenchError

STUDIES = {study.__name__.replace("_", "-"): study for study in (
    multisnort.stages, multisnort.census, multisnort.schedulers, multisnort.thresholds,
    linesnort.rule_sets, linesnort.clocks, linesnort.assists, linesnort.caches, linesnort.memories,
    controller, others.rule_counts, others.packet_sizes, others.matchers, others.lanes)}
BUSY = 0.1  # of the processors' time


def processor_fact(name: str) -> str | None:
    stated = re.search(rf"^{name}\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return stated[1] if stated else None


def clock_rate() -> float | None:
    """In MHz."""
    limit = Path("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")
    if limit.exists():
        return int(limit.read_text()) / 1000
    stated = processor_fact("cpu MHz")
    return float(stated) if stated else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="dev bench papers", description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(STUDIES)} (default: all)")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build" / "papers.html", metavar="FILE",
                        help="the page (default: build/papers.html)")
    parser.add_argument("-S", "--rules", action="append", type=Path, help="a file or folder (default: rules/)")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    for kind, what in ("mix", "many ordinary flows"), ("flood", "a flood of flows"), ("elephant", "one large flow"):
        parser.add_argument(f"--{kind}", type=Path, metavar="CAPTURE", help=f"of {what} (default: generated)")
    parser.add_argument("--size", default="30M", help="of each generated trace (default: 30M)")
    parser.add_argument("--runs", type=count, default=5, help="of each set-up (default: 5)")
    parser.add_argument("--megahertz", type=count, default=clock_rate(), help="of this machine's cores")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"), metavar="PROGRAM")
    args = parser.parse_args()
    for name in set(args.studies) - set(STUDIES):
        parser.error(f"no study is called {name!r}; there are {', '.join(STUDIES)}")
    return args


def print_findings(study: Study) -> None:
    print(f"### {study.title}\n\n| In the paper | Here | |\n|---|---|---|")
    for finding in study.findings:
        print(f"| {finding.paper} | {finding.here} | {VERDICTS[finding.holds][1]} |")
    print(flush=True)


def repeat_studies(args: argparse.Namespace, scratch: Path) -> str:
    rules = args.rules or [ROOT / "rules"]
    given = {kind: path for kind in multisnort.STANDS_FOR if (path := getattr(args, kind))}
    lab = Lab(args.sounder, join_rules(rules, scratch / "all.rules"), args.settings, given, args.size, args.runs,
              args.megahertz, scratch)
    studies = []
    for name in args.studies or STUDIES:
        studies.append(STUDIES[name](lab))
        print_findings(studies[-1])
    traces = ", ".join(f"{kind} is {given[kind].name if kind in given else 'generated'}"
                       for kind in multisnort.STANDS_FOR)
    rule_names = ", ".join(path.name for path in args.rules) if args.rules else "the starter rules"
    notes = [f"Processor: {processor_fact('model name') or 'unnamed'}. Rules: {rule_names}. Traces: {traces}.",
             f"A figure comes out if Sounder's is within {NEAR:.0%} of it, unless a study asks for less, and a lead "
             f"if it is over {CLEAR - 1:.0%}. The papers' values are those of their text and tables; none is read from "
             "a plot. Nothing is fitted to them but one chart of the controller, which says so. The engine, rules, "
             "traffic and machines all differ from theirs, so a finding that does not come out is no fault of the "
             "paper."]
    warnings = [f"Other programs took up to {lab.busiest:.0%} of the processors, which skews the studies of "
                "schedulers, thresholds and matchers. The others go by the processor's time, and suffer less."]
    return page(studies, notes, warnings if lab.busiest > BUSY else [])


def main() -> None:
    args = parse_arguments()
    try:
        args.output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            args.output.write_text(repeat_studies(args, Path(scratch)), encoding="utf-8", errors="replace")
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    note(f"wrote {args.output}")


if __name__ == "__main__":
    main()
