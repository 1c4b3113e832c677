"""Each kind of event, each destination, and the rules that work on lists, anomalies and QUIC."""

import base64
import hashlib
import json
import re
import socket
import struct
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, SCHEDULERS, TIME_LIMIT, Json, Run, Sounder, connection, rule
from wire import ACK, CLIENT, RST, Conversation, End, ethernet, ip, udp
from wire.messages import dns_answer, dns_query, http_request, http_response, tls_client_hello, tls_server_hello
from wire.packets import packed, parts
from wire.quic import crypto, initial

ALERT_IN_FULL = {"payload": True, "payload-printable": True, "packet": True, "metadata": {"rule": {"raw": True}}}
ALL_ANOMALIES = {"anomaly": {"types": {"decode": True, "stream": True, "applayer": True}}}
EVERYTHING = [{"alert": ALERT_IN_FULL}, "http", "dns", "tls", "ssh", "smtp", "quic", "files", "flow", ALL_ANOMALIES]
UDP = "alert udp any any -> any any"
SESAME = rule('content:"sesame";', 1, UDP)
KNOCK = udp(INSIDE, OUTSIDE, b"open sesame")
BODY = b"The quick brown fox\n"


def eve(*types: object, **options: object) -> Json:
    keys = {key.replace("_", "-"): value for key, value in options.items()}
    return {"eve-log": {"enabled": True, "filename": "eve.json", "types": list(types), **keys}}


def replay(sounder: Sounder, packets: list[bytes], outputs: list[Json], rules: str | bytes = SESAME, *arguments: str,
           status: int = 0) -> Run:
    (sounder.folder / "settings.yaml").write_text("%YAML 1.1\n---\n" + json.dumps({"outputs": outputs}))
    return sounder(packets, rules, "-c", "settings.yaml", *arguments, status=status)


def events_of(sounder: Sounder, packets: list[bytes], kind: object) -> list[Json]:
    return replay(sounder, packets, [eve(kind)]).events


def ends(event: Json) -> tuple[End, End]:
    return End(event["src_ip"], event["src_port"]), End(event["dest_ip"], event["dest_port"])


def server(port: int) -> End:
    return End(OUTSIDE.address, port)


def web(*headers: str, client: End = INSIDE) -> list[bytes]:
    talk = connection(client, server(80)).ask(http_request("/fox.txt?a=1", *headers, agent="tester"))
    return talk.answer(http_response(BODY, kind="text/plain")).close().packets


def lookup(client: End = INSIDE, name: str = "www.example.com") -> list[bytes]:
    query = dns_query(name, ident=77)
    return [udp(client, server(53), query), udp(server(53), client, dns_answer(query, "192.0.2.1"))]


def secure(client: End = INSIDE, name: str = "secure.example.com") -> list[bytes]:
    return connection(client, server(443)).ask(tls_client_hello(name)).answer(tls_server_hello()).close().packets


def shell(client: End = INSIDE, software: bytes = b"Client_1.0") -> list[bytes]:
    talk = connection(client, server(22)).ask(b"SSH-2.0-" + software + b"\r\n")
    return talk.answer(b"SSH-2.0-Server_9.2\r\n").close().packets


def mail(client: End = INSIDE, sender: bytes = b"ann") -> list[bytes]:
    talk = connection(client, server(25)).answer(b"220 mail.example.com ESMTP\r\n")
    for line, code in [(b"EHLO client.example.com", 250), (b"MAIL FROM:<" + sender + b"@example.com>", 250),
                       (b"RCPT TO:<bob@example.org>", 250), (b"DATA", 354),
                       (b"From: ann@example.com\r\nTo: bob@example.org\r\n\r\nHello\r\n.", 250), (b"QUIT", 221)]:
        talk.ask(line + b"\r\n").answer(b"%d Fine\r\n" % code)
    return talk.close().packets


def anomalies(client: End = INSIDE) -> list[bytes]:
    """One each for the decoder, the stream and a parser."""
    repeated_option = ip(*parts(udp(client, OUTSIDE, b"hello")), options=b"\x94\4\0\0" * 2)
    reset = connection(client, server(81)).ask(b"hello").step(CLIENT, RST | ACK, b"bye").packets
    hostless = connection(client, server(82)).ask(b"GET / HTTP/1.1\r\n\r\n").answer(http_response()).close().packets
    return [repeated_option, *reset, *hostless]


def quic(client: End = INSIDE, name: str = "quic.example.com") -> list[bytes]:
    return [udp(client, server(443), initial(b"sounder!", crypto(tls_client_hello(name)[5:])))]


def all_traffic(client: End = INSIDE) -> list[bytes]:
    return [*web("X-Forwarded-For: 203.0.113.9", client=client), *lookup(client), *secure(client), *shell(client),
            *mail(client), *quic(client), *anomalies(client), udp(client, OUTSIDE, b"open sesame")]


def test_only_the_enabled_types_are_written(sounder: Sounder) -> None:
    assert {event["event_type"] for event in sounder(all_traffic(), SESAME).events} == {"alert"}
    assert [event["event_type"] for event in events_of(sounder, all_traffic(), "ssh")] == ["ssh"]


def test_http(sounder: Sounder) -> None:
    (event,) = events_of(sounder, web("Referer: http://example.org/"), {"http": {"extended": True}})
    assert (event["event_type"], event["proto"], event["tx_id"]) == ("http", "TCP", 0)
    assert ends(event) == (INSIDE, server(80))
    assert event["http"] == {
        "hostname": "www.example.com", "url": "/fox.txt?a=1", "http_user_agent": "tester", "http_method": "GET",
        "http_content_type": "text/plain", "http_refer": "http://example.org/", "protocol": "HTTP/1.1", "status": 200,
        "length": len(BODY)}


def test_each_request_is_logged_once_even_without_an_answer(sounder: Sounder) -> None:
    talk = connection().ask(http_request("/a") + http_request("/b")).answer(http_response(status="404 Gone"))
    assert [(event["tx_id"], event["http"]["url"], event["http"].get("status"))
            for event in events_of(sounder, talk.packets, "http")] == [(0, "/a", 404), (1, "/b", None)]


ANSWER = {"rrname": "www.example.com", "rrtype": "A", "ttl": 300, "rdata": "192.0.2.1"}


def test_dns_version_2(sounder: Sounder) -> None:
    query, answer = events_of(sounder, lookup(), {"dns": {"version": 2}})
    assert ends(query) == ends(answer) == (INSIDE, server(53))
    assert query["dns"] == {"version": 2, "type": "query", "id": 77, "rrname": "www.example.com", "rrtype": "A",
                            "tx_id": 0, "opcode": 0}
    assert answer["dns"] == {
        "version": 2, "type": "answer", "id": 77, "flags": "8180", "qr": True, "rd": True, "ra": True, "opcode": 0,
        "rrname": "www.example.com", "rrtype": "A", "rcode": "NOERROR", "answers": [ANSWER],
        "grouped": {"A": ["192.0.2.1"]}}


def test_dns_version_3(sounder: Sounder) -> None:
    request, response = (event["dns"] for event in events_of(sounder, lookup(), {"dns": {"version": 3}}))
    assert [(dns["version"], dns["type"], dns["id"]) for dns in (request, response)] == [
        (3, "request", 77), (3, "response", 77)]
    assert request["queries"] == response["queries"] == [{"rrname": "www.example.com", "rrtype": "A"}]
    assert (response["rcode"], response["answers"]) == ("NOERROR", [ANSWER])


def test_tls(sounder: Sounder) -> None:
    (event,) = events_of(sounder, secure(), {"tls": {"extended": True}})
    assert ends(event) == (INSIDE, server(443))
    assert (event["tls"]["sni"], event["tls"]["version"]) == ("secure.example.com", "TLS 1.3")


def test_ssh(sounder: Sounder) -> None:
    (event,) = events_of(sounder, shell(), "ssh")
    assert event["ssh"] == {"client": {"proto_version": "2.0", "software_version": "Client_1.0"},
                            "server": {"proto_version": "2.0", "software_version": "Server_9.2"}}


def test_smtp(sounder: Sounder) -> None:
    event = events_of(sounder, mail(), "smtp")[0]
    assert event["smtp"] == {"helo": "client.example.com", "mail_from": "<ann@example.com>",
                             "rcpt_to": ["<bob@example.org>"]}
    assert event["email"] == {"status": "PARSE_DONE", "from": "ann@example.com", "to": ["bob@example.org"]}


def test_fileinfo(sounder: Sounder) -> None:
    (event,) = events_of(sounder, web(), {"files": {"force-hash": ["md5", "sha256"]}})
    assert (event["event_type"], event["app_proto"], event["http"]["url"]) == ("fileinfo", "http", "/fox.txt?a=1")
    assert ends(event) == (server(80), INSIDE)
    assert event["fileinfo"] == {
        "filename": "/fox.txt", "gaps": False, "state": "CLOSED", "stored": False, "size": len(BODY), "tx_id": 0,
        "md5": hashlib.md5(BODY).hexdigest(), "sha256": hashlib.sha256(BODY).hexdigest()}


def test_flow(sounder: Sounder) -> None:
    packets = web()
    (event,) = events_of(sounder, packets, "flow")
    sizes = [[len(ethernet(packet)) for packet in packets if parts(packet)[0] == end.address]
             for end in (INSIDE, OUTSIDE)]
    assert (ends(event), event["app_proto"]) == ((INSIDE, server(80)), "http")
    assert event["flow"] == {
        "pkts_toserver": len(sizes[0]), "pkts_toclient": len(sizes[1]), "bytes_toserver": sum(sizes[0]),
        "bytes_toclient": sum(sizes[1]), "start": "2023-11-14T22:13:20.000000+0000",
        "end": "2023-11-14T22:13:20.000900+0000", "age": 0, "state": "closed", "reason": "shutdown", "alerted": False}
    assert event["tcp"] == {"tcp_flags": "1b", "tcp_flags_ts": "1b", "tcp_flags_tc": "1b", "syn": True, "fin": True,
                            "psh": True, "ack": True, "state": "closed", "ts_max_regions": 1, "tc_max_regions": 1}


def test_anomalies_of_the_decoder_the_stream_and_a_parser(sounder: Sounder) -> None:
    decoder, stream, parser = (event["anomaly"] for event in events_of(sounder, anomalies(), ALL_ANOMALIES))
    assert decoder == {"type": "decode", "event": "decoder.ipv4.opt_duplicate"}
    assert stream == {"type": "stream", "event": "stream.rst_with_data"}
    assert (parser["app_proto"], parser["type"], parser["layer"]) == ("http", "applayer", "proto_parser")
    assert parser["event"] == "MISSING_HOST_HEADER"
    assert [event["anomaly"] for event in events_of(sounder, anomalies(), "anomaly")] == [parser]


def test_a_flows_events_share_its_flow_id(sounder: Sounder) -> None:
    events = replay(sounder, all_traffic(), [eve(*EVERYTHING)], SESAME + rule('http.uri; content:"fox";', 2)).events
    flows = {event["flow_id"]: event for event in events if event["event_type"] == "flow"}
    assert len(flows) == 9
    assert all(set(ends(event)) == set(ends(flows[event["flow_id"]])) for event in events)
    assert {flow["dest_port"] for flow in flows.values() if flow["flow"]["alerted"]} == {80, OUTSIDE.port}


@pytest.mark.parametrize("client, other, seed", [(INSIDE, OUTSIDE, 0), (OUTSIDE, INSIDE, 0), (INSIDE6, OUTSIDE6, 7)])
def test_community_id(sounder: Sounder, client: End, other: End, seed: int) -> None:
    low, high = sorted((packed(end.address), end.port) for end in (client, other))
    hashed = struct.pack(">H", seed) + low[0] + high[0] + struct.pack(">BBHH", 17, 0, low[1], high[1])
    expected = "1:" + base64.b64encode(hashlib.sha1(hashed).digest()).decode()
    output = eve("alert", "flow", community_id=True, community_id_seed=seed)
    events = replay(sounder, [udp(client, other, b"sesame")], [output]).events
    assert [event["community_id"] for event in events] == [expected] * 2


@pytest.mark.parametrize("deployment, address", [("reverse", "203.0.113.2"), ("forward", "203.0.113.1")])
def test_forwarded_for(sounder: Sounder, deployment: str, address: str) -> None:
    def events(mode: str) -> list[Json]:
        output = eve("alert", "http", xff={"enabled": True, "mode": mode, "deployment": deployment})
        packets = web("X-Forwarded-For: 203.0.113.1, 203.0.113.2")
        return replay(sounder, packets, [output], rule('http.uri; content:"fox";')).events

    alert, http = events("extra-data")
    assert (alert["alert"]["xff"], http["xff"], alert["src_ip"]) == (address, address, INSIDE.address)
    assert [event["src_ip"] for event in events("overwrite")] == [address] * 2


def test_payload_packet_and_rule_text(sounder: Sounder) -> None:
    payload = b'open\0 "sesame"\xff\r\n'
    packet = udp(INSIDE, OUTSIDE, payload)
    (alert,) = events_of(sounder, [packet], {"alert": ALERT_IN_FULL})
    assert base64.b64decode(alert["payload"]) == payload
    assert (alert["payload_printable"], alert["stream"]) == ('open. "sesame".\r\n', 0)
    assert (base64.b64decode(alert["packet"]), alert["packet_info"]) == (ethernet(packet), {"linktype": 1})
    assert alert["alert"]["rule"] == SESAME.strip()
    assert not {"payload", "payload_printable", "packet"} & events_of(sounder, [packet], "alert")[0].keys()


@pytest.mark.parametrize("options", ['content:"open sesame";', 'http.uri; content:"open";'])
def test_a_streams_payload_holds_the_match(sounder: Sounder, options: str) -> None:
    packets = connection().ask(http_request("/open", agent="open sesame"), size=10).close().packets
    (alert,) = replay(sounder, packets, [eve({"alert": ALERT_IN_FULL})], rule(options)).alerts
    assert options.split('"')[1] in alert["payload_printable"]
    assert alert["stream"] == 1


def test_an_alert_carries_its_transaction(sounder: Sounder) -> None:
    rules = rule('http.stat_code; content:"200";') + rule('tls.sni; content:"secure";', 2)
    http, tls = sounder(web() + secure(), rules).alerts
    assert (http["app_proto"], http["tx_id"], http["direction"]) == ("http", 0, "to_client")
    assert (http["http"]["url"], http["http"]["status"]) == ("/fox.txt?a=1", 200)
    assert tls["tls"]["sni"] == "secure.example.com"


def test_every_scheduler_writes_the_same_with_everything_on(sounder: Sounder) -> None:
    download = Conversation(End("10.0.9.9", 999), server(80)).open().ask(http_request("/fox"))
    download.answer(http_response(BODY * 20_000)).close()
    talks = [all_traffic(End(f"10.0.1.{n}", 1024 + n)) for n in range(1, 31)] + [download.packets]
    packets = [talk[at] for at in range(len(download.packets)) for talk in talks if at < len(talk)]
    rules = (SESAME + rule('content:"brown fox"; tag:session,2,packets;', 2) + rule('http.uri; content:"fox";', 3)
             + rule('file.data; content:"quick"; threshold:type limit, track by_src, count 9, seconds 9;', 4))
    outputs = [eve({"alert": ALERT_IN_FULL | {"tagged-packets": True}}, *EVERYTHING[1:], community_id=True,
                   xff={"enabled": True}), {"fast": {"enabled": True}}, {"pcap-log": {"conditional": "alerts"}}]

    def logs(run: Run) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in run.logs.iterdir()}

    alone = replay(sounder, packets, outputs, rules, "--threads", "1")
    assert {event["event_type"] for event in alone.events} == {
        "alert", "packet", "http", "dns", "tls", "ssh", "smtp", "quic", "fileinfo", "flow", "anomaly"}
    assert set(logs(alone)) == {"eve.json", "fast.log", "alerts.pcapng", "log.pcap.1700000000",
                                ".log.pcap.1700000000.idx"}
    for scheduler in SCHEDULERS:
        for threads in ("2", "5"):
            run = replay(sounder, packets, outputs, rules, "--scheduler", scheduler, "--threads", threads,
                         "--reassign-threshold", "1")
            assert [name for name, log in logs(alone).items() if logs(run)[name] != log] == [], (scheduler, threads)


def test_standard_output(sounder: Sounder) -> None:
    run = replay(sounder, all_traffic(), [eve(*EVERYTHING), eve(*EVERYTHING, filetype="stdout")])
    assert run.stdout.encode() == run.eve != b""


def datagrams(sounder: Sounder, packets: list[bytes], outputs: list[Json], rules: str | bytes) -> list[bytes]:
    """What a run sends to `socket` in its folder. The kernel queues at least ten."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(str(sounder.folder / "socket"))
        count = len(replay(sounder, packets, [eve("alert"), *outputs], rules).alerts)
        return [receiver.recv(65536, socket.MSG_DONTWAIT) for _ in range(count)]


def test_unix_datagrams(sounder: Sounder) -> None:
    output = eve("alert", filetype="unix_dgram", filename=str(sounder.folder / "socket"))
    assert [json.loads(event)["pcap_cnt"] for event in datagrams(sounder, [KNOCK] * 3, [output], SESAME)] == [1, 2, 3]


def test_unix_stream(sounder: Sounder) -> None:
    def receive(listener: socket.socket) -> bytes:
        with listener.accept()[0] as peer, peer.makefile("rb") as stream:
            return stream.read()

    path = str(sounder.folder / "socket")
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(TIME_LIMIT)
        listener.bind(path)
        listener.listen()
        received = pool.submit(receive, listener)
        run = replay(sounder, [KNOCK] * 3000, [eve("alert"), eve("alert", filetype="unix_stream", filename=path)])
    assert received.result() == run.eve
    assert run.sids == {1: 3000}


def test_a_replay_needs_its_receiver(sounder: Sounder) -> None:
    path = str(sounder.folder / "nobody")
    assert path in replay(sounder, [KNOCK], [eve("alert", filetype="unix_stream", filename=path)], status=1).stderr


def ask_redis(port: int, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "--raw", *words], capture_output=True,
                          text=True, timeout=TIME_LIMIT, check=False)


@pytest.fixture
def redis(tmp_path: Path) -> Iterator[int]:
    """The port of a new server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(tmp_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout or ())
            yield port
        finally:
            process.terminate()


@pytest.mark.parametrize("mode, query, order", [
    ("list", "LRANGE ids 0 -1", -1), ("rpush", "LRANGE ids 0 -1", 1), ("stream", "XRANGE ids - +", 1)])
def test_redis(sounder: Sounder, redis: int, mode: str, query: str, order: int) -> None:
    output = eve(*EVERYTHING, filetype="redis",
                 redis={"server": "127.0.0.1", "port": redis, "mode": mode, "key": "ids"})
    run = replay(sounder, all_traffic() + [KNOCK] * 600, [eve(*EVERYTHING), output])
    stored = [json.loads(line) for line in ask_redis(redis, *query.split()).stdout.split("\n") if line.startswith("{")]
    assert stored[::order] == run.events
    assert run.sids == {1: 601}


def test_what_redis_refuses_is_reported(sounder: Sounder, redis: int) -> None:
    ask_redis(redis, "SET", "ids", "not a list")
    output = eve("alert", filetype="redis", redis={"server": "127.0.0.1", "port": redis, "key": "ids"})
    run = replay(sounder, [KNOCK], [output])
    assert "WRONGTYPE" in run.stderr
    assert "lost" in run.stderr


def tshark(run: Run, *fields: str) -> list[list[str]]:
    command = ["tshark", "-n", "-r", str(run.logs / "alerts.pcapng"), "-T", "fields", *(f"-e{name}" for name in fields)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT, check=True)
    return [line.split("\t") for line in done.stdout.splitlines()]


def test_pcapng_holds_the_alerts_packet_and_the_tagged_ones(sounder: Sounder) -> None:
    payloads = [b"before", b"sesame", b"one", b"two", b"after"]
    rules = rule('content:"sesame"; tag:session,3,packets;', 5, UDP)
    run = replay(sounder, [udp(INSIDE, OUTSIDE, data) for data in payloads], [{"pcap-log": {"conditional": "alerts"}}],
                 rules)
    frames = tshark(run, "udp.payload", "frame.time_epoch", "frame.comment")
    assert [bytes.fromhex(frame[0]) for frame in frames] == payloads[1:4]
    assert frames[0][1] == "1700000000.000100000"
    assert "[1:5:1] rule 5" in frames[0][2]


def test_printed_alerts(sounder: Sounder) -> None:
    run = sounder([KNOCK, udp(INSIDE6, OUTSIDE6, b"sesame")], SESAME, "--print-alerts")
    first, second = run.stdout.splitlines()
    assert first == "11/14/2023-22:13:20.000000  P3  rule 1  UDP 10.0.0.5:40000 -> 198.51.100.7:8000  [1:1:1]"
    assert re.search(r"\[2001:[0:]?db8:[0:]*5\]:40000 -> \[", second)
    assert sounder([KNOCK], SESAME).stdout == ""


HOSTILE = b'\x1b[2J\x07\x7f\xc2\x9b\xff\xed\xa0\x80<b>'
CONTROL = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f]")


def test_hostile_bytes_from_packets_stay_json(sounder: Sounder) -> None:
    wire = HOSTILE + b'"\\\0'
    request = b"GET /" + wire + b" HTTP/1.1\r\nHost: " + wire + b"\r\nUser-Agent: " + wire + b"\r\n\r\n"
    forged = '"}\n{"event_type":"forged"}\x1b'
    packets = [*connection().ask(request).answer(http_response(BODY, kind=forged[:2])).close().packets,
               *lookup(name=forged), *secure(name=forged), *quic(name=forged), *shell(software=wire),
               *mail(sender=wire)]
    run = replay(sounder, packets, [eve(*EVERYTHING)], rule('content:"<b>";'))
    assert not re.search("[\0-\x09\x0b-\x1f\x7f]", run.eve.decode())
    first = {event["event_type"]: event for event in reversed(run.events)}
    assert "forged" not in first
    assert first["dns"]["dns"]["rrname"] == first["tls"]["tls"]["sni"] == first["quic"]["quic"]["sni"] == forged
    for kind in ("http", "ssh", "smtp", "alert"):
        assert "[2J" in json.dumps(first[kind]), kind


def test_hostile_bytes_from_rules_stay_text(sounder: Sounder) -> None:
    rules = SESAME.encode().replace(b"rule 1", b"one\rforged " + HOSTILE)
    outputs = [{"fast": {"enabled": True}}, {"pcap-log": {"conditional": "alerts"}}, eve({"alert": ALERT_IN_FULL})]
    run = replay(sounder, [KNOCK], outputs, rules, "--print-alerts")
    (message,) = datagrams(sounder, [KNOCK], [{"syslog": {"socket": str(sounder.folder / "socket")}}], rules)
    for text in (run.stdout, (run.logs / "fast.log").read_bytes().decode(), message.decode(),
                 tshark(run, "frame.comment")[0][0].replace("\\\\", "\\")):
        assert r"one\x0dforged \x1b[2J" in text
        assert not CONTROL.search(text)
        assert "\n" not in text.rstrip("\n")
    assert re.match(rb"<\d+>.*sounder", message)
    assert run.alerts[0]["alert"]["signature"].startswith("one\rforged \x1b[2J")


@pytest.mark.parametrize("kind, line", [
    ("string", base64.b64encode(b"bad.example").decode()),
    ("md5", hashlib.md5(b"bad.example").hexdigest()),
    ("sha256", hashlib.sha256(b"bad.example").hexdigest()),
])
def test_dataset(sounder: Sounder, kind: str, line: str) -> None:
    (sounder.folder / "names.lst").write_text(line + "\n")
    transform = "" if kind == "string" else f"to_{kind};"
    (sounder.folder / "lists.rules").write_text("".join(
        rule(f"dns.query; {transform} dataset:{test},names,type {kind},load names.lst;", sid, UDP)
        for sid, test in enumerate(["isset", "isnotset"], 1)))
    run = sounder(lookup(name="bad.example") + lookup(name="good.example"), sounder.folder / "lists.rules")
    assert [(alert["pcap_cnt"], alert["alert"]["signature_id"]) for alert in run.alerts] == [(1, 1), (3, 2)]


def test_iprep(sounder: Sounder) -> None:
    (sounder.folder / "categories.txt").write_text("1,Bad,Known to be bad\n")
    (sounder.folder / "scores.txt").write_text("198.51.100.0/24,1,80\n")
    (sounder.folder / "settings.yaml").write_text(
        f"reputation-categories-file: {sounder.folder}/categories.txt\ndefault-reputation-path: {sounder.folder}\n"
        "reputation-files: [scores.txt]\n")
    tests = ["dst,Bad,>,50", "any,Bad,=,80", "src,Bad,>,50", "dst,Bad,>,80", "both,Bad,>,50"]
    rules = "".join(rule(f"iprep:{test};", sid, "alert ip any any -> any any") for sid, test in enumerate(tests, 1))
    assert sounder([KNOCK], rules, "-c", "settings.yaml").sids == {1: 1, 2: 1}


@pytest.mark.parametrize("digest", ["md5", "sha1", "sha256"])
def test_file_digests(sounder: Sounder, digest: str) -> None:
    ours, other = sounder.folder / "ours.txt", sounder.folder / "other.txt"
    ours.write_text(hashlib.new(digest, BODY).hexdigest() + "\n")
    other.write_text(hashlib.new(digest, BODY + b".").hexdigest() + "\n")
    rules = "".join(rule(f"file{digest}:{value};", sid, "alert http any any -> any any")
                    for sid, value in enumerate([ours, f"!{other}", other, f"!{ours}"], 1))
    assert sounder(web(), rules).sids == {1: 1, 2: 1}


def test_rules_on_anomalies(sounder: Sounder) -> None:
    rules = (rule("decode-event:ipv4.opt_duplicate;", 1, "alert pkthdr any any -> any any")
             + rule("stream-event:rst_with_data;", 2) + rule("app-layer-event:http.missing_host_header;", 3)
             + rule("decode-event:ipv4.trunc_pkt;", 4, "alert pkthdr any any -> any any"))
    assert sounder(anomalies() + web(), rules).sids == {1: 1, 2: 1, 3: 1}


@pytest.mark.parametrize("option", [
    "decode-event:ipv4.unheard", "stream-event:unheard", "app-layer-event:http.unheard"])
def test_an_unknown_event_is_refused_by_name(sounder: Sounder, option: str) -> None:
    assert "unheard" in sounder(None, SESAME + rule(f"{option};", 2), "-T", status=1).stderr


def test_quic(sounder: Sounder) -> None:
    ja3 = "771,4865-4866-4867-49195-49199,0-10-11-43-51,29-23,0"
    ja4 = "q13d050500_" + "_".join(hashlib.sha256(part).hexdigest()[:12]
                                   for part in (b"1301,1302,1303,c02b,c02f", b"000a,000b,002b,0033"))
    tests = ['quic.sni; content:"quic.example.com";', f'ja3.hash; content:"{hashlib.md5(ja3.encode()).hexdigest()}";',
             f'ja4.hash; content:"{ja4}";', 'quic.sni; content:"other";']
    rules = "".join(rule(test, sid, "alert quic any any -> any any") for sid, test in enumerate(tests, 1))
    run = replay(sounder, quic(), [eve("alert", "quic")], rules)
    assert run.sids == {1: 1, 2: 1, 3: 1}
    (logged,) = [event["quic"] for event in run.events if event["event_type"] == "quic"]
    assert (logged["version"], logged["sni"], logged["ja3"]["string"]) == ("1", "quic.example.com", ja3)
