"""sounder report: the page's data, what a browser makes of it, and bad logs."""

import base64
import gzip
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import DEMO, STARTER_RULES, TIME_LIMIT, Json, Run, Sounder

START = datetime(2024, 5, 1, 12, tzinfo=timezone.utc)
HOSTILE = "</script><!-- <img src=x onerror=alert(1)> @DATA@ &amp; \x1b[2J \u202e \0"
CHROMIUM = shutil.which("chromium")


def event(kind: str, flow_id: int = 1, second: int = 0, source: str = "10.0.0.5", **members: object) -> Json:
    timestamp = (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S.%f%z")
    return {"timestamp": timestamp, "flow_id": flow_id, "event_type": kind, "src_ip": source, "src_port": 40000,
            "dest_ip": "198.51.100.7", "dest_port": 80, "proto": "TCP", **members}


def alert(sid: int = 1, flow_id: int = 1, second: int = 0, source: str = "10.0.0.5", **members: object) -> Json:
    rule = {"gid": 1, "signature_id": sid, "signature": f"rule {sid}", "category": "Test", "severity": 1 + sid % 3}
    return event("alert", flow_id, second, source, alert=rule) | members


def lines(events: Iterable[Json]) -> bytes:
    return "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in events).encode()


def command(sounder: Sounder, *arguments: str, status: int = 0, stdin: bytes = b"") -> Run:
    return sounder.execute([str(sounder.binary), "report", *arguments], sounder.folder, status, stdin)


def report(sounder: Sounder, log: bytes) -> Run:
    (sounder.folder / "eve.json").write_bytes(log)
    return command(sounder, "eve.json", "-o", "-")


def data_of(page: str) -> Json:
    (packed,) = re.findall(r'<script id="data"[^>]*>([A-Za-z0-9+/=]*)</script>', page)
    data: Json = json.loads(gzip.decompress(base64.b64decode(packed)))
    return data


def cells_of(data: Json) -> list[list[int]]:
    """Step, rule, source, destination and alerts."""
    return [data["cells"][at : at + 5] for at in range(0, len(data["cells"]), 5)]


def test_a_runs_own_log(sounder: Sounder) -> None:
    run = sounder(DEMO, STARTER_RULES)
    command(sounder, str(run.logs / "eve.json"))
    data = data_of((sounder.folder / "report.html").read_text())
    assert {rule["sid"]: rule["alerts"] for rule in data["rules"]} == run.sids
    assert [entry["event"] for entry in data["entries"] if "rule" in entry] == run.alerts != []


def test_counts_by_time_rule_and_host(sounder: Sounder) -> None:
    data = data_of(report(sounder, lines([alert(7), alert(7), alert(8, second=9, source="10.0.0.6")])).stdout)
    assert (data["first"], data["step"]) == (START.timestamp(), 1)
    assert [(rule["title"], rule["severity"], rule["alerts"]) for rule in data["rules"]] == [
        ("rule 7", 2, 2), ("rule 8", 3, 1)]
    assert data["hosts"] == [["198.51.100.7", 0, 3], ["10.0.0.5", 2, 0], ["10.0.0.6", 1, 0]]
    assert cells_of(data) == [[0, 0, 1, 0, 2], [9, 1, 2, 0, 1]]


def fleet_log() -> bytes:
    return lines([alert(1, host="north"), alert(1, 2, host="south"), alert(2, 3, 5, host="south"),
                  event("flow", 4, 9, host="quiet"), event("flow", 5, 2, host="quiet"), alert(1, 6)])


def test_counts_by_sensor(sounder: Sounder) -> None:
    data = data_of(report(sounder, fleet_log()).stdout)
    assert [(sensor["name"], sensor["events"], sensor["alerts"], sensor["latest"] - START.timestamp())
            for sensor in data["sensors"]] == [
        ("north", 1, 1, 0), ("south", 2, 2, 5), ("quiet", 2, 0, 9), ("", 1, 1, 0)]
    assert data["cell_sensors"] == [entry["sensor"] for entry in data["entries"]] == [0, 1, 1, 3]
    assert data_of(report(sounder, lines([alert()])).stdout)["sensors"] == []


@pytest.mark.parametrize("time", ["14:30:00.5+0230", "07:00:00-05:00", "12:00:00.000001Z"])
def test_time_zones(sounder: Sounder, time: str) -> None:
    assert data_of(report(sounder, lines([alert(timestamp=f"2024-05-01T{time}")])).stdout)["first"] == START.timestamp()


def test_a_flow_is_gathered_from_files_gzip_and_a_pipe(sounder: Sounder) -> None:
    flow_id = 2**60 + 1
    before, fired, after = event("http", flow_id), alert(1, flow_id), event("flow", flow_id)
    (sounder.folder / "old.gz").write_bytes(gzip.compress(lines([before, event("http", flow_id - 1)])))
    (sounder.folder / "new.json").write_text(json.dumps(after) + "\r\n")
    data = data_of(command(sounder, "old.gz", "-", "new.json", "-o", "-", stdin=lines([fired]).strip()).stdout)
    assert [(entry["flow"], entry["event"]) for entry in data["entries"]] == [(0, before), (0, fired), (0, after)]
    assert (data["flows"], data["event_count"], data["damaged"]) == ([{"id": str(flow_id), "left_out": 0}], 4, 0)


def test_a_long_flow_keeps_its_record_and_counts_the_rest(sounder: Sounder) -> None:
    data = data_of(report(sounder, lines([alert(), *[event("http")] * 300, event("flow")])).stdout)
    assert Counter(entry["event"]["event_type"] for entry in data["entries"]) == {"alert": 1, "http": 200, "flow": 1}
    assert data["flows"][0]["left_out"] == 100


def test_a_long_flow_keeps_its_files_and_the_alerted_transaction(sounder: Sounder) -> None:
    log = [*(event("smb", tx_id=n) for n in range(300)), alert(tx_id=280), event("fileinfo", fileinfo={"tx_id": 290}),
           event("fileinfo", 2, parent_id=1), event("flow", 2, parent_id=1), event("fileinfo", 3, parent_id=4)]
    data = data_of(report(sounder, lines(log)).stdout)
    assert [entry["event"] for entry in data["entries"]] == [*log[:200], log[280], *log[300:303]]
    assert (data["entries"][-1]["parent"], data["flows"][0]["left_out"]) == (0, 99)


SERVER = "198.51.100.7"


def answer(second: int, address: str = SERVER, client: str = "10.0.0.5", **dns: object) -> Json:
    """As version 3 logs it, from the resolver to the client."""
    dns = dns or {"queries": [{"rrname": "cdn.example", "rrtype": "A"}], "answers": [
        {"rrtype": "CNAME", "rdata": "edge.example"}, {"rrtype": "AAAA" if ":" in address else "A", "rdata": address}]}
    return event("dns", 1000 + second, second, "10.0.0.53", src_port=53, dest_ip=client, dest_port=50000, dns=dns)


def lookups_of(sounder: Sounder, log: list[Json]) -> list[Json | None]:
    """For each alert, in the order of the log."""
    entries = data_of(report(sounder, lines(log)).stdout)["entries"]
    answers = {entry["answer"]: entry["event"] for entry in entries if "answer" in entry}
    return [answers[entry["lookup"]] if "lookup" in entry else None for entry in entries if "rule" in entry]


def test_each_alert_gets_the_latest_answer_before_it_in_any_order(sounder: Sounder) -> None:
    answers = [answer(10), answer(20), answer(60)]
    alerts = [alert(1, second, second) for second in (5, 15, 30, 40)]
    assert lookups_of(sounder, answers + alerts) == [None, answers[0], answers[1], answers[1]]
    assert lookups_of(sounder, (answers + alerts)[::-1]) == [answers[1], answers[1], answers[0], None]


def test_the_answer_before_the_flow_is_preferred(sounder: Sounder) -> None:
    answers = [answer(10), answer(20)]
    starts = ["2024-05-01T12:00:20.000001+0000", "2024-05-01T13:00:19.999999+0100", "2024-05-01T12:00:05Z"]
    assert lookups_of(sounder, [*answers, *(alert(1, 1, 30, flow={"start": start}) for start in starts)]) == [
        answers[1], answers[0], answers[1]]


@pytest.mark.parametrize("looked_up, fired, belongs", [
    (answer(1, grouped={"CNAME": ["a"], "A": ["192.0.2.1", SERVER]}), {}, True),
    (answer(1, rrtype="A", rdata=SERVER), {}, True),
    (answer(1) | {"src_ip": "10.0.0.5", "src_port": 50000, "dest_ip": "10.0.0.53", "dest_port": 53}, {}, True),
    (answer(1, "2001:db8::7"), {"dest_ip": "2001:0db8:0000:0000:0000:0000:0000:0007"}, True),
    (answer(1), {"src_ip": SERVER, "dest_ip": "10.0.0.5"}, True),
    (answer(1), {"src_ip": SERVER, "dest_ip": "10.0.0.5", "direction": "to_client"}, True),
    (answer(1), {"src_ip": SERVER, "dest_ip": "10.0.0.5", "direction": "to_server"}, False),
    (answer(1), {"src_ip": "10.0.0.53"}, False),
    (answer(1, client="10.0.0.6"), {}, False),
    (answer(1, SERVER + "0"), {}, False),
    (answer(1, answers=[{"rrtype": "TXT", "rdata": SERVER}, 7, [], {"rrtype": "A", "rdata": "9" * 99}]), {}, False),
])
def test_an_answer_belongs_to_its_client_and_address(sounder: Sounder, looked_up: Json, fired: Json,
                                                     belongs: bool) -> None:
    assert lookups_of(sounder, [looked_up, alert(second=2) | fired]) == [looked_up if belongs else None]


@pytest.mark.parametrize("name", ["logs", "it's $(true) `true` *", "new\nline \\'\u202e7\udcff"])
def test_the_log_folder_is_one_word_for_a_shell(sounder: Sounder, name: str) -> None:
    folder = sounder.folder.resolve() / name
    folder.mkdir()
    (folder / "eve.json").write_bytes(lines([alert()]))
    word, unknown = data_of(command(sounder, f"{name}/eve.json", "-", "-o", "-").stdout)["folders"]
    read = subprocess.run(["bash", "-c", f"printf '%s|' {word}"], capture_output=True, check=True).stdout
    assert read == bytes(folder) + b"|" and word.isascii() and word.isprintable() and unknown == ""
    assert data_of(command(sounder, "-", "-l", "/var/log/ids", "-o", "-").stdout)["folders"] == ["/var/log/ids"]


def test_damaged_lines_are_counted_and_passed_over(sounder: Sounder) -> None:
    good = lines([alert(extra=[1.5e-9, -2, None, True, {}, [], "\n\xe9"])]).strip()
    damaged = [good[:length] for length in range(1, len(good))] + [
        good + good, good.replace(b"true", b"ture"), good.replace(b"\\n", b"\\q"), good.replace(b"Test", b"Te\0st"),
        good.replace(b"-2,", b"-2,,"), good.replace(b"2024", b"soon"), good.replace(b"signature_id", b"id"),
        b"[]", b"{}", b'{"event_type":7}', b"\xff\xfe", b"[" * 100_000, b" " * (9 << 20) + good]
    run = report(sounder, b"\n".join([good, b"", *damaged, good]))
    data = data_of(run.stdout)
    assert (data["alert_count"], data["damaged"], len(data["entries"])) == (2, len(damaged), 2)
    assert f"{len(damaged)} damaged lines" in run.stderr
    assert "eve.json:3" in run.stderr


def test_a_cut_gzip_file_gives_what_it_holds(sounder: Sounder) -> None:
    data = data_of(report(sounder, gzip.compress(lines(alert(1, n, n) for n in range(3000)))[:-900]).stdout)
    assert 2000 < data["alert_count"] < 3000
    assert data["damaged"] == 1


def test_long_values_are_shortened_and_bad_bytes_kept_as_text(sounder: Sounder) -> None:
    payload = bytes(range(256)) * 400
    long = alert(payload=base64.b64encode(payload).decode(), note="€" * 9000, many=[0] * 9000)
    log = lines([long]) + lines([alert()]).replace(b"TCP", b"\xff")
    first, second = data_of(report(sounder, log).stdout)["entries"]
    assert first["shortened"]
    assert base64.b64decode(first["event"]["payload"]) == payload[:6144]
    assert set(first["event"]["note"]) == {"€"}
    assert r'"proto":"\xff"' in second["text"]


def flood(count: int) -> list[Json]:
    """One noisy rule from ever new hosts, and a rare one in between."""
    return [alert(2 if n % 5000 == 4999 else 1, n + 1, n, f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}")
            for n in range(count)]


def test_a_flood_keeps_totals_exact_and_rare_rules_whole(sounder: Sounder) -> None:
    page = report(sounder, lines(flood(260_000))).stdout
    data = data_of(page)
    cells, listed = cells_of(data), [entry for entry in data["entries"] if "rule" in entry]
    assert len(page) < 3_000_000
    assert [rule["alerts"] for rule in data["rules"]] == [259_948, 52]
    assert (data["hosts"][0], data["host_count"]) == (["198.51.100.7", 0, 260_000], 260_001)
    by_step: Counter[int] = Counter()
    for step, *_, alerts in cells:
        by_step[step] += alerts
    assert by_step == Counter((data["first"] % data["step"] + n) // data["step"] for n in range(260_000))
    assert {destination for *_, destination, _ in cells} == {0}
    assert {rule for _, rule, source, *_ in cells if source == -2} == {0}
    assert Counter(entry["rule"] for entry in listed) == {0: 10_000 - 52, 1: 52}
    assert 4000 < sum(entry["time"] - data["first"] > 130_000 for entry in listed) < 6000


def test_an_empty_log_gives_a_page(sounder: Sounder) -> None:
    assert data_of(report(sounder, b"").stdout)["alert_count"] == 0


@pytest.mark.parametrize("arguments, status, cause", [
    ([], 2, "name a log"),
    (["eve.json", "absent.json"], 1, "absent.json: No such file"),
    (["."], 1, "Is a directory"),
    ([str(DEMO)], 1, "holds no event"),
    (["eve.json", "-o", "./eve.json"], 1, "would overwrite"),
    (["eve.json", "-o", "absent/page.html"], 1, "cannot write absent/page.html"),
])
def test_mistakes_are_named(sounder: Sounder, arguments: list[str], status: int, cause: str) -> None:
    (sounder.folder / "eve.json").write_bytes(lines([alert()]))
    assert cause in command(sounder, *arguments, status=status).stderr
    assert (sounder.folder / "eve.json").read_bytes() == lines([alert()])
    assert not (sounder.folder / "report.html").exists()


def hostile_log() -> bytes:
    rule = {"signature_id": 2, "signature": HOSTILE, "category": HOSTILE, "rule": HOSTILE}
    odd = [event(kind, 9) | {kind: value} for kind in ("dns", "flow", "constructor") for value in (7, {"toString": 1})]
    odd += [event("fileinfo", 9, fileinfo={"filename": HOSTILE, "sha256": HOSTILE, "stored": True})]
    return lines([alert(), alert(), alert(2, 9, 5, "<img src=x>", alert=rule, payload_printable=HOSTILE),
                  event("http", 9, http={"url": HOSTILE, "<img>": 1}), *odd])


def test_only_the_data_differs_between_pages(sounder: Sounder) -> None:
    pages = [report(sounder, log).stdout for log in (b"", hostile_log())]
    assert len({re.sub(r'(id="data"[^>]*>)[A-Za-z0-9+/=]*', r"\1", page) for page in pages}) == 1
    assert data_of(pages[1])["rules"][1]["title"] == HOSTILE
    assert not re.search(r"\b(src|href)=|@import|url\(", pages[0])


# Opens the newest alert and its flow's events, then filters by the busiest rule.
USER = """<script>
const waiting = setInterval(() => {
  if (!document.querySelector("#alerts button.row")) return;
  clearInterval(waiting);
  document.querySelector("#alerts button.row").click();
  for (const details of document.querySelectorAll("details")) details.dispatchEvent(new Event("toggle"));
  document.querySelector("#rules button.row").click();
  fetch("data:,").catch(() => document.body.append("network refused"));
}, 10);
</script>"""


def browse(page: str, folder: Path, user: str = USER) -> str:
    """The document without its scripts. The page's policy lets the test's script run, too."""
    digest = base64.b64encode(hashlib.sha256(user[8:-9].encode()).digest()).decode()
    (folder / "page.html").write_text(page.replace("script-src", f"script-src 'sha256-{digest}'") + user)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}",
             "--virtual-time-budget=60000", *["--no-sandbox"] * (os.geteuid() == 0)]
    done = subprocess.run([str(CHROMIUM), *flags, "--dump-dom", (folder / "page.html").as_uri()],
                          capture_output=True, text=True, timeout=TIME_LIMIT, check=True)
    return re.sub(r"<script.*?</script>", "", done.stdout, flags=re.DOTALL)


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_browser_filters_opens_an_alert_and_shows_markup_as_text(sounder: Sounder) -> None:
    document = browse(report(sounder, hostile_log()).stdout, sounder.folder)
    shown = html.escape(HOSTILE, quote=False).encode("unicode_escape").decode()
    assert f"<dt>http.url</dt><dd>{shown}</dd>" in document
    assert "<dt>Matching</dt><dd>2</dd>" in document
    assert document.count("<details") == 9
    assert "filestore" not in document
    assert "<img" not in re.sub(r'title="[^"]*"', "", document)
    assert "network refused" in document


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_browser_filters_by_sensor(sounder: Sounder) -> None:
    document = browse(report(sounder, fleet_log()).stdout, sounder.folder, USER.replace("#rules", "#sensors"))
    assert "✕ south" in document and "<dt>Matching</dt><dd>2</dd>" in document and "all 2, newest first" in document
    assert "<dt>Sensor</dt><dd>south</dd>" in document and "2024-05-01 12:00:09" in document


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_browser_shows_an_alert_with_its_look_up_files_and_packets(sounder: Sounder) -> None:
    flow_id, stored, passed = 2**64 - 3, "ab" * 32, "cd" * 32
    tls = {"sni": "cdn.example", "version": "UNDETERMINED"}
    files = [event("fileinfo", flow_id, fileinfo={"sha256": digest, "stored": digest == stored})
             for digest in (stored, passed)]
    log = [answer(1), alert(1, flow_id, 4, tls=tls), event("tls", flow_id, tls=tls | {"subject": "CN=cdn"}), *files]
    document = browse(report(sounder, lines(log)).stdout, sounder.folder)
    folder = sounder.folder.resolve()
    assert "3 seconds before the alert" in document and f"A cdn.example → edge.example {SERVER}" in document
    assert "<dt>subject</dt><dd>CN=cdn</dd>" in document
    assert not re.search("UNDETERMINED|undefined|NaN", document)
    assert re.findall(r">([^<]*filestore[^<]*)<", document) == [f"{folder}/filestore/ab/{stored}"]
    assert f">sounder extract --flow-id {flow_id} -l {folder} -w flow-{flow_id}.pcap<" in document
    assert set(re.findall(r"<dt>flow_id</dt><dd>(.*?)<", document)) == {str(flow_id), "1001"}
