"""First inputs and dictionaries for the fuzz targets. Each target's C file says how it reads them."""

import gzip
import json
import lzma
import re
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "traces"))

from attacks import ATTACKS, Hosts  # noqa: E402
from traffic import Traffic  # noqa: E402
from wire import ACK, FIN, PSH, SYN, Conversation, End, fragments, links, messages, pcap, pcapng, tcp, udp  # noqa: E402
from wire import company, nfs  # noqa: E402
from wire.packets import TCP, UDP, parts, with_extensions  # noqa: E402
from wire.sessions import SESSIONS  # noqa: E402

SEPARATOR = b"~|~"
Flow = list[bytes]

# The folders under src/ whose strings make each target's dictionary.
PROTOCOLS = {
    name: [f"app/{build.parent.name}"]
    for build in sorted((ROOT / "src/app").glob("*/meson.build"))
    for name in re.findall(r"'(\w+)': \[", build.read_text().partition("protocols +=")[2])
}
DIALECTS = {name: ["rules", "keywords"] for name in ("suricata", "snort2", "snort3")}
TARGETS: dict[str, list[str]] = {
    "capture": [], "packet": [], "tcp": [], **PROTOCOLS, **DIALECTS,
    "settings": ["config", "output", "flow", "track"], "cache": [], "control": [],
    "log": ["tools/report", "tools/merge", "output/shard"], "engine": ["app"],
}  # fmt: skip
PORTS = {80: "http1", 443: "tls", 53: "dns", 22: "ssh", 25: "smtp", 21: "ftp", 445: "smb", 5060: "sip"}


def script(*steps: bytes) -> bytes:
    return SEPARATOR.join(steps)


def flows() -> list[Flow]:
    traffic = Traffic(1, small=True)
    kinds = (traffic.http, traffic.tls, traffic.dns, traffic.ssh, traffic.mail, traffic.ping)
    harmless = [list(kind())[:40] for kind in kinds for _ in range(3)]
    return harmless + [attack(Hosts("10.0.2.1", "203.0.113.1"))[:40] for attack in ATTACKS.values()]


def turns(flow: Flow) -> Iterator[tuple[int, int, int, bytes]]:
    """Each packet's direction, destination port, TCP flags and payload."""
    for packet in flow:
        source, _, protocol, body = parts(packet)
        if protocol in (TCP, UDP):
            flags, start = (body[13], body[12] >> 4 << 2) if protocol == TCP else (0, 8)
            yield source != parts(flow[0])[0], int.from_bytes(body[2:4], "big"), flags, body[start:]


def quic_initial(record: bytes) -> bytes:
    """The hello of a TLS record, in the clear: see stand_ins.c."""
    sealed = b"\0\2\5\0\0\0\6\0" + bytes([0x40 | record[3]]) + record[4:] + bytes(24)
    return b"\xc0\0\0\0\1\2id\0\0" + (0x4000 | len(sealed)).to_bytes(2, "big") + sealed


def smb_record(body: bytes) -> bytes:
    return len(body).to_bytes(4, "big") + body


def smb_seeds() -> Iterator[bytes]:
    """Each command and its answer. Every field is `fill`, which also serves as an offset and a length."""
    for fill in (b"\0\0", b"\x26\0", b"\x50\0"):
        for command in b"\2\3\4\x0a\x0b\x25\x26\x2c\x2d\x2e\x2f\x73\x75\xa2":
            yield script(b"", *(bytes([side]) + smb_record(
                struct.pack("<4sB4xB22xBH", b"\xffSMB", command, side << 7, 17, 0xFF) + fill * 16 + b"IPC" * 40)
                for side in (0, 1)))
        for command in (1, 3, 4, 5, 6, 8, 9, 11, 17):
            yield script(b"", *(bytes([side]) + smb_record(
                struct.pack("<4s8xH2xI44x", b"\xfeSMB", command, side) + (fill + bytes(2)) * 40) for side in (0, 1)))


def http_seeds() -> Iterator[bytes]:
    part = b'--b\r\nContent-Disposition: form-data;\r\n filename="a"\r\n\r\nMZ\r\n--b--\r\n'
    upload = messages.http_request("/", "Content-Type: multipart/form-data; boundary=b", "Content-Length: 9000",
                                   "X-Forwarded-For: 10.0.0.9", "Referer: r", method="POST")
    yield script(b"", b"\0" + upload + part[:-12], b"\6\1", b"\x0c\x09" + part)
    brotli = b"\x0b\2\x80hello\3"
    zstd = b"\x28\xb5\x2f\xfd\x20\5\x29\0\0hello" + b"\x50\x2a\x4d\x18\1\0\0\0x"
    for encoding, body in (("br", brotli), ("br, gzip", gzip.compress(brotli, mtime=0)), ("zstd", 2 * zstd),
                           ("gzip", 2 * gzip.compress(b"hello", mtime=0))):
        headers = f"Content-Encoding: {encoding}", "Content-Range: bytes 0-4/5", "Location: /"
        yield script(b"", b"\0" + messages.http_request(), b"\1" + messages.http_response(body, *headers))


def http2_frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def web_seeds(target: str) -> Iterator[bytes]:
    query = messages.dns_query("a.local")
    answer = messages.dns_answer(query, "192.0.2.1")
    typed = http2_frame(1, 4, 1, b"\x3f\1\x0f\x10\x17application/dns-message\4\x10/?dns=AAEBAAAAAA")
    talks = {
        "mdns": [query, answer],
        "doh2": [typed + http2_frame(0, 1, 1, data) + http2_frame(7, 0, 0, bytes(8)) for data in (query, answer)],
        "websocket": [b"\1\x82maskhi\x89\1p\x80\x7e\0\1x", b"\xc1\7\xf2\x48\xcd\xc9\xc9\7\0\xc1\5\xf2\0\x11\0\0"],
        "http1": [messages.http_request("http://h:1/a b", "HTTP2-Settings: AAMAAABk"),
                  b"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n" + http2_frame(1, 5, 1, b"\x88")],
    }
    if target in talks:
        steps = [bytes([side]) + data for side, data in enumerate(talks[target])]
        yield from (script(bytes([options, 0]), *steps) for options in (0, 16))


def company_seeds(target: str) -> Iterator[bytes]:
    kerberos = [company.kerberos_request(b"a", b"b/c"), company.kerberos_reply(b"a", b"b/c", 23)]
    blocks = [company.tftp_block(1, bytes(8)), b"\0\4\0\2", company.tftp_block(3, b"end")]
    options = {53: b"\5", 51: bytes(4), 55: b"\1\3", 3: bytes(8), 61: b"\1id", 12: b"host", 52: b"\3"}
    talks = {
        "krb5": [[*kerberos, kerberos[0], company.kerberos_error(25)],
                 [len(each).to_bytes(4, "big") + each for each in kerberos]],
        "ldap": [[company.ldap_search(1, b"a", b"b"),
                  company.ldap_entry(1, b"a", b"b") + company.ldap_result(1, 0x65, 0)]],
        "snmp": [[company.snmp(b"public", 4), company.snmp_3(b"a", 2)]],
        "dhcp": [[company.dhcp(1, options), company.dhcp(2, options)]],
        "tftp": [[company.tftp_request(b"a", True), b"\0\6blksize\08\0", *blocks]],
        "tftp_data": [[b"\0\6blksize\08\0", *blocks]],
        "rdp": [[company.rdp_negotiation(1, False), company.rdp_negotiation(1, True), last, messages.tls_server_hello()]
                for last in (company.rdp_connect(), messages.tls_client_hello("a"))],
        "ike": [[company.ike(version, False, 2), company.ike(version, True, 2)] for version in (1, 2)],
        "nfs": [nfs.talk(exchanges, over_tcp) for over_tcp in (False, True) for exchanges in (
            [nfs.lookup(b"a"), nfs.read(2, b"cd", True), nfs.read(0, b"ab", False)],
            [nfs.write(2, b"cd"), nfs.write(0, b"ab"), nfs.commit()], nfs.transfer_4(b"a", b"abcd"))],
    }
    for talk in talks.get(target, []):
        steps = [bytes([turn % 2]) + data for turn, data in enumerate(talk)]
        yield from (script(bytes([over_udp, 0]), *steps) for over_udp in (0, 1))


def protocol_seeds(target: str) -> Iterator[bytes]:
    yield from company_seeds(target)
    yield from web_seeds(target)
    if target == "smb":
        yield from smb_seeds()
    if target in SESSIONS:
        session = [bytes([side]) + data for side, data in SESSIONS[target][1]]
        yield from (script(bytes([0, cut]), *session) for cut in (0, 5))
    if target == "http1":
        yield from http_seeds()
    if target == "quic":
        hellos = messages.tls_client_hello("example.org"), messages.tls_server_hello()
        yield script(b"", *(bytes([side]) + quic_initial(hello) for side, hello in enumerate(hellos)))
    for flow in flows():
        steps = list(turns(flow))
        if steps and PORTS.get(steps[0][1]) == target:
            sent = [bytes([side]) + data for side, _, _, data in steps if data]
            yield from (script(bytes([not steps[0][2], cut]), *sent) for cut in (0, 5))


def segments(flow: Flow) -> list[bytes]:
    return [bytes([side, flags, 0, 0, 1]) + data for side, _, flags, data in turns(flow)]


def tcp_seeds() -> Iterator[bytes]:
    for number, flow in enumerate(flows()):
        yield script(bytes([number % 3]), *segments(flow))
    options = b"\xff\1\3\3\7\x08\x0a\0\0\0\x09\0\0"
    opening = [bytes([16, SYN, 0, 0, 0]) + options, bytes([17, SYN | ACK, 0, 0, 0]) + options]
    for places in ((4, 2, 0), (9, 3, 5, 0), (0, 250, 3)):
        pieces = [bytes([0, ACK | PSH, place, 0, 0]) + b"one attack" for place in places]
        yield script(b"\2", *opening, *pieces, bytes([1, FIN | ACK, 0, 30, 0]))


def framed(link: int, frames: Iterable[bytes]) -> bytes:
    return script(b"\0", *(bytes([link, 1, 0]) + frame for frame in frames))


def frame_seeds() -> Iterator[bytes]:
    layers = (links.ethernet, bytes, links.loopback, links.cooked, links.cooked2, links.ppp, links.hdlc,
              lambda packet: links.amsdu([packet, packet]), lambda packet: links.radiotap(links.wifi(packet), 0x10),
              lambda packet: links.ppi(links.wifi(packet, 0x83)), links.nflog, links.pflog)
    tunnels = (links.ip_in_ip, links.gre, links.vxlan, links.geneve, lambda packet: links.erspan(packet, 2),
               lambda packet: links.gtp(packet, 2), lambda packet: links.tzsp(links.ethernet(packet)), links.l2tp2,
               lambda packet: links.l2tp3(links.ethernet(packet)), lambda packet: links.l2tp3(packet, b"food", True),
               lambda packet: links.capwap(links.amsdu([packet, packet]), True),
               lambda packet: links.gre_of_type(0x8200, links.wifi(packet)))
    for near, far in (("10.0.0.1", "10.0.0.2"), ("2001:db8::1", "2001:db8::2")):
        ends = End(near, 40000), End(far, 80)
        packets = [tcp(*ends, SYN, options=b"\2\4\5\xb4"), udp(*ends, b"an attack in pieces" * 3)]
        if ":" in near:
            packets += [with_extensions(packets[1], 0, 43, 60), links.teredo(packets[1])]
        yield from (framed(link, map(layer, packets)) for link, layer in enumerate(layers))
        yield from (framed(0, map(layer, packets))
                    for layer in (links.pppoe, links.mpls, links.nsh, links.llc, links.macsec))
        yield framed(0, (links.ethernet(packet, (5, 6)) for packet in packets))
        yield framed(1, reversed(fragments(packets[1], 16)))
        for tunnel in tunnels:
            yield framed(1, map(tunnel, packets + fragments(packets[1], 24)))
            yield framed(1, fragments(tunnel(packets[1]), 48))
    yield from (framed(1, flow) for flow in flows())
    control = Conversation(End("10.0.0.1", 40000), End("10.0.0.2", 21)).open().answer(b"220 FTP\r\n")
    control.ask(b"USER a\r\nPASV\r\n").answer(b"331 \r\n227 (10,0,0,2,4,1)\r\n").ask(b"RETR a.exe\r\n")
    transfer = Conversation(End("10.0.0.1", 40001), End("10.0.0.2", 1025)).open().answer(b"MZ").close()
    yield framed(1, control.packets + transfer.packets)


def capture_seeds() -> Iterator[bytes]:
    frames = [links.ethernet(packet) for packet in flows()[0][:3]]
    for order in "<>":
        for file in (pcap(frames, order=order), pcapng(((0, frame) for frame in frames), (1, 101), order=order)):
            yield from (file, gzip.compress(file, mtime=0), lzma.compress(file, preset=0))


def rule_seeds() -> Iterator[bytes]:
    data, talk = b"GET /a%20b len\2..end num12 Basic YTpi attack", segments(flows()[0])[:5]
    for path in (*sorted(HERE.glob("*.rules")), *sorted((ROOT / "rules").iterdir())):
        lines = [line for line in path.read_bytes().splitlines() if line[:1].isalpha()]
        for number, line in enumerate(lines):
            yield script(line, data, *([b"\0", *talk] if number % 16 == 0 else []))
        yield script(b" " + b"\n".join(lines[-6:]).replace(b"; ", b"; \\\n", 2), data)
        yield script(b" " + b"\n".join(lines[:6]), data, b"\0", *talk)


def settings_seeds() -> Iterator[bytes]:
    yield script((HERE / "every.yaml").read_bytes(), b"", b"stream.midstream=no")
    yield script(b"a: &a {b: [1, 2]}\nc: {<<: *a}\ninclude: other.yaml", b"host-os-policy: {linux: [10.0.0.0/8]}")
    for page in sorted((ROOT / "docs").glob("*.md")):
        yield from re.findall(rb"```yaml\n(.*?)```", page.read_bytes(), re.DOTALL)


def control_seeds() -> Iterator[bytes]:
    yield b'{"version": "0.2"}\n{"command":"iface-stat","arguments":{"iface":"\\u00e9\\n","a":[1,true,null]}}'
    yield b"GET /metrics?x HTTP/1.1\r\nHost: h\r\n\r\n"


def log_seeds() -> Iterator[bytes]:
    flow = {"timestamp": "2024-01-02T03:04:05.000006+0100", "flow_id": 7, "src_ip": "10.0.0.1", "dest_ip": "::1"}
    alert = {"gid": 1, "signature_id": 2, "signature": "</script>\u00e9", "severity": 1, "metadata": {"a": ["b"]}}
    events = ({"event_type": "http", "http": {"url": "/", "length": -1.5e3}}, {"event_type": "alert", "alert": alert})
    log = "".join(json.dumps(flow | event, separators=(",", ":")) + "\n" for event in events).encode()
    yield from (log, gzip.compress(log * 500, mtime=0))
    period = {"track": "src", "count": 2, "seconds": 60}
    match = {"gid": 1, "sid": 2, "room": 3, "first": True, "time": "5", "src": "10.0.0.1", "dst": "10.0.0.2", "sp": 1,
             "dp": 2, "proto": 6, "flow": 7, "threshold": period | {"type": "threshold"},
             "rates": [period | {"timeout": 9, "applies": True}],
             "bits": [{"name": "b", "do": "toggle", "track": "dst", "seconds": 5}],
             "buffers": [{"values": ["YQ=="], "sets": [{"name": "s", "do": "isset", "room": 99, "listed": [0]}]}]}
    held = {"event_type": "undecided", "undecided": json.dumps(flow | events[1])}
    marks = ((events[0], {"packet": 1, "due": 5, "born": 1}), (events[1], {"packet": 2, "match": match}),
             (held, {"packet": 3, "match": match}), (events[0], {"clock": 4}), ({}, {"packet": 9, "end": True}))
    yield "".join(json.dumps(flow | event | {"shard": {"id": "1/2", "v": 1, **mark}}, separators=(",", ":")) + "\n"
                  for event, mark in marks).encode()


def seeds(target: str) -> Iterable[bytes]:
    if target in PROTOCOLS:
        return protocol_seeds(target)
    if target in DIALECTS:
        return rule_seeds()
    makers = {"capture": capture_seeds, "packet": frame_seeds, "engine": frame_seeds, "tcp": tcp_seeds,
              "settings": settings_seeds, "control": control_seeds, "log": log_seeds}
    return makers[target]() if target in makers else []


def dictionary(target: str) -> str:
    """The short strings of the code that reads this target's input, in libFuzzer's format."""
    words = {SEPARATOR, b"\r\n", b"\r\n\r\n", *(SEPARATOR + bytes([kind]) for kind in range(16))}
    files = [path for folder in TARGETS[target] for path in (ROOT / "src" / folder).rglob("*.c")]
    if target in DIALECTS:
        files += (ROOT / "include/sounder/buffers").glob("*.def")
    for path in files:
        for text in re.findall(rb'"((?:[^"\\\n]|\\.)*)"', path.read_bytes()):
            if 1 < len(text) < 40 and text.count(b" ") < 2 and not text.endswith((b".h", b"\\")):
                words.add(text.decode("unicode_escape").encode("latin-1"))
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in sorted(words))
