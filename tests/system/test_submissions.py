"""Captures that are submitted through the control socket, and folders that are watched."""

import contextlib
import fcntl
import os
import pwd
from pathlib import Path

import pytest
from harness import Run, Sounder, connection, rule
from socket_rig import DNS, Bench, bench_fixture, capture_of, queries  # noqa: F401
from wire import ethernet, pcap
from wire.messages import http_request, http_response

ANY_QUERY = rule('dns.query; content:"example";', 1, DNS)
QUICK = ("--set", "pcap-file.poll-interval=0", "--set", "pcap-file.delay=0")
# Each of these but the first alerts differently if anything is left from another capture.
STATEFUL = (ANY_QUERY + rule("dns.query; dataset:set,seen,type string;", 2, DNS) +
            rule("dns.query; bsize:>0; threshold:type limit,track by_src,count 1,seconds 3600;", 3, DNS) +
            rule('http.uri; content:"/"; xbits:set,browsed,track ip_src,expire 3600;', 4) +
            rule("dns.query; bsize:>0; xbits:isset,browsed,track ip_src;", 5, DNS))
EVENTS = """outputs: [{fast: {}}, {eve-log: {types: [alert, dns, http, files, flow]}}]"""


def names(run: Run) -> list[str]:
    return [alert["dns"]["query"][0]["rrname"] for alert in run.alerts]


def deliver(path: Path, content: bytes) -> None:
    hidden = path.with_name(".draft")
    hidden.write_bytes(content)
    hidden.rename(path)


def kernel_tells_of_writers(path: Path) -> bool:
    with path.open() as file, contextlib.suppress(OSError):
        return fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK) == 0
    return False


def test_a_hundred_captures_get_the_logs_of_plain_replays(bench: Bench) -> None:
    web = connection()
    web.ask(http_request("/index"))
    web.answer(http_response(b"hello"))
    contents = [capture_of("a.example", "b.example"), pcap(map(ethernet, web.take() + queries("a.example"))),
                capture_of("b.example", "c.other", "b.example")]
    (bench.folder / "settings.yaml").write_text(EVENTS)
    arguments = ("-c", str(bench.folder / "settings.yaml"), "--threads", "2")
    captures = [bench.folder / f"{number}.pcap" for number in range(len(contents))]
    plain = []
    for capture, content in zip(captures, contents):
        capture.write_bytes(content)
        plain.append(bench.sounder(capture, STATEFUL, *arguments))
    assert [sorted(run.sids) for run in plain] == [[1, 2, 3], [1, 2, 3, 4, 5], [1, 2, 3]]

    sensor = bench.start(STATEFUL, *arguments)
    client = bench.client(sensor)
    folders = [bench.new_folder() for _ in range(100)]
    for number, folder in enumerate(folders):
        assert client(f"pcap-file {captures[number % 3]} {folder}") == "Successfully added file to list"
    sensor.wait_for(client.is_idle)
    for number, folder in enumerate(folders):
        for log in ("eve.json", "fast.log"):
            assert (folder / log).read_bytes() == (plain[number % 3].logs / log).read_bytes(), (number, log)
    counters = client("dump-counters")
    assert counters["control"]["captures"] == 100
    assert counters["detect"]["alert"] == sum(len(plain[number % 3].alerts) for number in range(100))
    assert client("pcap-last-processed") == captures[0].stat().st_mtime_ns // 1000000
    assert len(os.listdir(f"/proc/{sensor.process.pid}/fd")) < 20
    assert sensor.stop().summary["counters"]["detect.alert"] == counters["detect"]["alert"]


def test_the_queue_behind_a_watched_folder(bench: Bench) -> None:
    sensor = bench.start(ANY_QUERY, *QUICK)
    client = bench.client(sensor)
    spool, first, second = (bench.new_folder() for _ in range(3))
    later, broken = bench.folder / "later.pcap", bench.folder / "broken.pcap"
    later.write_bytes(capture_of("later.example"))
    broken.write_bytes(b"This is no capture, and has never been one.")
    assert client("pcap-current") == "None" and client("pcap-last-processed") == 0
    client(f"pcap-file-continuous {spool} {first}")
    client(f"pcap-file {broken} {second} 0 false true")
    client(f"pcap-file {later} {second} 0 false true")
    assert client("pcap-current") == str(spool) and client("pcap-file-number") == 2
    assert client("pcap-file-list") == {"count": 2, "files": [str(broken), str(later)]}

    watched = Run(0, "", "", first)
    deliver(spool / "one", capture_of("one.example"))
    sensor.wait_for(lambda: watched.sids[1] == 1)
    sensor.rules.write_text(ANY_QUERY.replace("sid:1", "sid:2"))
    assert client("reload-rules") == "done"
    deliver(spool / "two", capture_of("other", "two.example"))
    sensor.wait_for(lambda: watched.sids[2] == 1)
    assert client("pcap-interrupt") == "Interrupted"
    sensor.wait_for(client.is_idle)
    assert watched.sids == {1: 1, 2: 1} and Run(0, "", "", second).sids == {2: 1}
    assert broken.exists() and not later.exists() and len(os.listdir(spool)) == 2
    assert f"the capture {broken} failed" in sensor.messages and sensor.counter("control.captures_failed") == 1

    client(f"pcap-file-continuous {spool} {first}")
    client(f"pcap-file {broken} {first}")
    sensor.stop()
    assert "captures that were not inspected: 1" in sensor.messages


def test_what_cannot_be_submitted(bench: Bench) -> None:
    sensor = bench.start(ANY_QUERY)
    client, here = bench.client(sensor), bench.folder
    (here / "a.pcap").write_bytes(capture_of("a.example"))
    os.mkfifo(here / "pipe")
    for line, words in [(f"{here}/none {here}", "No such file"), (f"{here}/a.pcap {here}/none", "output-dir"),
                        (f"{here}/pipe {here}", "neither a file"), (f"{here}/a.pcap {here} 7", "no tenants"),
                        (f"{here}/a.pcap {here} 0 maybe", "continuous must be true or false")]:
        assert words in client.refusal(f"pcap-file {line}")
    assert "filename is missing" in sensor.request("pcap-file")["message"]
    assert client.is_idle() and not (here / "eve.json").exists()

    logs = bench.new_folder()
    command = [str(bench.sounder.binary), "ctl", "--socket", str(sensor.socket_path), "pcap-file", "a.pcap", logs.name]
    bench.sounder.execute(command, logs)
    sensor.wait_for(client.is_idle)
    assert Run(0, "", "", logs).sids == {1: 1}


def test_a_watched_folder_gives_each_complete_file_once(bench: Bench) -> None:
    spool = bench.new_folder()
    (spool / "notes").write_text("This is no capture, and has never been one.")
    if not kernel_tells_of_writers(spool / "notes"):
        pytest.skip("needs a file system with leases")
    (spool / "inner").mkdir()
    whole = capture_of("slow.example", "end.example")
    with (spool / "slow").open("wb", buffering=0) as slow:
        slow.write(whole[: len(capture_of("slow.example"))])
        (spool / "inner" / "first").write_bytes(capture_of("first.example"))
        sensor = bench.start(ANY_QUERY, "-r", str(spool), "--pcap-file-continuous", "--pcap-file-recursive",
                             "--pcap-file-delete", "--set", "pcap-file.poll-interval=0")
        sensor.wait_for(lambda: sensor.run.alerts and not (spool / "inner" / "first").exists())
        assert names(sensor.run) == ["first.example"]
        slow.write(whole[slow.tell() :])
    sensor.wait_for(lambda: not (spool / "slow").exists())
    assert sensor.ask("capture-mode") == "PCAP_FILE" and "input of its own" in sensor.request("pcap-current")["message"]
    assert names(sensor.stop()) == ["first.example", "slow.example", "end.example"]
    assert sorted(os.listdir(spool)) == ["inner", "notes"] and sensor.messages.count("skipping") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_files_of_another_user_are_taken_when_they_are_old(bench: Bench) -> None:
    spool, logs = bench.new_folder(), bench.new_folder()
    for folder in (bench.folder, spool):
        folder.chmod(0o755)
    os.chown(logs, pwd.getpwnam("nobody").pw_uid, -1)
    for name in ("new", "old"):
        (spool / name).write_bytes(capture_of(f"{name}.example"))
    os.utime(spool / "old", (1, 1))
    sensor = bench.start(ANY_QUERY, "-r", str(spool), "--pcap-file-continuous", "--user", "nobody", "-l", str(logs),
                         "--summary", str(logs / "summary"))
    run = Run(0, "", "", logs)
    sensor.wait_for(lambda: run.alerts)
    sensor.stop()
    assert names(run) == ["old.example"]


def test_folders_within_folders(sounder: Sounder, tmp_path: Path) -> None:
    top = tmp_path / "captures"
    (top / "a" / "b").mkdir(parents=True)
    (top / "a" / "circle").symlink_to(top)
    (top / "late").write_bytes(pcap(map(ethernet, queries("late.example")), times=[9 * 10**17]))
    (top / "a" / "b" / "early").write_bytes(pcap(map(ethernet, queries("early.example")), times=[8 * 10**17]))
    (top / "a" / "cut").write_bytes(capture_of("other", "cut.example")[:-5])
    assert names(sounder(top, ANY_QUERY)) == ["late.example"]
    assert names(sounder(top, ANY_QUERY, "--pcap-file-recursive", "--pcap-file-delete")) == [
        "early.example", "late.example"]
    assert [path.name for path in top.glob("**/*") if path.is_file()] == ["cut"]
