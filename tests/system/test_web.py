"""The events, options and keywords of DNS, HTTP, DNS over HTTP/2 and WebSocket."""

import base64
import gzip
import json

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from wire import End, udp
from wire.messages import dns_answer, dns_query, http_request, http_response

HTTP = "alert http any any -> any any"
BOTH = "alert http any any => any any"
RESOLVER = End(OUTSIDE.address, 53)
QUIET = rule('content:"in no packet";')
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
LIBHTP = "app-layer.protocols.http.libhtp.default-config."


def exchange(*turns):
    talk = connection()
    for number, data in enumerate(turns):
        (talk.answer if number % 2 else talk.ask)(data)
    return talk.close().take()


def logging(sounder, *outputs, **rest):
    """Each output is a list of types. The first goes to eve.json, and the second to 1.json."""
    path = sounder.folder / "web.yaml"
    path.write_text(json.dumps({**rest, "outputs": [
        {"eve-log": {"filename": f"{number or 'eve'}.json", "types": types}} for number, types in enumerate(outputs)]}))
    return "-c", str(path)


def objects(run, kind):
    return [event[kind] for event in run.events if event["event_type"] == kind]


def rules(header, *options):
    return "".join(rule(option, sid, header) for sid, option in enumerate(options, 1))


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def headers(stream, fields, end=False, start=b""):
    block = b"".join(b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in field) for field in fields.items())
    return frame(1, 4 | end, stream, start + block)


def lookups():
    first, second = dns_query("a.example"), dns_query("b.example", 28)
    return [udp(INSIDE, RESOLVER, first), udp(RESOLVER, INSIDE, dns_answer(first, "192.0.2.1")),
            udp(INSIDE, RESOLVER, second)]


def test_each_output_has_its_own_dns_options(sounder: Sounder) -> None:
    run = sounder(lookups(), QUIET, *logging(sounder, [{"dns": {"requests": False, "formats": ["grouped"]}}],
                                             [{"dns": {"version": 3, "types": ["aaaa"]}}]))
    [answer] = objects(run, "dns")
    assert (answer["version"], answer["grouped"], "answers" in answer) == (2, {"A": ["192.0.2.1"]}, False)
    [other] = map(json.loads, (run.logs / "1.json").read_text().splitlines())
    assert other["dns"]["queries"] == [{"rrname": "b.example", "rrtype": "AAAA"}]


def test_version_8_logs_dns_options_and_no_empty_arrays(sounder: Sounder) -> None:
    query = dns_query("a.example")
    queries = [query[:11] + b"\1" + query[12:] + b"\0\0\x29\x10\0\0\0\0\0" + data
               for data in (b"\0\0", b"\0\6\0\x0a\0\2\xab\xcd")]
    run = sounder([udp(INSIDE, RESOLVER, each) for each in queries], QUIET,
                  *logging(sounder, ["dns"], **{"suricata-version": "8.0"}))
    plain, with_cookie = objects(run, "dns")
    assert "additionals" not in plain
    assert with_cookie["additionals"][0]["opt"] == [{"code": 10, "data": "abcd"}]


def test_http_headers_are_logged_as_asked(sounder: Sounder) -> None:
    packets = exchange(http_request("/", "X-A: 1", "X-A: 2", "Cookie: c"), http_response(b"x", "Vary: s"))
    run = sounder(packets, QUIET, *logging(sounder, [{"http": {"extended": False, "custom": ["Cookie", "vary"]}}],
                                           [{"http": {"dump-all-headers": "request"}}]))
    [brief] = objects(run, "http")
    assert "status" not in brief
    assert brief["request_headers"] == [{"name": "Cookie", "value": "c"}]
    assert brief["response_headers"] == [{"name": "Vary", "value": "s"}]
    full = json.loads((run.logs / "1.json").read_text())["http"]
    assert {"name": "X-A", "value": "1, 2"} in full["request_headers"]
    assert (full["status"], "response_headers" in full) == (200, False)


POST = b"POST /in HTTP/1.1\r\nHost: h\r\nAccept: odd\r\nConnection: mine\r\nContent-Length: 6\r\n\r\nsecret"


def test_an_alert_shows_both_bodies_decoded(sounder: Sounder) -> None:
    packets = exchange(POST, http_response(gzip.compress(b"denied\0"), "Content-Encoding: gzip"))
    run = sounder(packets, rules(HTTP, 'file.data; content:"denied";'),
                  *logging(sounder, [{"alert": {"http-body": True, "http-body-printable": True}}]))
    http = run.alerts[0]["http"]
    assert base64.b64decode(http["http_request_body"]) == b"secret"
    assert http["http_response_body_printable"] == "denied."


def test_a_rule_on_both_directions_sees_any_request_buffer(sounder: Sounder) -> None:
    asked = ['http.request_body; content:"secret"; fast_pattern;', 'http.accept; content:"odd";',
             'http.request_line; content:"POST /in";',
             'http.connection:to_server; content:"mine"; http.connection:to_client; content:"yours";',
             'file.data:to_server; content:"secret";', 'http.request_header; content:"Accept: odd";',
             'http.header:to_server; content:"Accept";', 'http.request_body; content:"other";',
             'http.connection:to_server; content:"yours";']
    run = sounder(exchange(POST, http_response(b"x", "Connection: yours")),
                  rules(BOTH, *(options + ' http.stat_code; content:"200";' for options in asked)))
    assert run.sids == dict.fromkeys(range(1, 8), 1)


@pytest.mark.parametrize("setting, target, uri", [
    ("personality=IDS", "/A\\b%2fc//d?e+f", "/A/b/c/d?e+f"),
    ("personality=Apache_2", "/a\\b%2fc//d", "/a|5c|b%2fc/d"),
    ("path-separators-compress=no", "/a//b", "/a//b"),
    ("path-convert-lowercase=yes", "/A?B", "/a?B"),
    ("query-plusspace-decode=yes", "/a+b?c+d", "/a+b?c d"),
    ("u-encoding-decode=no", "/%u0041", "/%u0041"),
    ("uri-include-all=yes", "http://u@h/%61", "http://u@h/a"),
    ("uri-include-all=yes", f"http://{'h' * 900}/", f"http://{'h' * 900}/"),
])
def test_libhtp_settings_change_the_uri(sounder: Sounder, setting: str, target: str, uri: str) -> None:
    run = sounder(exchange(http_request(target)), rules(HTTP, f'http.uri; content:"{uri}"; startswith; endswith;'),
                  "--set", LIBHTP + setting)
    assert run.sids == {1: 1}


def test_ranges_and_chunks_are_logged(sounder: Sounder) -> None:
    part = "HTTP/1.1 206 OK\r\nContent-Range: bytes {}/9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"
    packets = exchange(http_request(), part.format("3-4").encode(), http_request(), part.format("8-9").encode())
    run = sounder(packets, rules(HTTP, "app-layer-event:http.range_invalid;"),
                  *logging(sounder, ["alert", "http", "files"]))
    assert [(each.get("start"), each.get("end")) for each in objects(run, "fileinfo")] == [(3, 4), (None, None)]
    assert [each["length"] for each in objects(run, "http")] == [10, 10]
    assert run.sids == {1: 1}


def test_http2_logs_its_frames_and_headers(sounder: Sounder) -> None:
    request = PREFACE + frame(4, 0, 0, b"\0\2\0\0\0\0")
    request += headers(1, {":method": "GET", ":path": "/"}, True, b"\x3f\x01")
    run = sounder(exchange(request, frame(4, 0, 0, b"") + frame(3, 0, 1, b"\0\0\0\7"),
                           headers(1, {":path": "/again"})),
                  rules(HTTP, "http2.size_update:32;", "http2.size_update:>32;",
                        "app-layer-event:http2.stream_id_reuse;"),
                  *logging(sounder, ["alert", "http2"]))
    settings, refused, _ = objects(run, "http")
    assert settings["http2"]["request"] == {"settings": [{"settings_id": "SETTINGSENABLEPUSH", "settings_value": 0}]}
    assert refused["request_headers"][:2] == [{"table_size_update": 32}, {"name": ":method", "value": "GET"}]
    assert refused["http2"]["response"] == {"error_code": "REFUSEDSTREAM"}
    assert run.sids == {1: 1, 3: 1}


def test_an_upgraded_request_is_that_of_stream_1(sounder: Sounder) -> None:
    switch = b"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n" + frame(4, 0, 0, b"") + headers(1, {":status": "404"}, True)
    run = sounder(exchange(http_request("/up", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"), switch), QUIET,
                  *logging(sounder, ["http"]))
    _, settings, stream = objects(run, "http")
    assert settings["http2"]["request"]["settings"][0]["settings_value"] == 100
    assert (stream["url"], stream["status"]) == ("/up", 404)


@pytest.mark.parametrize("posted", [False, True])
def test_dns_over_http2_is_both_protocols(sounder: Sounder, posted: bool) -> None:
    query, kind = dns_query("a.example"), "application/dns-message"
    path = "/q?dns=" + base64.urlsafe_b64encode(query).decode().rstrip("=")
    request = (headers(1, {":method": "POST", ":path": "/q", "content-type": kind}) + frame(0, 1, 1, query) if posted
               else headers(1, {":method": "GET", ":path": path, "accept": kind}, True))
    response = headers(1, {":status": "200", "content-type": kind}) + frame(0, 1, 1, dns_answer(query, "192.0.2.1"))
    run = sounder(exchange(PREFACE + request, frame(4, 0, 0, b"") + response),
                  rule('dns.query; content:"a.example";', 1, "alert dns any any -> any any") +
                  rule('http.uri; content:"/q"; dns.query; content:"a.example";', 2, "alert doh2 any any -> any any") +
                  rule('http.uri; content:"/q";', 3, HTTP) + rule("flow:to_client; dns.rcode:0;", 4),
                  *logging(sounder, ["alert", "http", "doh2"]))
    assert run.sids == {1: 1, 2: 1, 3: 1, 4: 1}
    assert {alert["app_proto"] for alert in run.alerts} == {"doh2"}
    assert [each["grouped"] for each in objects(run, "dns")] == [{"A": ["192.0.2.1"]}]
    assert [each["status"] for each in objects(run, "http")] == [200]


def test_websocket_keywords_and_limits(sounder: Sounder) -> None:
    packets = exchange(http_request("/", "Upgrade: websocket"), b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n",
                       b"\x81\x82\0\0\0\7hi", b"\x02\3abc\x80\3def\x89\x05pings")
    run = sounder(packets, rules("alert websocket any any -> any any", 'websocket.payload; content:"abcd"; endswith;',
                                 "websocket.mask:7;", "websocket.opcode:!ping;", "websocket.flags:!fin,!comp;",
                                 "websocket.flags:&0x80=0x80;", "app-layer-event:websocket.reassembly_limit_reached;",
                                 "app-layer-event:websocket.skip_end_of_payload;"),
                  *logging(sounder, [{"alert": {"websocket-payload-printable": True}}]),
                  "--set", "app-layer.protocols.websocket.max-payload-size=4")
    assert run.sids == {1: 1, 2: 1, 3: 3, 4: 1, 5: 3, 6: 1, 7: 1}
    assert run.alerts[0]["websocket"] == {"fin": True, "mask": 7, "opcode": "text", "payload_printable": "hi"}


@pytest.mark.parametrize("ports, found", [("53", 0), ("[53, 1053]", 1)])
def test_unusual_dns_is_recognised_on_its_detection_ports(sounder: Sounder, ports: str, found: int) -> None:
    query = dns_query("a.example")
    packet = udp(INSIDE, End(OUTSIDE.address, 1053), query[:5] + b"\2" + query[6:] + query[12:])
    run = sounder([packet], rule('dns.query; content:"a.example";', 1, "alert dns any any -> any any"),
                  "--set", "app-layer.protocols.dns.udp.detection-ports.dp=" + ports)
    assert run.sids[1] == found


@pytest.mark.parametrize("key, ports, found", [
    ("detection-ports.dp", "502", 0), ("detection-ports.dp", "502, 5020", 1),
    ("tcp.detection-ports.sp", "5000:5099", 1), ("udp.detection-ports.dp", "5020", 0),
    ("detection-ports.dp", "$PLC_PORTS", 1)])
def test_any_protocol_is_recognised_on_its_detection_ports(sounder: Sounder, key: str, ports: str, found: int) -> None:
    packets = connection(server=End(OUTSIDE.address, 5020)).ask(bytes.fromhex("000100000006 01 03 0000 0001")).packets
    run = sounder(packets, rule("modbus:function 3;", 1, "alert modbus any any -> any any"),
                  "--set", f"app-layer.protocols.modbus.{key}={ports}", "--set", "vars.port-groups.PLC_PORTS=[1,5020]")
    assert run.sids[1] == found
    assert "warning" not in run.stderr


def test_a_detection_port_that_cannot_be_taken_is_named(sounder: Sounder) -> None:
    run = sounder(connection().packets, rule('content:"x";'),
                  "--set", "app-layer.protocols.enip.detection-ports.dp=!80")
    assert 'ignoring "!80" of detection-ports' in run.stderr


def test_detection_ports_that_name_themselves_are_given_up(sounder: Sounder) -> None:
    run = sounder(connection().packets, rule('content:"x";'), "--set", "vars.port-groups.A=" + ",".join(["$A"] * 100),
                  "--set", "app-layer.protocols.enip.detection-ports.dp=$A")
    assert 0 < run.stderr.count('ignoring "$A" of detection-ports') < 2000


def test_any_header_can_name_the_client(sounder: Sounder) -> None:
    packets = exchange(http_request("/", "X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.2"))
    xff = {"enabled": True, "header": "X-Real-IP"}
    run = sounder(packets, rules(HTTP, 'http.uri; content:"/";'), *logging(sounder, [{"alert": {"xff": xff}}]))
    [alert] = run.alerts
    assert (alert["alert"]["xff"], alert["http"]["xff"]) == ("192.0.2.2", "192.0.2.1")
