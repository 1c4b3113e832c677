"""Every key is honoured, listed as irrelevant or warned of, and -T agrees with the start."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from harness import Sounder

ROOT = Path(__file__).resolve().parents[2]
RULE = 'alert tcp any any -> any any (content:"abc"; sid:1;)\n'
DEBIAN = os.environ.get("STOCK_SURICATA_YAML")
STOCK = [Path(DEBIAN or "/etc/suricata/suricata.yaml"), ROOT.parent / "shared/verify/stock.yaml"]
EMPTY_CAPTURE = bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000")
NO = ("no", "false", "off", "0")


def ask(sounder: Sounder, *arguments: str) -> str:
    return subprocess.run([sounder.binary, "settings", *arguments], capture_output=True, text=True, check=True).stdout


def written(sounder: Sounder, text: str) -> str:
    path = sounder.folder / "s.yaml"
    path.write_text(text)
    return str(path)


def warnings(sounder: Sounder, text: str) -> list[str]:
    said = sounder(None, RULE, "-T", "-c", written(sounder, text)).stderr
    return [line.partition("s.yaml:")[2] for line in said.splitlines() if "warning" in line]


def leaves(node, path=(), off=False) -> Iterator[tuple[str, str, bool]]:
    """Each key with its value, and whether something above it is disabled."""
    if isinstance(node, str) or not node:
        yield ".".join(path), node or "", off
        return
    off |= isinstance(node, dict) and node.get("enabled") in NO
    for name, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(child, (*path, str(name)), off)


def covers(place: str, key: str) -> bool:
    steps = ("[^.]+" if step == "*" else f"({step})" for step in place.split("."))
    return bool(re.match(r"\.".join(steps) + r"(\.|$)", key))


def documented() -> dict[str, list[str]]:
    """The reference's keys: those that are read, those with one value, and the irrelevant ones."""
    keys: dict[str, list[str]] = {"honoured": [], "as-usual": [], "irrelevant": []}
    place = ""
    for block in (ROOT / "docs/settings.md").read_text().partition("<!--")[2].split("\n\n"):
        for key, values in re.findall(r"^\| `(.*?)` \| (.*?) \|", block, re.M):
            keys["as-usual" if values == "Only the default" else "honoured"].append(place + key)
        keys["irrelevant"] += re.findall(r"^- `(.*)`", block, re.M)
        under = re.match(r"These are under `(.*)`", block)
        place = under[1] + "." if under else ""
    # These only hold other keys, each of which must stand by itself.
    for holder in ("outputs", "outputs.*.eve-log.types", "threading.cpu-affinity"):
        keys["honoured"].remove(holder)
    return keys


def warned_places(said: str) -> Iterator[str]:
    for line in said.splitlines():
        if group := re.search(r"does not have(?: under (\S+))?: (.*)", line):
            for name in group[2].split(", "):
                yield from (f"{group[1]}.{name}", f"{group[1]}.*.{name}") if group[1] else (name,)
        elif single := re.search(r"ignoring (\S+): Sounder always", line):
            yield single[1]


@pytest.mark.parametrize("stock", STOCK, ids=["debian", "shared"])
def test_every_key_of_a_stock_file_is_accounted_for(sounder: Sounder, stock: Path) -> None:
    if not stock.exists() and str(stock) != DEBIAN:
        pytest.skip(f"there is no {stock}")
    fates = {key: fate for fate, key in map(str.split, ask(sounder, "-c", str(stock)).splitlines())}
    said = sounder(None, RULE, "-T", "-c", str(stock)).stderr
    assert "did you mean" not in said
    places = documented() | {"warned": list(warned_places(said))}
    keys = list(leaves(yaml.load(stock.read_text(), yaml.BaseLoader)))
    assert len(keys) > 300
    for key, value, off in keys:
        fate = fates[key]
        named = f"{key}.{value}" if re.search(r"types\.\d+$", key) else key
        if fate == "unused":
            assert off or not value, key
        elif fate == "honoured" and re.search(r"types\.\d+\.[\w-]+$", named):
            assert any(covers(place, named + ".enabled") for place in places[fate]), key
        elif fate != "as-usual" or value not in (*NO, "none", "auto"):
            assert any(covers(place, named) for place in places[fate]), (key, fate)


def test_the_reference_is_current(sounder: Sounder) -> None:
    assert (ROOT / "docs/settings.md").read_text().partition("-->\n")[2] == ask(sounder), "run ./dev docs"


def test_a_mistyped_key_gets_a_suggestion(sounder: Sounder) -> None:
    assert warnings(sounder, "stream:\n  reasembly: {depth: 0}\n  depth: 1\noutputs: [eve-log: {types: [alrt]}]") == [
        "4: ignoring the unknown key outputs.0.eve-log.types.0.alrt; did you mean outputs.0.eve-log.types.0.alert?",
        "2: ignoring the unknown key stream.reasembly.depth; did you mean stream.reassembly.depth?",
        "3: ignoring the unknown key stream.depth; did you mean stream.reassembly.depth?"]


def test_only_what_asks_for_something_is_named(sounder: Sounder) -> None:
    assert warnings(sounder, """outputs:
- lua: {enabled: yes}
- file-store: {enabled: no, version: 2}
- eve-log: {enabled: no, threaded: yes}
- eve-log:
    threaded: yes
    suricata-version: yes
    pcap-file: no
    types: [frame, metadata: , frame: {enabled: no}, dns: {requests: true, responses: no}]
plugins:
stream: {inline: auto}
app-layer.protocols.dns.udp.enabled: no
""") == ["9: ignoring what Sounder does not have under outputs.3.eve-log.types: frame, metadata",
         "6: ignoring what Sounder does not have under outputs.3.eve-log: threaded, suricata-version",
         "2: ignoring what Sounder does not have: outputs.0.lua",
         '12: ignoring app-layer.protocols.dns.udp.enabled: Sounder always acts as if it were "yes"']


def test_the_packaged_settings_draw_no_warning(sounder: Sounder) -> None:
    assert warnings(sounder, (ROOT / "packaging/sounder.yaml").read_text()) == []


@pytest.mark.parametrize("assignment", [
    "outputs.0.eve-log.filetype=tape", "outputs.0.eve-log.filemode=9", "outputs.0.eve-log.community-id=maybe",
    "outputs.0.eve-log.enabled=maybe", "outputs.1.fast.queue-size=big", "host.memcap=much", "packet-alert-max=0",
    "debug.seed=x", "run-as.user=nobody-has-this-name", "threading.scheduler=best", "detect.matcher=best",
    "detect.dialect=zeek", "threading.threads=0", "threading.cpus=x", "threading.producer=x"])
def test_the_check_refuses_what_the_start_refuses(sounder: Sounder, assignment: str) -> None:
    checked = sounder(None, RULE, "-T", "--set", assignment, status=1).stderr.splitlines()[-1]
    assert checked == sounder(EMPTY_CAPTURE, RULE, "--set", assignment, status=1).stderr.splitlines()[-1]


CPU = min(os.sched_getaffinity(0))
PINNED = "threading: {set-cpu-affinity: yes, cpu-affinity: %s}"


@pytest.mark.parametrize("text, flags, threads, scheduler", [
    ("threading: {threads: 3, scheduler: static}", [], 3, "static"),
    ("threading: {threads: 3, scheduler: static}", ["--threads", "2", "--scheduler", "flow"], 2, "flow"),
    (f"threading: {{cpus: [{CPU}, {CPU}, {CPU}]}}", [], 3, "optimistic"),
    ("runmode: single", [], 1, "optimistic"),
    (PINNED % f"[worker-cpu-set: {{cpu: [{CPU}, 1023]}}]", [], 1, "optimistic"),
    (PINNED % f"{{worker-cpu-set: {{cpu: [{CPU}]}}}}", [], 1, "optimistic"),
    ("af-packet: [{interface: default, threads: 77, ring-size: x}]\ncapture: {method: fanout}",
     ["--cpus", str(CPU)], 1, "optimistic")])
def test_keys_tune_the_engine(sounder: Sounder, text: str, flags: list[str], threads: int, scheduler: str) -> None:
    summary = sounder(EMPTY_CAPTURE, RULE, "-c", written(sounder, text), *flags).summary
    assert (len(summary["workers"]), summary["scheduler"]) == (threads, scheduler)


def test_the_check_reads_the_settings_of_live_capture(sounder: Sounder) -> None:
    assert "ring-size" in sounder(None, RULE, "-T", "--set", "af-packet.0.ring-size=x", status=1).stderr
