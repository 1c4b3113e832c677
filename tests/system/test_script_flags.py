"""The flags that scripts written for Suricata use, stats.log, and what is said of a damaged capture."""

import csv
import gzip
import json
import re
from collections import Counter

import pytest
from daemon_rig import RULES, datagrams
from harness import Run, Sounder, connection, rule
from wire import ethernet, pcap


def ask(sounder: Sounder, *arguments: str, status: int = 0) -> Run:
    return sounder.execute([str(sounder.binary), *arguments], sounder.folder, status)


def test_without_detection_protocols_and_flows_are_still_logged(sounder: Sounder) -> None:
    web = connection().ask(b"GET /apple HTTP/1.1\r\nHost: a\r\n\r\n").answer(b"HTTP/1.1 204 None\r\n\r\n")
    (sounder.folder / "a.pcap").write_bytes(pcap(map(ethernet, web.packets + datagrams("apple"))))
    (sounder.folder / "a.yaml").write_text("{rule-files: [absent.rules], outputs: [eve-log: {types: [http, flow]}]}")
    run = ask(sounder, "--disable-detection", "-c", "a.yaml", "-r", "a.pcap")
    assert Counter(event["event_type"] for event in run.events) == {"http": 1, "flow": 2}
    run = sounder(datagrams("apple"), RULES, "--disable-detection")
    assert not run.alerts and "ignoring -S" in run.stderr


def test_included_files_come_after_the_main_one_and_before_set(sounder: Sounder) -> None:
    (sounder.folder / "etc").mkdir()
    for name, text in {"etc/main": "{a: 1, b: 1, c: 1, d: 1}", "etc/one": "{b: 2, c: 2}", "one": "a: 9",
                       "two": "{c: 3, d: 3}"}.items():
        (sounder.folder / f"{name}.yaml").write_text(text)
    dump = ask(sounder, "--set", "d=4", "--include", "one.yaml", "--include=two.yaml", "-c", "etc/main.yaml",
               "--dump-config").stdout
    assert re.findall(r"^\w = (\d)", dump, re.M) == ["1", "2", "3", "4"]
    assert "absent.yaml" in ask(sounder, "--include", "absent.yaml", "--dump-config", status=1).stderr


def test_keywords_are_listed_in_each_form(sounder: Sounder) -> None:
    title, *lines = ask(sounder, "--list-keywords").stdout.splitlines()
    names = [line.removeprefix("- ") for line in lines]
    assert title == "=====Supported keywords=====" and len(set(names)) == len(names)
    assert {each["name"] for each in json.loads(ask(sounder, "rules", "keywords", "--json").stdout)} < set(names)
    assert {"http_uri", "uricontent", "rawbytes"} < set(names)
    rows = list(csv.DictReader(ask(sounder, "--list-keywords=csv").stdout.splitlines(), delimiter=";"))
    assert [row["name"] for row in rows] == names and all(row[None] == [""] for row in rows)
    features = {row["name"]: (row["app layer"], row["features"]) for row in rows}
    assert [features[name] for name in ("sid", "to_md5", "http.uri", "http_uri")] == [
        ("Unset", "none"), ("Unset", "No option:transform"), ("http", "No option:sticky buffer"),
        ("http", "No option:content modifier")]
    assert re.findall(r"^(\S+):\n\tDescription: .+\n\tFeatures: .+\n\tDocumentation: .+$",
                      ask(sounder, "--list-keywords=all").stdout, re.M) == names
    assert re.fullmatch(r"= nocase =\nDescription: .+\nFeatures: No option\nDocumentation: .+\n",
                        ask(sounder, "--list-keywords=nocase").stdout)
    assert "no keyword" in ask(sounder, "--list-keywords=nothing", status=1).stderr


def test_the_listed_protocols_follow_the_settings(sounder: Sounder) -> None:
    title, *names = ask(sounder, "--list-app-layer-protos").stdout.splitlines()
    assert "Supported App Layer Protocols" in title and {"http", "tls", "ftp-data"} < set(names)
    fewer = ask(sounder, "--list-app-layer-protos", "--set", "app-layer.protocols.ssh.enabled=no").stdout
    assert set(names) - set(fewer.splitlines()) == {"ssh"}


def test_af_xdp_takes_its_interface_from_the_flag_or_the_settings(sounder: Sounder) -> None:
    if "xdp" not in ask(sounder, "--capture", "?", status=2).stderr:
        pytest.skip("built without XDP")
    said = ask(sounder, "--af-xdp=absent0", status=1).stderr
    assert "absent0" in said
    assert said == ask(sounder, "--capture", "xdp", "-i", "absent0", status=1).stderr
    assert said == ask(sounder, "--af-xdp", "--set", "af-xdp.0.interface=absent0", status=1).stderr
    assert "no interface under af-xdp" in ask(sounder, "--af-xdp", status=1).stderr


ANALYSED = [
    rule('flow:established,to_server; http.uri; content:"/evil|00|.php"; nocase; depth:20; http.user_agent; '
         'content:"cu"; pcre:"/a+b/R"; flowbits:set,x;', 1, "alert http any any -> any any"),
    rule('content:"GET "; offset:1; content:"abcdefg"; fast_pattern; distance:-2; content:!"z\x1bz";', 2),
    rule("", 3, "alert ip 1.2.3.4 any -> any any"),
    rule("dsize:>3; flowbits:isset,never;", 4),
    rule("nope;", 5)]


def test_engine_analysis_writes_the_three_reports(sounder: Sounder) -> None:
    logs = sounder(None, "".join(ANALYSED), "--engine-analysis").logs
    web, raw, host, sized = map(json.loads, (logs / "rules.json").read_text().splitlines())
    assert [each["type"] for each in (web, raw, host, sized)] == ["app_tx", "pkt_stream", "ip_only", "pkt"]
    assert (web["raw"], web["id"], web["app_proto"]) == (ANALYSED[0].strip(), 1, "http_any")
    assert {"buffer": "http_uri", "pattern": "|2F|evil|00|.php", "nocase": True, "depth": 20}.items() < web[
        "mpm"].items()
    assert [(each["name"], each["is_mpm"], [match["name"] for match in each["matches"]]) for each in sorted(
        web["engines"], key=lambda each: each["name"])] == [
        ("http_uri", True, ["content"]), ("http_user_agent", False, ["content", "pcre"])]
    assert [(each["content"]["is_mpm"], each["content"]["negated"], each["content"].get("distance"))
            for each in raw["lists"]["payload"]["matches"]] == [
        (False, False, None), (True, False, -2), (False, True, None)]
    assert sized["warnings"] == ["Rule waits for what nothing sets: flowbit never"] and "warnings" not in web

    report, patterns = ((logs / name).read_text() for name in ("rules_analysis.txt", "rules_fast_pattern.txt"))
    assert re.findall("== Sid: (.*) ==", report) == ["1", "2", "3", "4", "UNKNOWN"] and "\x1b" not in report + patterns
    assert "Rule contains 3 content options" in report and "Warning: Rule waits" in report
    assert f"{ANALYSED[4]}    FAILURE: invalid rule.\n" in report and "    Line: 5.\n" in report
    assert re.findall("Final content: (.*)", patterns) == [r"/evil\x00.php", "abcdefg"]
    assert re.findall("Flags: (.*)", patterns) == ["Depth Nocase", "Distance"]


def test_engine_analysis_follows_its_settings_and_needs_no_good_rule(sounder: Sounder) -> None:
    logs = sounder(None, ANALYSED[4], "--engine-analysis", "--set", "engine-analysis.rules-fast-pattern=no").logs
    assert {path.name for path in logs.iterdir()} == {"rules_analysis.txt", "rules.json"}
    assert "FAILURE" in (logs / "rules_analysis.txt").read_text()
    logs = sounder(None, "".join(ANALYSED), "--engine-analysis", "--set", "engine-analysis.rules=no",
                   "--init-errors-fatal", status=1).logs
    assert {path.name for path in logs.iterdir()} == {"rules_fast_pattern.txt"}


@pytest.mark.parametrize("totals", ["yes", "no"])
def test_stats_log_has_rows_for_each_thread(sounder: Sounder, totals: str) -> None:
    run = sounder(datagrams("apple", 40), RULES, "--threads", "2", "--scheduler", "static",
                  "--set", "outputs.2.stats.threads=yes", "--set", f"outputs.2.stats.totals={totals}")
    rows = dict(re.findall(r"^decoder.pkts +\| (\S+) +\| (\d+)$", (run.logs / "stats.log").read_text(), re.M))
    assert rows.pop("Total", None) == ("40" if totals == "yes" else None)
    assert rows.keys() <= {"W#01", "W#02"} and sum(map(int, rows.values())) == 40


@pytest.mark.parametrize("count, packed", [(3, False), (12000, False), (3, True)])
def test_the_summary_says_how_much_of_a_damaged_capture_was_not_read(sounder: Sounder, count: int,
                                                                     packed: bool) -> None:
    good = pcap([ethernet(datagrams("pear")[0])] * count)
    for rest in (b"", b"\xff" * (100 if packed else 3_000_000), good[24:50]):
        run = sounder(gzip.compress(good + rest) if packed else good + rest, RULES, "--threads", "2")
        assert (run.summary["packets"], run.summary["unread_bytes"]) == (count, len(rest))
        assert re.findall(r"Not read +(\S+) bytes", run.stderr) == ([f"{len(rest):,}"] if rest else [])
