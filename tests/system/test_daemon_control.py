"""The control socket, its clients, and the metrics."""

import json
import random
import re
import signal
import socket
import stat
from contextlib import ExitStack, suppress

from daemon_rig import PATIENCE, RULES, Rig, datagrams, output_of, rig_fixture, word_rule  # noqa: F401
from harness import INSIDE, OUTSIDE, rule
from socket_rig import find_suricatasc
from wire import udp

METRICS_PORT = 9917
NONSENSE = [b"\0\xff\xfe\n", b"[" * 10000, b'{"a":' * 10000, b'{"command":7}\n', b'{"command":"' + b"x" * 10000,
            random.Random(1).randbytes(10000)]


def metrics_client(rig: Rig) -> socket.socket:
    client = rig.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    client.settimeout(PATIENCE)
    client.connect(("127.0.0.1", METRICS_PORT))
    return client


def fetch(rig: Rig, path: str) -> str:
    with metrics_client(rig) as client, client.makefile() as reply:
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: sensor\r\n\r\n".encode())
        return reply.read()


def test_suricatasc(rig: Rig) -> None:
    sensor = rig.start()

    def ask(command: str):
        reply = json.loads(output_of(find_suricatasc(), "-c", command, sensor.socket_path))
        assert reply["return"] == "OK", reply
        return reply["message"]

    rig.send(datagrams("apple", 3))
    sensor.wait_for(lambda: ask("iface-stat wire0")["pkts"] == 3)
    sensor.wait_for_alerts(1, 3)
    assert "Sounder" in ask("version") and ask("uptime") >= 0
    assert ask("iface-list") == {"count": 1, "ifaces": ["wire0"]}
    counters = ask("dump-counters")
    assert counters["decoder"]["pkts"] == counters["decoder"]["ipv4"] == counters["detect"]["alert"] == 3
    assert counters["decoder"]["event"]["ethernet"]["pkt_too_small"] == 0
    sensor.rules.write_text(RULES + word_rule("pear", 2) + rule("nonsense;", 3))
    assert ask("reload-rules") == "done"
    assert ask("ruleset-stats") == [{"id": 0, "rules_loaded": 2, "rules_failed": 1, "rules_skipped": 0}]
    assert ask("ruleset-reload-nonblocking") == "done"
    sensor.wait_for_message("rules reloaded", 2)
    (sensor.run.logs / "eve.json").unlink()
    ask("reopen-log-files")
    sensor.wait_for((sensor.run.logs / "eve.json").exists)
    ask("shutdown")
    assert sensor.process.wait(PATIENCE) == 0


def test_the_socket_is_for_its_owner_and_group_and_for_one_sensor(rig: Rig) -> None:
    sensor = rig.start()
    assert stat.S_IMODE(sensor.socket_path.stat().st_mode) == 0o660
    assert "another program uses that name" in rig.refusal()
    assert sensor.ask("uptime") >= 0


def test_ctl(rig: Rig) -> None:
    assert "--unix-socket" in rig.client("ctl", "uptime", status=1).stderr
    sensor = rig.start()
    assert json.loads(rig.client("ctl", "iface-stat", "wire0").stdout)["up"]
    assert json.loads(rig.client("ctl", "dump-counters").stdout).keys() == sensor.ask("dump-counters").keys()
    assert rig.client("ctl", "reload-rules").stdout == "done\n"
    assert "unknown command" in rig.client("ctl", "dance", status=1).stderr
    assert "iface-list" in rig.client("ctl", "iface-stat", "wire9", status=1).stderr
    documented = re.findall(r"^  ([a-z][a-z-]+)\s", rig.client("ctl", "--help").stdout, re.MULTILINE)
    commands = set(sensor.ask("command-list")["commands"])
    assert commands > set(documented)
    for command in commands - {*documented, "help", "ruleset-reload-rules"}:
        assert sensor.request(command)["return"] == "NOK"


def test_bits_and_lists_change_what_a_live_sensor_detects(rig: Rig) -> None:
    udp_rule = "alert udp any any -> any any"
    sensor = rig.start(rules=RULES + rule("hostbits:isset,suspect,src;", 2, udp_rule) +
                       rule("ip.dst; dataset:isset,bad,type ipv4;", 3, udp_rule) +
                       rule('content:"apple"; xbits:set,hungry,track ip_dst,expire 900; noalert;', 4, udp_rule))
    assert sensor.ask("capture-mode") == "AF_PACKET_DEV"
    rig.send(datagrams("apple"))
    sensor.wait_for_alerts(1)
    (bit,) = json.loads(rig.client("ctl", "list-hostbit", OUTSIDE.address).stdout)["hostbits"]
    assert bit["name"] == "hungry" and 800 < bit["expire"] <= 901
    rig.client("ctl", "add-hostbit", INSIDE.address, "suspect", "900")
    rig.client("ctl", "dataset-add", "bad", "ipv4", OUTSIDE.address)
    rig.send(datagrams("apple", 2)[1:])
    assert sensor.stop().sids == {1: 2, 2: 1, 3: 1}


def test_requests_may_be_cut_or_joined(rig: Rig) -> None:
    with rig.start().connect() as client, client.makefile() as replies:
        for byte in b'{"version": "0.2"}':
            client.send(bytes([byte]))
        client.sendall(b'{"command":"reload-rules"}\n{"command":"iface-list"}')
        assert [json.loads(replies.readline()).get("message") for _ in range(3)] == [
            None, "done", {"count": 1, "ifaces": ["wire0"]}]


def test_top_shows_flows_and_alerts_as_text(rig: Rig) -> None:
    sensor = rig.start("--threads", "2", rules=RULES.replace("rule 1", "red \x1b[31m apple"))
    rig.send(datagrams("apple"))
    sensor.wait_for_alerts(1)
    sensor.wait_for(lambda: rig.send([udp(INSIDE, OUTSIDE, bytes(1400))] * 100) or sensor.ask("overview")["hot_flows"])
    assert sensor.ask("overview")["hot_flows"][0]["source"] == "10.0.0.5:40000"
    screen = rig.client("top").stdout
    assert r"[1] red \x1b[31m apple  10.0.0.5:1024 -> 198.51.100.7:8000" in screen
    assert "wire0 is up" in screen and "  1 [" in screen and "\x1b" not in screen


def test_metrics_are_off_unless_asked_for_and_on_loopback(rig: Rig) -> None:
    def listeners() -> list[str]:
        return [line.split()[3] for line in output_of(*rig.wire.sensor.prefix, "ss", "-Hltn").splitlines()]

    sensor = rig.start()
    assert listeners() == []
    sensor.stop()
    sensor = rig.start("--metrics", str(METRICS_PORT))
    assert listeners() == [f"127.0.0.1:{METRICS_PORT}"]
    rig.send(datagrams("apple", 2))
    sensor.wait_for_alerts(1, 2)
    head, body = fetch(rig, "/metrics").split("\n\n")
    assert head.startswith("HTTP/1.1 200") and f"Content-Length: {len(body)}\n" in head
    samples = [line for line in body.splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'[a-z0-9_]+(\{\w+="[^"\\]+"\})? [\d.]+', sample) for sample in samples)
    assert len({sample.split()[0] for sample in samples}) == len(samples)
    assert {"sounder_detect_alert_total 2", 'sounder_interface_up{interface="wire0"} 1'} <= set(samples)
    assert fetch(rig, "/other").startswith("HTTP/1.1 404")


def test_nonsense_and_stalled_clients_affect_nothing(rig: Rig) -> None:
    sensor = rig.start("--metrics", str(METRICS_PORT))
    with ExitStack() as held:
        for connect in (sensor.connect, lambda: metrics_client(rig)):
            for nonsense in NONSENSE:
                with connect() as client, suppress(ConnectionError):
                    client.sendall(nonsense)
                    while client.recv(4096):
                        pass
            for _ in range(20):
                held.enter_context(connect()).sendall(b'{"comm')
        held.enter_context(sensor.connect()).sendall(b'{"command":"dump-counters"}' * 1000)  # and never reads
        with sensor.connect() as impatient:
            impatient.sendall(b'{"command":"reload-rules"}')
        rig.send(datagrams("apple"))
        sensor.wait_for_alerts(1)
        assert sensor.counter("control.nonsense") == 2 * len(NONSENSE) and sensor.counter("control.evicted")
        assert "sounder_detect_alert_total 1" in fetch(rig, "/metrics")
        sensor.process.send_signal(signal.SIGINT)
        assert sensor.process.wait(PATIENCE) == 0
