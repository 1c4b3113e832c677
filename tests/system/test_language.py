"""The options that test absence, capture values, or act on a flow or a transaction."""

import base64
import gzip
import json
import struct

import pytest
from harness import INSIDE, OUTSIDE, SCHEDULERS, Sounder, connection, rule
from wire import End, udp
from wire.files import pcap, ticks
from wire.links import ethernet
from wire.messages import dns_query, http_request, http_response

HTTP, DNS, IP = (f"alert {name} any any -> any any" for name in ("http", "dns", "ip"))
UDP = "alert udp any any -> any any"


def web(*requests: bytes) -> list[bytes]:
    talk = connection()
    for request in requests:
        talk.ask(request).answer(http_response(b"hello"))
    return talk.close().packets


def queries(*names: str) -> list[bytes]:
    return [udp(End("10.0.0.5", port), End("10.0.0.53", 53), dns_query(name)) for port, name in enumerate(names, 1024)]


def datagrams(*payloads: bytes) -> list[bytes]:
    return [udp(INSIDE, OUTSIDE, payload) for payload in payloads]


def alerting(sounder: Sounder, packets: list[bytes], rules: str, *arguments: str) -> list[int]:
    return [alert["pcap_cnt"] for alert in sounder(packets, rules, "--init-errors-fatal", *arguments).alerts]


@pytest.mark.parametrize("options, transactions", [
    ("http.referer; absent;", [0, 3]),
    ('http.referer; absent:or_else; content:"good";', [0, 1, 3]),
    ('http.referer; absent:or_else; content:!"good";', [0, 2, 3]),
    ('http.uri; content:"/post"; http.referer; absent;', [3]),
    ("http.request_body; absent;", [0, 1, 2]),
    ('http.uri; content:"/"; http.request_body; absent:or_else; content:"data";', [0, 1, 2, 3]),
    ("flow:to_client; http.location; absent;", [0, 1, 2, 3]),
    ("http.host; absent;", []),
])
def test_absent(sounder: Sounder, options: str, transactions: list[int]) -> None:
    packets = web(http_request("/"), http_request("/", "Referer: good"), http_request("/", "Referer: bad"),
                  b"POST /post HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\ndata")
    run = sounder(packets, rule(options, 1, HTTP), "--init-errors-fatal")
    assert [alert["tx_id"] for alert in run.alerts] == transactions


@pytest.mark.parametrize("options, reason", [
    ("absent;", "sticky buffer"),
    ('http.referer; absent; content:"a";', "needs or_else"),
    ("http.referer; absent:or_else;", "another option"),
    ('pcre:"/(a)/, flow:a, flow:b";', "needs a group"),
    ('pcre:"/(a)/, host:a";', "flow:NAME"),
    ("xbits:set,a,track tx;", "find the transaction"),
    ("http.uri; bsize:1; config:tracking disable, type flow, scope packet;", "logging disable"),
    ("vlan.id:1,3;", "3"),
    ("stream-event:reassembly_no_segment;", "Suricata's memory"),
])
def test_refusals_give_the_reason(sounder: Sounder, options: str, reason: str) -> None:
    assert reason in sounder([], rule(options), "--init-errors-fatal", status=1).stderr


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_captures_reach_the_log(sounder: Sounder, scheduler: str) -> None:
    rules = (rule(r'pcre:"/user=(\w+) (\w+)=(\w+) (.*)/, flow:my/user, pkt:key, pkt:value, alert:rest";', 1, UDP)
             + rule(r'pcre:"/id=(?P<flow_id>\d+)/"; content:"whole";', 2, UDP) + rule('content:"last";', 3, UDP))
    run = sounder(datagrams(b'user=ann a=b "x', b"id=7 whole", b"id=8", b"last"), rules, "--threads", "2",
                  "--scheduler", scheduler)
    first, _, last = run.alerts
    assert first["metadata"] == {"flowvars": [{"my/user": "ann"}], "pktvars": [{"a": "b"}]}
    assert first["alert"]["context"] == {"rest": '"x'}
    assert last["metadata"] == {"flowvars": [{"my/user": "ann"}, {"id": "7"}]}
    assert "context" not in last["alert"]


def test_a_long_capture_is_cut_and_counted(sounder: Sounder) -> None:
    run = sounder(datagrams(b"a" * 5000), rule('pcre:"/(a+)/, flow:all";', 1, UDP))
    assert run.alerts[0]["metadata"]["flowvars"] == [{"all": "a" * 4096}]
    assert run.counters["detect.captures_limit"] == 1


@pytest.mark.parametrize("test, packets", [
    ("isset,any,g", [2, 4, 6, 10]), ("isset,all,g", [4, 10]), ("isnotset,any,g", [8]), ("isset,a", [2, 4, 10]),
])
def test_flowbit_groups(sounder: Sounder, test: str, packets: list[int]) -> None:
    steps = {"1": "set,a,g", "2": "set,b,g", "3": "setx,b,g", "4": "reset,g", "5": "toggle,all,g"}
    rules = "".join(rule(f'content:"{key}"; flowbits:{step}; noalert;', int(key), UDP) for key, step in steps.items())
    rules += rule(f'content:"?"; flowbits:{test};', 9, UDP)
    found = alerting(sounder, datagrams(*(bytes([byte]) for byte in b"1?2?3?4?5?")), rules)
    assert found == packets


def test_a_bit_of_a_transaction_stays_with_it(sounder: Sounder) -> None:
    talk = connection().ask(http_request("/mark") + http_request("/plain") + http_request("/mark"))
    packets = talk.answer(http_response(b"a") * 3).close().packets
    rules = (rule('http.uri; content:"/mark"; xbits:set,m,track tx; noalert;', 1, HTTP)
             + rule('http.stat_code; content:"200"; xbits:isset,m,track tx;', 2, HTTP))
    assert [alert["tx_id"] for alert in sounder(packets, rules).alerts] == [0, 2]


LOG_ALL = "%YAML 1.1\n---\noutputs:\n  - eve-log:\n      enabled: yes\n      types: [alert, http, flow]\n"


def logging(sounder: Sounder) -> list[str]:
    (sounder.folder / "all.yaml").write_text(LOG_ALL)
    return ["-c", "all.yaml", "--init-errors-fatal"]


def test_config_keeps_a_transaction_out_of_the_log(sounder: Sounder) -> None:
    rules = rule('http.uri; content:"secret"; config:logging disable, type tx, scope tx;', 1,
                 "config http any any -> any any")
    run = sounder(web(http_request("/a"), http_request("/secret"), http_request("/b")), rules, *logging(sounder))
    assert [event["http"]["url"] for event in run.events if event["event_type"] != "flow"] == ["/a", "/b"]


def test_bypass_ends_alerts_and_events(sounder: Sounder) -> None:
    rules = rule('http.uri; content:"/skip"; bypass;', 1, HTTP) + rule('http.uri; content:"/later";', 2, HTTP)
    run = sounder(web(http_request("/skip"), http_request("/later")), rules, *logging(sounder))
    assert run.sids == {1: 1} and b"/later" not in run.eve
    assert run.events[-1]["flow"]["state"] == "bypassed"


def test_a_pass_rule_can_alert(sounder: Sounder) -> None:
    rules = rule('content:"a"; alert;', 1, "pass udp any any -> any any") + rule('content:"a";', 2, UDP)
    assert sounder(datagrams(b"a"), rules).sids == {1: 1}


@pytest.mark.parametrize("rest, packets", [
    ("new_action pass, timeout 3", [1, 2, 7, 8]),
    ("new_action drop, timeout 3", [1, 2, 3, 4, 5, 6, 7, 8]),
    ("new_action pass, timeout 3, apply_to [192.0.2.1,192.0.2.2]", [1, 2, 3, 4, 5, 6, 7, 8]),
])
def test_rate_filter(sounder: Sounder, rest: str, packets: list[int]) -> None:
    rules = rule('content:"a";', 1, UDP) + f"rate_filter gen_id 1, sig_id 1, track by_src, count 2, seconds 5, {rest}\n"
    capture = pcap(map(ethernet, datagrams(*[b"a"] * 8)), times=ticks(10**9))
    assert [alert["pcap_cnt"] for alert in sounder(capture, rules, "--init-errors-fatal").alerts] == packets


def test_flow_rate(sounder: Sounder) -> None:
    capture = pcap(map(ethernet, datagrams(*[bytes(958)] * 4)), times=ticks(10**9))
    run = sounder(capture, rule("flow.rate:>1400;", 1, UDP) + rule("flow.rate:toclient,>0;", 2, UDP))
    assert [(alert["alert"]["signature_id"], alert["pcap_cnt"]) for alert in run.alerts] == [(1, 2), (1, 3)]


@pytest.mark.parametrize("options, packets", [
    ("vlan.id:20;", [3, 4]), ("vlan.id:10,0;", [2, 3, 4]), ("vlan.id:30,-1;", [4]), ("vlan.id:<25,all;", [2, 3]),
    ("vlan.layers:0;", [1]), ("vlan.layers:>1;", [3, 4]),
])
def test_vlans(sounder: Sounder, options: str, packets: list[int]) -> None:
    capture = pcap(ethernet(udp(INSIDE, OUTSIDE, b"a"), [10, 20, 30][:count]) for count in range(4))
    assert [alert["pcap_cnt"] for alert in sounder(capture, rule(options, 1, IP)).alerts] == packets


def test_domain_and_tld(sounder: Sounder) -> None:
    packets = queries("a.b.example.co.uk", "www.Example.com", "co.uk")
    for options, found in [('domain; content:"example.co.uk"; bsize:13;', [1]),
                           ('domain; content:"Example.com"; bsize:11;', [2]),
                           ('tld; content:"co.uk"; bsize:5;', [1, 3])]:
        assert alerting(sounder, packets, rule(f"dns.query; {options}", 1, DNS)) == found


def test_gunzip_stops_at_its_size(sounder: Sounder) -> None:
    packets = web(http_request("/", "Cookie: " + base64.b64encode(gzip.compress(bytes(2000) + b"end")).decode()))
    run = sounder(packets, rule('http.cookie; from_base64; gunzip; content:"end";', 1, HTTP)
                  + rule('http.cookie; from_base64; gunzip:max-size 4kb; content:"end";', 2, HTTP))
    assert run.sids == {2: 1} and run.counters["detect.inflate_limit"] > 0


@pytest.mark.parametrize("layout", ["format ndjson", "format json,array_key all.threats"])
def test_a_dataset_in_json_gives_context(sounder: Sounder, layout: str) -> None:
    entries = [{"name": "bad.example", "actor": {"id": 7}}, {"other": 1}]
    (sounder.folder / "set").write_text("\n".join(map(json.dumps, entries)) if "nd" in layout
                                        else json.dumps({"all": {"threats": entries}}))
    options = (f"dns.query; dataset:isset,s,type string,load {sounder.folder}/set,{layout},context_key intel,"
               "value_key name,remove_key;")
    run = sounder(queries("good.example", "bad.example"), rule(options, 1, DNS))
    assert [alert["alert"]["context"] for alert in run.alerts] == [{"intel": {"actor": {"id": 7}}}]
    assert run.summary["rules"]["list_lines_skipped"] == 1


def country_database() -> bytes:
    """A MaxMind database of one node: the lower half of IPv4 is in SE, and the upper half in NO."""
    def encode(value: object) -> bytes:
        if isinstance(value, dict):
            return bytes([0xe0 | len(value)]) + b"".join(encode(key) + encode(item) for key, item in value.items())
        return bytes([0x40 | len(value)]) + value.encode() if isinstance(value, str) else value

    first, second = (encode({"country": {"iso_code": code}}) for code in ("SE", "NO"))
    tree = b"".join((17 + offset).to_bytes(3, "big") for offset in (0, len(first)))
    short = {"record_size": 24, "ip_version": 4, "binary_format_major_version": 2, "binary_format_minor_version": 0}
    about = {"node_count": b"\xc1\x01", "database_type": "Test", "languages": b"\x00\x04", "description": {},
             "build_epoch": b"\x01\x02\x01"} | {key: struct.pack("BB", 0xa1, value) for key, value in short.items()}
    return tree + bytes(16) + first + second + b"\xab\xcd\xefMaxMind.com" + encode(about)


def test_geoip(sounder: Sounder) -> None:
    (sounder.folder / "countries.mmdb").write_bytes(country_database())
    tests = ["src,SE", "src,NO", "dst,DK,NO", "both,SE", "both,SE,NO", "NO", "src,!SE", "dst,!SE"]
    options = [*(f"geoip:{test};" for test in tests), 'content:"a";']
    run = sounder(datagrams(b"a"), "".join(rule(each, sid, IP) for sid, each in enumerate(options, 1)),
                  "--set", "geoip-database=countries.mmdb")
    refused = run.stderr.count("this build of Sounder is without libmaxminddb")
    assert (refused, set(run.sids)) in [(0, {1, 3, 5, 6, 8, 9}), (len(tests), {9})]


@pytest.mark.parametrize("version, sids", [("7.0", {1: 1}), ("8.0", {2: 1})])
def test_the_version_in_the_settings_chooses_meanings(sounder: Sounder, version: str, sids: dict[int, int]) -> None:
    rules = (rule('content:"n="; byte_extract:1,0,n,string,relative; content:"x"; distance:n; within:1;', 1, UDP)
             + rule('content:"n="; requires:version >= 8;', 2, UDP))
    assert sounder(datagrams(b"n=2....x"), rules, "--set", f"suricata-version={version}").sids == sids
