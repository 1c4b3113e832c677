#!/usr/bin/env python3
"""Compares Sounder's http, dns, tls and flow events on one capture with Suricata's.

    bench/events.py mix.pcap.xz -c suricata.yaml
    bench/events.py mix.pcap.xz -c suricata.yaml --rules et-open.rules --time
    bench/events.py mix.pcap.xz -c /etc/suricata/suricata.yaml --keep-outputs --time

The outputs in the settings are replaced, unless --keep-outputs is given. An event of Suricata's has an equal if
Sounder logged the same fields between the same two ends, and each of Sounder's events is the equal of at most one.
"""

import argparse
import gzip
import json
import lzma
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sensors import without_sections

OUTPUTS = """
outputs:
  - eve-log:
      enabled: yes
      filetype: regular
      filename: eve.json
      community-id: yes
      types:
        - alert
        - http: {extended: yes}
        - dns: {version: 2}
        - tls: {extended: yes}
        - flow
"""
ONE_RULE = 'alert udp any any -> any 9 (msg:"Discard"; content:"never mind"; sid:1;)\n'
FIELDS = {
    "http": ("hostname", "url", "http_method", "status"),
    "dns": ("rrname", "rrtype"),
    "tls": ("sni", "version", "subject"),
}

Json = dict[str, Any]
Ends = tuple[str, ...]
Event = tuple[Ends, tuple[object, ...]]


@dataclass
class Log:
    events: dict[str, Counter[Event]] = field(default_factory=lambda: defaultdict(Counter))
    community_ids: dict[Ends, set[str]] = field(default_factory=lambda: defaultdict(set))


def ends_of(event: Json) -> Ends:
    ends = sorted(f"{event.get(f'{end}_ip')}:{event.get(f'{end}_port', '')}" for end in ("src", "dest"))
    return (event.get("proto", ""), *ends)


def read_log(path: Path) -> Log:
    log = Log()
    with path.open(errors="replace") as lines:
        for event in map(json.loads, lines):
            kind = event["event_type"]
            if kind == "flow" and "community_id" in event:
                log.community_ids[ends_of(event)].add(event["community_id"])
            if kind in FIELDS and (kind != "dns" or event["dns"].get("type") == "query"):
                log.events[kind][ends_of(event), tuple(map(event[kind].get, FIELDS[kind]))] += 1
    return log


def differences(kind: str, missing: Counter[Event], extra: Counter[Event]) -> Iterator[tuple[str, str]]:
    """For each event without an equal: how the closest of Sounder's spare ones differs, and an example."""
    spare = defaultdict(list)
    for ends, values in extra.elements():
        spare[ends].append(values)
    for ends, values in missing.elements():
        example = f"{' '.join(ends)}\n        Suricata {ascii(values):.200}"
        if not spare[ends]:
            yield "no event", example
            continue
        closest = max(spare[ends], key=lambda other: sum(a == b for a, b in zip(values, other)))
        spare[ends].remove(closest)
        names = [name for name, a, b in zip(FIELDS[kind], values, closest) if a != b]
        yield f"other {', '.join(names)}", f"{example}\n        Sounder  {ascii(closest):.200}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.2%})" if whole else "")


def spread(items: list[str], count: int) -> list[str]:
    return [items[index * len(items) // count] for index in range(count)] if len(items) > count else items


def compare_events(kind: str, theirs: Counter[Event], ours: Counter[Event], samples: int) -> None:
    print(f"{kind}: {share((theirs & ours).total(), theirs.total())} have an equal; Sounder logged {ours.total():,}")
    groups = defaultdict(list)
    for difference, example in differences(kind, theirs - ours, ours - theirs):
        groups[difference].append(example)
    for difference, examples in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"  {len(examples):,} with {difference}")
        for example in spread(examples, samples):
            print(f"      {example}")


def compare_community_ids(theirs: dict[Ends, set[str]], ours: dict[Ends, set[str]], samples: int) -> None:
    """ICMP flows of several types share their ends, so those of one engine may be a subset."""
    common = [ends for ends in theirs if ends in ours]
    unequal = [f"{' '.join(ends)}\n        Suricata {sorted(theirs[ends])}\n        Sounder  {sorted(ours[ends])}"
               for ends in common if not (theirs[ends] <= ours[ends] or ours[ends] <= theirs[ends])]
    print(f"community_id: equal for {share(len(common) - len(unequal), len(common))} pairs of ends; "
          f"{len(theirs) - len(common):,} are Suricata's alone, {len(ours) - len(common):,} Sounder's")
    for example in spread(unequal, samples):
        print(f"      {example}")


def unpacked(capture: Path, folder: Path) -> Path:
    if capture.suffix not in (".xz", ".gz"):
        return capture
    plain = folder / "capture.pcap"
    with lzma.open(capture) if capture.suffix == ".xz" else gzip.open(capture) as source, plain.open("wb") as target:
        shutil.copyfileobj(source, target)
    return plain


def with_events(settings: str) -> str:
    return without_sections(settings, "outputs") + OUTPUTS


def replay(command: list[str], logs: Path) -> str:
    """Runs an engine on one core, and gives its messages."""
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    core = str(max(os.sched_getaffinity(0)))
    done = subprocess.run(["taskset", "-c", core, *command, "-l", str(logs)], text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def run_suricata(program: str, arguments: list[str], logs: Path) -> float:
    elapsed = re.search(r"time elapsed ([\d.]+)s", replay([program, *arguments, "--runmode", "single", "-v"], logs))
    if not elapsed:
        sys.exit(f"{program} did not say how long it took")
    return float(elapsed[1])


def run_sounder(program: str, arguments: list[str], logs: Path) -> float:
    summary = logs / "summary.json"
    replay([program, *arguments, "-q", "--summary", str(summary)], logs)
    return float(json.loads(summary.read_text())["seconds"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("capture", type=Path, help="a pcap file, which may be compressed with xz or gzip")
    parser.add_argument("-c", "--settings", type=Path, required=True, help="a suricata.yaml for both engines")
    parser.add_argument("--keep-outputs", action="store_true",
                        help="use the outputs of the settings, which must write eve.json")
    parser.add_argument("--rules", type=Path, help="a rule file (by default, one rule)")
    parser.add_argument("--time", type=int, nargs="?", const=3, default=0, metavar="RUNS",
                        help="print the median one-core times of RUNS (3) runs, without start-up")
    parser.add_argument("--samples", type=int, default=3, help="examples of each kind of difference (3)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep both logs here")
    parser.add_argument("--sounder", default=str(Path(__file__).resolve().parents[1] / "build" / "sounder"))
    parser.add_argument("--suricata", default="suricata")
    return parser.parse_args()


def compare(options: argparse.Namespace, folder: Path) -> None:
    settings, one_rule = folder / "settings.yaml", folder / "one.rules"
    if options.keep_outputs:
        settings = options.settings
    else:
        settings.write_text(with_events(options.settings.read_text()))
    one_rule.write_text(ONE_RULE)
    capture = unpacked(options.capture, folder)
    arguments = ["-c", str(settings), "-S", str(options.rules or one_rule), "-r", str(capture)]
    if options.keep_outputs:  # or Suricata would skip the flows that Sounder inspects, and both would open a socket
        arguments += ["-k", "none", "--set", "stream.midstream=true", "--set", "unix-command.enabled=no"]
    times = [(run_suricata(options.suricata, arguments, folder / "suricata"),
              run_sounder(options.sounder, arguments, folder / "sounder")) for _ in range(max(options.time, 1))]
    theirs, ours = (read_log(folder / engine / "eve.json") for engine in ("suricata", "sounder"))
    for kind in FIELDS:
        compare_events(kind, theirs.events[kind], ours.events[kind], options.samples)
    if theirs.community_ids:
        compare_community_ids(theirs.community_ids, ours.community_ids, options.samples)
    if options.time:
        their_time, our_time = (statistics.median(run[engine] for run in times) for engine in (0, 1))
        print(f"one core: Suricata {their_time:.2f} s, Sounder {our_time:.2f} s, ratio {their_time / our_time:.2f}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        for engine in ("suricata", "sounder"):
            shutil.move(folder / engine / "eve.json", options.keep / f"{engine}.json")


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        try:
            compare(options, Path(folder))
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
