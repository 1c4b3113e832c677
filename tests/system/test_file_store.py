"""Stored files and certificates, the types of files, and files that are joined from ranges."""

import base64
import ctypes
import gzip
import hashlib
import itertools
import json
import os
import random
import shutil
import ssl
import struct
import subprocess

import pytest
from daemon_rig import Rig, rig_fixture, thread_statuses, wait_until  # noqa: F401  (a fixture)
from harness import INSIDE, OUTSIDE, Run, Sounder, connection, rule
from test_web import PREFACE, frame, headers
from wire import SERVER, End, ethernet, nfs, pcap, udp
from wire.company import ber, integer, sequence
from wire.messages import http_request, http_response, tls_client_hello, tls_record

HTTP = "alert http any any -> any any"
QUIET = rule('content:"in no packet";')
JUMBO = 60000
PORTS = itertools.count(10000)
LARGE = random.Random(1).randbytes(300_000)  # past the inspection limit, and in several pieces
HUGE = LARGE * 16  # past the stream's depth, and more than is held in memory
PDF = b"%PDF-1.5\n" + bytes(600)
EVERYTHING = {"force-filestore": True}


def settings(sounder, store=None, *more, files=None):
    outputs = [{"eve-log": {"types": ["alert", {"files": files or {}}]}}, *more]
    if store is not None:
        outputs.append({"file-store": {"version": 2, "enabled": True, **store}})
    path = sounder.folder / "files.yaml"
    path.write_text(json.dumps({"outputs": outputs}))
    return "-c", str(path)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def stored(run: Run, folder="filestore"):
    """The files in the store. Each is where its content says, and none is unfinished."""
    root = run.logs / folder
    paths = [path for path in root.rglob("*") if path.is_file() and path.suffix != ".json"]
    for path in paths:
        digest = sha256(path.read_bytes())
        assert path == root / digest[:2] / digest
    return {path.read_bytes() for path in paths}


def infos(run):
    return [event["fileinfo"] for event in run.events if event["event_type"] == "fileinfo"]


def web(*turns, port=None, client=INSIDE.address, server=OUTSIDE, size=JUMBO):
    talk = connection(End(client, port or next(PORTS)), server)
    for number, data in enumerate(turns):
        talk.send(number % 2, data, size)
    return talk.close().packets


def downloads(*bodies, **where):
    return web(*[turn for number, body in enumerate(bodies)
                 for turn in (http_request(f"/{number}"), http_response(body))], **where)


def over_http2(data, **fields):
    request = headers(1, {":method": "GET", ":path": "/a", ":authority": "a.example", ":scheme": "http"}, True)
    body = b"".join(frame(0, at + 16000 >= len(data), 1, data[at:at + 16000]) for at in range(0, len(data), 16000))
    response = headers(1, {":status": "200", **fields})
    return web(PREFACE + frame(4, 0, 0, b"") + request, frame(4, 0, 0, b"") + response + body)


def in_a_form(data, name=b"a.exe"):
    body = b'--b\r\nContent-Disposition: form-data; name="f"; filename="%b"\r\n\r\n%b\r\n--b--\r\n' % (name, data)
    return web(http_request("/", "Content-Type: multipart/form-data; boundary=b", method="POST", body=body))


def over_smtp(data):
    mail = (b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Transfer-Encoding: base64\r\n"
            b"Content-Disposition: attachment; filename=a.exe\r\n\r\n"
            + base64.encodebytes(data).replace(b"\n", b"\r\n") + b"--b--\r\n.\r\n")
    return web(b"", b"220 hi\r\n", b"HELO a\r\n", b"250 ok\r\n", b"DATA\r\n", b"354 go\r\n", mail, b"250 ok\r\n",
               server=OUTSIDE._replace(port=25))


def over_ftp(data):
    control = web(b"", b"220 ready\r\n", b"USER a\r\n", b"230 in\r\n", b"PASV\r\n",
                  b"227 Passive (198,51,100,7,20,0)\r\n", b"RETR a.exe\r\n", server=OUTSIDE._replace(port=21))
    return control[:-3] + web(b"", data, server=OUTSIDE._replace(port=20 * 256))


def over_nfs(data):
    writes = [nfs.write(at, data[at:at + 30000]) for at in range(0, len(data), 30000)]
    writes[1:3] = writes[2], writes[1]
    return web(*nfs.talk([nfs.lookup(b"a.exe"), *writes, nfs.commit()], True), server=OUTSIDE._replace(port=2049))


def over_smb(data):
    def message(command, number, body, reply=False):
        unit = b"\xfeSMB" + struct.pack("<HHIHHIIQIIQ16x", 64, 1, 0, command, 1, reply, 0, number, 0, 1, 1) + body
        return len(unit).to_bytes(4, "big") + unit

    name, handle = "a.exe".encode("utf-16-le"), b"h" * 16
    turns = [message(5, 1, struct.pack("<H42xHH8x", 57, 120, len(name)) + name),
             message(5, 1, struct.pack("<H62x", 89) + handle + bytes(8), True)]
    for number, at in enumerate(range(0, len(data), 50000), 2):
        part = data[at:at + 50000]
        turns += [message(9, number, struct.pack("<HHIQ", 49, 112, len(part), at) + handle + bytes(16) + part),
                  message(9, number, struct.pack("<HHI8x", 17, 0, len(part)), True)]
    return web(*turns, message(6, 99, struct.pack("<H6x", 24) + handle), server=OUTSIDE._replace(port=445))


def test_files_come_whole_from_every_protocol(sounder: Sounder) -> None:
    ways = [downloads, over_http2, in_a_form, over_smtp, over_ftp, over_nfs, over_smb,
            lambda data: web(http_request(), http_response(gzip.compress(data, 1), "Content-Encoding: gzip")),
            lambda data: web(http_request(method="PUT", body=data))]
    files = [b"%d" % number + LARGE for number in range(len(ways))]
    run = sounder([packet for way, data in zip(ways, files) for packet in way(data)],
                  rule("filestore;", 7), *settings(sounder, {}))
    assert sorted(data[:1] for data in stored(run)) == [data[:1] for data in files]
    assert [(info["sha256"], info["state"], info["stored"], info["file_id"], info["sid"]) for info in infos(run)] == [
        (sha256(data), "CLOSED", True, number, [7]) for number, data in enumerate(files, 1)]
    assert run.sids == {7: len(files)}


def three_exchanges():
    return web(*[turn for name in "abc" for turn in (
        http_request(f"/{name}", method="POST", body=b"up " + name.encode()), http_response(b"down " + name.encode()))])


@pytest.mark.parametrize(("options", "expected", "alerts"), [
    ('filename:"/b"; filestore;', {"up b", "down b"}, 2),
    ('filename:"/b"; filestore:response; noalert;', {"down b"}, 0),
    ('file.data; content:"up b"; filestore:both,file;', {"up b"}, 1),
    ('file.data; content:"up b"; filestore:both,tx;', {"up b", "down b"}, 1),
    ('http.uri; content:"/b"; filestore;', {"up b"}, 1),
    ('http.uri; content:"/b"; filestore:to_client,tx;', {"down b"}, 1),
    ('http.uri; content:"/b"; filestore:request,flow;', {"up b", "up c"}, 1),
    ('content:"POST /c"; filestore:both,ssn;', {"up c", "down c"}, 1),
    ('flow:to_client; content:"down b"; filestore;', {"down b"}, 1),
    ("filesize:>4; filestore; threshold:type limit, track by_rule, count 1, seconds 60;",
     {"down a", "down b", "down c"}, 1),
    ("xbits:isset,never,track ip_pair; filestore;", set(), 0),
])
def test_directions_and_scopes(sounder: Sounder, options: str, expected: set[str], alerts: int) -> None:
    run = sounder(three_exchanges(), rule(options, 1, HTTP), *settings(sounder, {}))
    assert {data.decode() for data in stored(run)} == expected
    assert sum(info["stored"] for info in infos(run)) == len(expected) and len(infos(run)) == 6
    assert run.sids[1] == alerts


def test_what_cannot_be_honoured_is_named(sounder: Sounder) -> None:
    rules = (rule("filestore:sideways;", 1, HTTP) + rule("filestore; bypass;", 2, HTTP) + rule("filestore;", 3, HTTP)
             + rule("tls.store;", 4, HTTP) + rule("tls.store;", 5))
    run = sounder(downloads(b"a"), rules, *settings(sounder))
    for text in ["expected a direction", "bypass would hide", "needs a rule for TLS", "enable the output file-store",
                 "enable the output tls-store"]:
        assert text in run.stderr
    assert run.sids == {3: 1} and not infos(run)[0]["stored"]
    assert "cannot store files in" in sounder([], QUIET, *settings(sounder, {"dir": "/dev/null/x"}), status=1).stderr


@pytest.fixture(name="huge", scope="module")
def huge_capture() -> bytes:
    return pcap(map(ethernet, downloads(HUGE, b"x" + HUGE, b"last")))


def test_a_rule_may_ask_at_the_end_of_a_huge_file(sounder: Sounder, huge: bytes) -> None:
    run = sounder(huge, rule(f"filesize:{len(HUGE)}; filestore;", 1, HTTP),
                  *settings(sounder, {"stream-depth": 0, "max-open-files": 1, "queue-size": "1mb"}))
    assert [sha256(data) for data in stored(run)] == [sha256(HUGE)]
    assert [info["stored"] for info in infos(run)] == [True, False, False]


def test_a_huge_file_that_no_rule_can_ask_for_is_not_written(sounder: Sounder, huge: bytes) -> None:
    run = sounder(huge, rule('file.data; content:"last"; startswith; filestore;', 1, HTTP),
                  *settings(sounder, {"stream-depth": 0}))
    assert stored(run) == {b"last"} and run.counters["file_store.bytes"] == 4


def test_a_store_depth_below_that_of_streams_cuts_no_file(sounder: Sounder) -> None:
    data = HUGE[:200_000]
    packets = connection().ask(http_request()).answer(http_response(data)).close().packets
    assert stored(sounder(packets, QUIET, *settings(sounder, {**EVERYTHING, "stream-depth": "10kb"}))) == {data}


def test_a_file_that_is_cut_short_is_named_by_what_was_seen(sounder: Sounder, huge: bytes) -> None:
    run = sounder(huge, QUIET, *settings(sounder, {**EVERYTHING, "stream-depth": "2mb"}))
    [data], [info] = stored(run), infos(run)
    assert HUGE.startswith(data) and len(data) == 2 << 20
    assert (info["state"], info["sha256"], info["size"]) == ("TRUNCATED", sha256(data), len(data))


def test_a_gap_is_left_out(sounder: Sounder) -> None:
    talk = connection().ask(http_request()).answer(http_response(b"before lost after")[:-10])
    talk.next_seq[SERVER] += 5
    run = sounder(talk.answer(b"after").close().packets, rule("filesize:>0; filestore;", 1, HTTP),
                  *settings(sounder, {}))
    assert stored(run) == {b"before after"} and infos(run)[0]["gaps"]


def test_records_repeats_and_hostile_names(sounder: Sounder) -> None:
    names = [b"../../../escaped", b"/tmp/escaped\x1b"]
    packets = [packet for name in names for packet in in_a_form(b"same", name)]
    packets += web(http_request("/x", "X-Real-IP: 192.0.2.9"), http_response(b"same"))
    run = sounder(packets, QUIET, *settings(sounder, {
        **EVERYTHING, "dir": "a/b", "write-fileinfo": True, "force-hash": ["md5"], "stream-depth": "no",
        "xff": {"enabled": True, "header": "X-Real-IP"}}))
    assert stored(run, "a/b") == {b"same"} and not list(sounder.folder.rglob("escaped*"))
    assert (run.counters["file_store.files"], run.counters["file_store.duplicates"]) == (3, 2)
    paths = sorted(run.logs.glob("a/b/*/*.json"))
    assert [path.name for path in paths] == [f"{sha256(b'same')}.1700000000.{number}.json" for number in (1, 2, 3)]
    records = [json.loads(path.read_text()) for path in paths]
    assert [record["fileinfo"] for record in records] == infos(run)
    assert [info["filename"].encode() for info in infos(run)] == [*names, b"/x"]
    assert (records[2]["xff"], records[2]["fileinfo"]["md5"]) == ("192.0.2.9", hashlib.md5(b"same").hexdigest())
    assert "warning" not in run.stderr


def test_the_oldest_files_make_room(sounder: Sounder) -> None:
    files = [bytes([number]) * 8192 for number in range(8)]
    store = {**EVERYTHING, "max-size": 6 * 8192, "dir": str(sounder.folder / "store")}
    sounder(downloads(*files[:5], files[0]), QUIET, *settings(sounder, store))
    bystander = sounder.folder / "store" / sha256(files[1])[:2] / "notes.json"
    bystander.write_text("not ours")
    os.utime(bystander, (0, 0))
    run = sounder(downloads(*files[5:7], LARGE), QUIET, *settings(sounder, store))
    assert stored(run, store["dir"]) == {files[0], *files[3:7]} and bystander.exists()
    assert (run.counters["file_store.evicted"], run.counters["file_store.too_large"]) == (2, 1)


def test_a_failed_write_leaves_nothing_and_is_counted(sounder: Sounder) -> None:
    (sounder.folder / "in.pcap").write_bytes(pcap(map(ethernet, downloads(b"first", LARGE, b"last"))))
    command, logs = sounder.prepare(QUIET)
    run = sounder.execute(["prlimit", "--fsize=200000", *command, "-r", "in.pcap", *settings(sounder, EVERYTHING)],
                          logs)
    assert stored(run) == {b"first", b"last"}
    assert run.counters["file_store.fs_errors"] == 1 and "cannot store a file" in run.stderr


def test_a_killed_sensor_leaves_no_half_file(sounder: Sounder, huge: bytes) -> None:
    folder = sounder.folder / "store"
    arguments = settings(sounder, {**EVERYTHING, "dir": str(folder), "stream-depth": 0, "queue-size": "1mb"})
    with subprocess.Popen([*sounder.prepare(QUIET)[0], "-r", "-", *arguments], stdin=subprocess.PIPE,
                          env=sounder.environment) as process:
        try:
            process.stdin.write(huge[:len(HUGE) - 100_000])
            wait_until(lambda: list(folder.glob("tmp/.*")))
            sounder([], QUIET, *arguments)  # a second sensor leaves the first one's alone
        finally:
            process.kill()
    assert [path.parent.name for path in folder.glob("*/*")] == ["tmp"]
    assert stored(sounder(downloads(b"next"), QUIET, *arguments), folder) == {b"next"}


def a_range(start, end, data=LARGE, **where):
    return web(http_request("/big"), http_response(
        data[start:end], f"Content-Range: bytes {start}-{end - 1}/{len(data)}", status="206 Partial Content"), **where)


def test_ranges_are_joined_across_flows(sounder: Sounder) -> None:
    spans = [(250_000, 300_000), (0, 1000), (900, 200_000), (150_000, 250_000)]
    packets = a_range(1000, 250_000, bytes(len(LARGE)), client="10.0.0.6")
    packets += [packet for port, span in enumerate(spans, 2000) for packet in a_range(*span, port=port)]
    start = LARGE[:8].hex(" ")
    run = sounder(packets, rule(f'file.data; content:"|{start}|"; startswith; filestore;', 3, HTTP),
                  *settings(sounder, {}, files={"force-hash": ["md5"]}))
    assert {sha256(data) for data in stored(run)} == {sha256(LARGE[:1000]), sha256(LARGE)}
    assert infos(run)[-1] == {
        "filename": "/big", "sid": [3], "gaps": False, "state": "CLOSED", "md5": hashlib.md5(LARGE).hexdigest(),
        "sha256": sha256(LARGE), "stored": True, "file_id": 2, "size": len(LARGE), "tx_id": 0}
    assert (run.counters["file.ranges_joined"], run.counters["file.ranges_incomplete"]) == (1, 1)


def test_ranges_are_joined_over_http2(sounder: Sounder) -> None:
    packets = (over_http2(b"def", **{"content-range": "bytes 3-5/6"})
               + over_http2(b"abc and more than it states", **{"content-range": "bytes 0-2/6"}))
    assert b"abcdef" in stored(sounder(packets, QUIET, *settings(sounder, EVERYTHING)))


def test_a_file_yields_to_inspection_at_the_memory_cap(sounder: Sounder) -> None:
    flows = [web(http_request(), http_response(b"%02d" % number + LARGE[:125_000]), size=20000) for number in range(40)]
    run = sounder([packet for step in zip(*flows) for packet in step], rule("filesize:125002; filestore;", 1, HTTP),
                  *settings(sounder, {}), "--set", "stream.reassembly.memcap=6mb", "--threads", "1")
    assert 0 < run.counters["file.pieces_memcap"] == len(flows) - len(stored(run))
    assert run.sids == {1: len(flows)}


@pytest.mark.parametrize(("setting", "counter"), [
    ("timeout=60", "joined"), ("timeout=5", "incomplete"), ("memcap=1kb", "dropped")])
def test_ranges_wait_within_limits_and_need_no_store(sounder: Sounder, setting: str, counter: str) -> None:
    data = LARGE[:90_000]
    second, first = a_range(100, len(data), data), a_range(0, 100, data, port=2000)
    times = [10**18] * len(second) + [10**18 + 10**10] * len(first)
    run = sounder(pcap(map(ethernet, second + first), times=times), QUIET, *settings(sounder),
                  "--set", f"app-layer.protocols.http.byterange.{setting}")
    assert run.counters[f"file.ranges_{counter}"]
    assert [info["sha256"] for info in infos(run)[2:]] == [sha256(data)] * (counter == "joined")


def test_every_scheduler_stores_the_same(sounder: Sounder) -> None:
    """One flow's xbit decides on the files of others, whose parsers may be far ahead."""
    chance = random.Random(2)
    flows = [downloads(*[chance.randbytes(chance.choice([10, 3000, 140_000])) for _ in range(8)], port=port, size=4000)
             for port in range(2000, 2004)]
    flows += [a_range(at, at + 100_000, port=3000 + at // 100_000, size=4000) for at in (200_000, 0, 100_000)]
    flows.append([udp(INSIDE, OUTSIDE, word) for word in [b"on", b"off"] * 30 + [b"on"]])
    places = [(place / len(flow), number, packet) for number, flow in enumerate(flows)
              for place, packet in enumerate(flow)]
    capture = pcap(ethernet(packet) for _, _, packet in sorted(places))
    udp_rule = "alert udp any any -> any any"
    rules = (rule('content:"on"; xbits:set,keep,track ip_pair; noalert;', 1, udp_rule)
             + rule('content:"off"; xbits:unset,keep,track ip_pair; noalert;', 2, udp_rule)
             + rule("xbits:isset,keep,track ip_pair; filestore;", 3, HTTP))
    arguments = settings(sounder, {"queue-size": "512kb"})
    one = sounder(capture, rules, *arguments, "--threads", "1")
    assert {info["stored"] for info in infos(one)} == {True, False} and one.counters["file.ranges_joined"]
    for scheduler in ["static", "optimistic"]:
        many = sounder(capture, rules, *arguments, "--threads", "4", "--scheduler", scheduler,
                       "--reassign-threshold", "1")
        assert many.eve == one.eve and stored(many) == stored(one)


def test_types_of_files(sounder: Sounder) -> None:
    options = ['filemagic:"pdf DOCUMENT"; filestore;', 'filemagic:!"PDF";', 'file.magic; content:"version 1.5";',
               'file.magic; content:"PDF"; file.data; content:"needle";', 'filemagic:"PDF"; filesize:>70000;']
    rules = "".join(rule(each, sid, HTTP) for sid, each in enumerate(options, 1))
    late = PDF + bytes(70000) + b"needle"
    run = sounder(downloads(PDF, b"plain words\n", PDF, late), rules + QUIET.replace("sid:1", "sid:9"),
                  *settings(sounder, {}, files={"force-magic": True}), "--threads", "1")
    if "lacks libmagic" in run.stderr:
        assert run.stderr.count("lacks libmagic") == len(options) + 1 and not run.sids
        return
    assert run.sids == {1: 3, 2: 1, 3: 3, 4: 1, 5: 1} and stored(run) == {PDF, late}
    assert [info["magic"].split(",")[0] for info in infos(run)] == ["PDF document", "ASCII text", *["PDF document"] * 2]
    assert run.counters["file.magic_calls"] == 3

    (sounder.folder / "own").write_text("0 string plain A plain thing\n")
    run = sounder(downloads(b"plain words\n") + over_smtp(PDF), rule('filemagic:"plain thing";', 1, HTTP),
                  "--set", "magic-file=own")
    assert run.sids == {1: 1} and run.counters["file.magic_calls"] == 1
    assert "cannot read libmagic's database" in sounder([], rules + QUIET, "--set", "magic-file=missing").stderr


def certificate(name):
    party = sequence(ber(0x31, sequence(ber(6, b"\x55\4\3"), ber(12, name))))
    algorithm = sequence(ber(6, bytes.fromhex("2a864886f70d01010b")))
    dates = sequence(ber(23, b"200101000000Z"), ber(23, b"300101000000Z"))
    key = sequence(algorithm, ber(3, bytes(9)))
    return sequence(sequence(integer(1), algorithm, party, dates, party, key), algorithm, ber(3, bytes(9)))


def tls_session(name, chain, port):
    def sized(data):
        return len(data).to_bytes(3, "big") + data

    hello = b"\2" + sized(b"\3\3" + bytes(33) + b"\xc0\x2f\0")
    served = tls_record(22, hello + b"\x0b" + sized(sized(b"".join(map(sized, chain)))))
    return web(tls_client_hello(name), served, tls_record(22, b"\x10\0\0\1x"), port=port,
               server=OUTSIDE._replace(port=443))


@pytest.mark.parametrize("options", ['tls.sni; content:"bad";', 'tls.cert_subject; content:"bad"; noalert;'])
def test_certificates_are_stored(sounder: Sounder, options: str) -> None:
    chain = [certificate(b"../bad\nname"), certificate(b"issuer")]
    packets = tls_session("good.example", [certificate(b"good")], 2000) + tls_session("bad.example", chain, 2001)
    run = sounder(packets, rule(options + " tls.store;", 1, "alert tls any any -> any any"),
                  *settings(sounder, None, {"tls-store": {"enabled": True, "certs-log-dir": "certs"}}))
    meta, pem = sorted((run.logs / "certs").iterdir())
    assert pem.name.startswith("1700000000.") and pem.name.endswith("-1.pem") and meta == pem.with_suffix(".meta")
    assert pem.read_text() == "".join(map(ssl.DER_cert_to_PEM_cert, chain))
    facts = {line[:19].strip(" :"): line[19:] for line in meta.read_text().splitlines()}
    assert (facts["SRC PORT"], facts["DST IP"]) == ("2001", OUTSIDE.address)
    assert facts["TLS SUBJECT"].startswith("CN=../bad") and facts["TLS SUBJECT"].endswith("name")
    assert facts["TLS FINGERPRINT"] == hashlib.sha1(chain[0]).digest().hex(":")


def test_a_stalled_disk_does_not_stall_capture(rig: Rig) -> None:
    seize, interrupt, detach, all_threads = 0x4206, 0x4207, 17, 0x40000000
    store = {"queue-size": "16kb", "max-size": "1mb", "force-magic": True}
    sensor = rig.start(*settings(rig.sounder, store), rules=rule("filestore;", 1, HTTP))
    [writer] = [int(status["Pid"]) for status in thread_statuses(sensor.process.pid) if status["Name"] == "store"]
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, writer, None, None) or ptrace(interrupt, writer, None, None):
        pytest.skip("cannot stop the store's thread")
    os.waitpid(writer, all_threads)
    try:
        rig.send(downloads(*[bytes([number]) * 2000 for number in range(12)], size=1400))
        sensor.wait_for(lambda: len(infos(sensor.run)) == 12)
    finally:
        ptrace(detach, writer, None, None)
    kept = {info["sha256"] for info in infos(sensor.run) if info["stored"]}
    sensor.wait_for(lambda: len(list(sensor.run.logs.glob("filestore/??/*"))) == len(kept))
    assert kept == {sha256(data) for data in stored(sensor.run)} and 0 < len(kept) < 12

    shutil.rmtree(sensor.run.logs / "filestore")
    rig.send(downloads(b"after the store was deleted"))
    sensor.wait_for(lambda: len(infos(sensor.run)) == 13)
    run = sensor.stop()
    assert stored(run) == {b"after the store was deleted"}
    assert run.counters["file_store.queue_full"] == 12 - len(kept)
