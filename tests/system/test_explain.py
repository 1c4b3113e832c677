"""`sounder explain` names the right cause, and agrees with a plain run."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from harness import DEMO, INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, STARTER_RULES, Json, Sounder, connection, rule
from wire import CLIENT, SYN, Conversation, End, ethernet, fragments, pcap, udp
from wire.messages import http_request, http_response, tls_client_hello, tls_record, tls_server_hello

IP, HTTP, UDP = (f"alert {protocol} any any -> any any" for protocol in ("ip", "http", "udp"))
LIBHTP = "app-layer.protocols.http.libhtp.default-config"


def command(sounder: Sounder, packets: list[bytes], rules: str) -> list[str]:
    (sounder.folder / "test.rules").write_text(rules)
    (sounder.folder / "test.pcap").write_bytes(pcap(map(ethernet, packets)))
    return [str(sounder.binary), "explain", "--sid", "1", "-S", "test.rules", "-r", "test.pcap"]


def explain(sounder: Sounder, packets: list[bytes], rules: str, *arguments: str) -> str:
    return sounder.execute([*command(sounder, packets, rules), *arguments], sounder.folder).stdout


def answer(sounder: Sounder, packets: list[bytes], rules: str, *settings: str) -> Json:
    """Also checks the number of alerts against a plain run."""
    arguments = [word for setting in settings for word in ("--set", setting)]
    found: Json = json.loads(explain(sounder, packets, rules, "--json", *arguments))
    assert found["alerts"] == sounder(packets, sounder.folder / "test.rules", *arguments).sids[1]
    return found


def obstacle(found: Json, cause: str) -> str:
    """The words for the one obstacle of the closest flow."""
    obstacles = found["closest"][0]["obstacles"]
    assert not found["fired"]
    assert [each["cause"] for each in obstacles] == [cause]
    return f"{obstacles[0]['detail']} {obstacles[0].get('remedy', '')}"


def ask(data: bytes, client: End = INSIDE, server: End = OUTSIDE) -> list[bytes]:
    return connection(client, server).ask(data).close().packets


def test_a_rule_that_fires_shows_the_matched_bytes(sounder: Sounder) -> None:
    packets, rules = ask(b"say the word"), rule('content:"the"; content:"word"; distance:1;')
    found = answer(sounder, packets, rules)
    flow = found["closest"][0]
    assert (found["fired"], flow["cause"], flow["pcap_cnt"], flow["src_ip"]) == (True, "fired", 4, INSIDE.address)
    assert bytes.fromhex(flow["buffers"][0]["hex"]) == b"say the word"
    assert [step["matched"] for step in flow["buffers"][0]["options"]] == [[4, 7], [8, 12]]
    assert "0 | say the word\n             |     ^^^ ^^^^\n" in explain(sounder, packets, rules)


@pytest.mark.parametrize(("header", "options", "cause", "words"), [
    ("alert tcp $HOME_NET any -> $HOME_NET any", "", "address",
     "destination address 198.51.100.7 is not in $HOME_NET, which is 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16"),
    ("alert tcp $EXTERNAL_NET any -> any any", "", "address", "source address 10.0.0.5"),
    ("alert tcp any any -> any $HTTP_PORTS", "", "port", "port 8000 is not in $HTTP_PORTS, which is 80."),
    ("alert tcp any 81 <> any any", "", "port", "is not in 81"),
    ("alert tcp any any -> any any", "flow:to_client;", "direction", "went to the server"),
    ("alert tcp $EXTERNAL_NET 8000 -> $HOME_NET any", "flow:to_client;", "direction", "flow:to_server"),
    ("alert tcp any 8000 -> any any", "", "direction", "against the rule's arrow"),
    ("alert udp any any -> any any", "", "transport", "for UDP, and this is TCP"),
    (HTTP, "", "protocol", "no protocol was recognised"),
    (HTTP, "http.uri;", "protocol", "no protocol was recognised"),
    ("alert tcp any any -> any any", "flow:not_established;", "flow-state", "was established"),
    ("alert tcp any any -> any any", "dsize:>100;", "option", "dsize:>100 does not hold"),
    ("alert tcp any any -> any any", "flowbits:isset,x;", "flowbit", 'No loaded rule sets "x"'),
    ("alert tcp any any -> any any", "flowint:n,>,2;", "flowbit", 'flowint "n"'),
    ("alert tcp any any -> any any", "xbits:isset,x,track ip_src;", "xbit", 'xbit "x" was not set'),
    ("alert tcp any any -> any any", "threshold:type both, track by_src, count 5, seconds 60;", "threshold",
     "only on match 5 in 60 seconds, counted for each source"),
    ("alert tcp any any -> any any", "detection_filter:track by_dst, count 2, seconds 1;", "threshold",
     "only after match 2"),
    ("alert tcp any any -> any any", "flowbits:set,x; noalert;", "noalert", "took effect"),
])
def test_causes_in_the_rule_itself(sounder: Sounder, header: str, options: str, cause: str, words: str) -> None:
    packets = ask(b"nothing", End("10.0.0.9", 1234)) + ask(b"\x01 the needle")
    found = answer(sounder, packets, rule(f'{options} content:"needle";', 1, header))
    assert words in obstacle(found, cause)
    assert cause == "transport" or found["closest"][0]["src_ip"] == INSIDE.address


def test_the_remedy_for_an_address_works(sounder: Sounder) -> None:
    packets = ask(b"needle", INSIDE6, OUTSIDE6)
    rules = rule('content:"needle";', 1, "alert tcp $HOME_NET any -> any any")
    setting = obstacle(answer(sounder, packets, rules), "address").split("--set ")[1]
    assert answer(sounder, packets, rules, setting)["fired"]


def test_a_flow_that_is_never_established(sounder: Sounder) -> None:
    rules = 'flow:established; content:"needle";'
    packets = Conversation(INSIDE, OUTSIDE).step(CLIENT, SYN, b"needle").packets
    assert "had sent nothing" in obstacle(answer(sounder, packets, rule(rules)), "flow-state")
    found = answer(sounder, [udp(INSIDE, OUTSIDE, b"needle")], rule(rules, 1, UDP))
    assert "both sides" in obstacle(found, "flow-state")


def test_another_protocol(sounder: Sounder) -> None:
    found = answer(sounder, ask(http_request()), rule('tls.sni; content:"example";', 1, "alert tls any any -> any any"))
    assert "for tls, and this flow is http" in obstacle(found, "protocol")


def test_a_flowbit_names_the_rule_that_sets_it(sounder: Sounder) -> None:
    rules = rule('flowbits:isset,in; content:"needle";', 1, IP) + rule('content:"login"; flowbits:set,in;', 2, IP)
    words = obstacle(answer(sounder, ask(b"needle"), rules), "flowbit")
    assert 'is set by sid 2 "rule 2" (test.rules:2)' in words and "later" not in words
    late = [udp(INSIDE, OUTSIDE, b"needle"), udp(OUTSIDE, INSIDE, b"login"), udp(INSIDE, OUTSIDE, b"hay")]
    assert "only later" in obstacle(answer(sounder, late, rules), "flowbit")
    assert answer(sounder, connection().answer(b"login").ask(b"needle").packets, rules)["fired"]


def test_a_flowbit_that_the_same_packet_sets(sounder: Sounder) -> None:
    rules = rule('flowbits:isnotset,in; content:"needle";') + rule('content:"needle"; flowbits:set,in;', 2)
    assert "forbids" in obstacle(answer(sounder, ask(b"needle"), rules), "flowbit")


@pytest.mark.parametrize(("passed", "words"), [("hello", "ended the inspection"), ("needle", "the same packet")])
def test_a_pass_rule(sounder: Sounder, passed: str, words: str) -> None:
    rules = rule('content:"needle";') + rule(f'content:"{passed}";', 2, "pass tcp any any -> any any")
    said = obstacle(answer(sounder, connection().ask(b"hello").ask(b"needle").packets, rules), "pass")
    assert "sid 2" in said and words in said


def test_a_drop_rule(sounder: Sounder) -> None:
    rules = rule('content:"needle";') + rule('content:"hello";', 2, "drop tcp any any -> any any")
    assert "sid 2" in obstacle(answer(sounder, connection().ask(b"hello").ask(b"needle").packets, rules), "drop")


def test_a_suppression(sounder: Sounder) -> None:
    (sounder.folder / "threshold.config").write_text("suppress gen_id 1, sig_id 1, track by_src, ip 10.0.0.5\n")
    assert "suppress" in obstacle(answer(sounder, ask(b"needle"), rule('content:"needle";')), "suppress")


def test_too_many_alerts_on_one_packet(sounder: Sounder) -> None:
    rules = rule('content:"needle";') + rule('content:"needle"; priority:1;', 2)
    assert "packet-alert-max" in obstacle(answer(sounder, ask(b"needle"), rules, "packet-alert-max=1"), "alert-limit")


def test_an_absent_buffer(sounder: Sounder) -> None:
    rules = rule('http.method; content:"GET"; http.referer; content:!"x";', 1, HTTP)
    found = answer(sounder, ask(http_request()), rules)
    assert "has no http.referer" in obstacle(found, "buffer")


def download(body: bytes) -> list[bytes]:
    return connection().ask(http_request()).answer(http_response(body)).close().packets


@pytest.mark.parametrize(("settings", "blamed"), [
    ([f"{LIBHTP}.response-body-limit=4kb"], {"body-limit": f"{LIBHTP}.response-body-limit=0"}),
    (["stream.reassembly.depth=4kb"], {"stream-depth": "stream.reassembly.depth=0"}),
    (["stream.reassembly.depth=4kb", f"{LIBHTP}.response-body-limit=4kb"],
     {"stream-depth": "stream.reassembly.depth=0", "body-limit": f"{LIBHTP}.response-body-limit=0"}),
])
def test_the_limits_that_matter_are_blamed(sounder: Sounder, settings: list[str], blamed: dict[str, str]) -> None:
    rules = rule('file.data; content:"needle";', 1, HTTP)
    flow = answer(sounder, download(b"x" * 20000 + b"needle"), rules, *settings)["closest"][0]
    assert {each["cause"]: each["remedy"].split("--set ")[1] for each in flow["obstacles"]} == blamed
    obstacle(answer(sounder, download(b"x" * 20000), rules, *settings), "option")


def test_a_pipe_is_read_once(sounder: Sounder) -> None:
    words = [*command(sounder, [], rule('content:"needle";'))[:-1], "-", "--json"]
    run = sounder.execute(words, sounder.folder, stdin=pcap(map(ethernet, ask(b"hay"))))
    assert json.loads(run.stdout)["limits_untested"]


def test_an_encrypted_flow(sounder: Sounder) -> None:
    talk = connection().ask(tls_client_hello("example.com")).answer(tls_server_hello())
    for _ in range(2):
        talk.ask(tls_record(23, bytes(40))).answer(tls_record(23, bytes(40)))
    packets = talk.ask(tls_record(23, b"needle")).close().packets
    assert "encryption-handling=full" in obstacle(answer(sounder, packets, rule('content:"needle";')), "encrypted")
    flow = answer(sounder, packets, rule('content:"secret";'))["closest"][0]
    assert [each["cause"] for each in flow["obstacles"]] == ["encrypted", "option"]


@pytest.mark.parametrize(("options", "words"), [
    ('content:"/admin"; content:"cmd="; distance:0; within:5;',
     "bytes 6 to 10 of http.uri. The content is at offset 15."),
    ('content:"/admin"; content:"CMD=";', "Add nocase"),
    ('content:"/admin"; content:"cmd="; endswith;', "offset 15"),
    ('content:"/admin"; pcre:"/cmd=\\d/";', 'pcre:"/cmd=\\d/" fails on http.uri'),
    ('to_lowercase; content:"/admin"; content:!"cmd";', 'content:!"cmd" fails'),
])
def test_the_option_that_fails(sounder: Sounder, options: str, words: str) -> None:
    packets = ask(http_request("/index"), End("10.0.0.9", 1234)) + ask(http_request("/%61dmin.php?a=1&cmd=id"))
    found = answer(sounder, packets, rule(f"http.uri; {options}", 1, HTTP))
    assert words in obstacle(found, "option")
    buffer = found["closest"][0]["buffers"][0]
    assert bytes.fromhex(buffer["hex"]) == b"/admin.php?a=1&cmd=id"
    assert [step["result"] for step in buffer["options"]] == ["holds", "fails"]


def test_the_failing_place_is_marked(sounder: Sounder) -> None:
    text = explain(sounder, ask(b"one\ttwo three"), rule('content:"one"; content:"three"; within:6;'))
    assert "| one\\ttwo three\n             | ^^^~~~~~~!!!!!\n" in text


def test_a_long_binary_buffer_is_cut_to_its_marks(sounder: Sounder) -> None:
    text = explain(sounder, ask(bytes(640) + b"\xff\xfe" + bytes(600)), rule('content:"|ff fe|";'))
    assert "640 | ff fe 00" in text and "624 more bytes" in text and text.count("\n") < 25


def test_only_the_closest_of_many_flows_are_kept(sounder: Sounder) -> None:
    packets = [udp(End("10.0.0.5", port), OUTSIDE, b"one two" if port == 2500 else b"hay") for port in range(1, 3001)]
    found = answer(sounder, packets, rule('content:"one"; content:"three";', 1, UDP))
    assert [flow["src_port"] for flow in found["closest"]] == [2500, 1, 2]
    assert found["flows_by_cause"] == {"option": 3000}


def on_terminal(sounder: Sounder, words: list[str]) -> bytes:
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        subprocess.run(words, stdout=theirs, env=sounder.environment | {"NO_COLOR": ""}, cwd=sounder.folder, check=True)
        shown = terminal.read(1 << 16)
        os.close(theirs)
    return shown


def test_packets_and_rules_cannot_steer_the_terminal(sounder: Sounder) -> None:
    packets = ask(b"a long line of plain text with a needle \x1b]0;title\x07\x9b in the middle of it")
    rules = 'alert tcp any any -> any any (msg:"\x1b[2J"; content:"needle"; content:"\x1b[H"; sid:1;)'
    text = explain(sounder, packets, rules)
    assert all(line.isprintable() and line.isascii() for line in text.split("\n"))
    shown = on_terminal(sounder, command(sounder, packets, rules))
    assert b"\x1b[0;1;32mneedle" in shown and shown.count(b"\x1b") == shown.count(b"\x1b[0")


def test_it_agrees_with_the_demo(sounder: Sounder) -> None:
    for sid, count in sounder(DEMO, STARTER_RULES).sids.most_common(6):
        words = [str(sounder.binary), "explain", "--json", "--sid", str(sid), "-S", str(STARTER_RULES), "-r", str(DEMO)]
        found = json.loads(sounder.execute(words, Path()).stdout)
        assert (found["alerts"], found["closest"][0]["cause"]) == (count, "fired")
        assert all(step["result"] == "holds" for buffer in found["closest"][0]["buffers"] for step in buffer["options"])


@pytest.mark.parametrize(("rules", "words"), [
    (rule("", 2), "no loaded rule has sid 1"),
    (rule("contnet:1;"), "sid 1 was not loaded: test.rules:1:"),
])
def test_a_rule_that_is_not_there(sounder: Sounder, rules: str, words: str) -> None:
    assert words in sounder.execute(command(sounder, [], rules), sounder.folder, status=1).stderr


def test_a_value_that_a_dataset_has(sounder: Sounder) -> None:
    packets = ask(http_request()) + ask(http_request(), End("10.0.0.9", 1234))
    found = answer(sounder, packets, rule("http.host; dataset:set,hosts,type string;", 1, HTTP))
    assert [flow["cause"] for flow in found["closest"]] == ["fired", "dataset"]


@pytest.mark.parametrize("ports", ["8000", "!53", ":9000"])
@pytest.mark.parametrize("ends", [(INSIDE, OUTSIDE), (INSIDE6, OUTSIDE6)])
def test_a_fragment_has_no_ports(sounder: Sounder, ports: str, ends: tuple[End, End]) -> None:
    lone = fragments(udp(*ends, b"x" * 64), 16)[1:2]
    assert answer(sounder, lone, rule("ttl:>0;", 1, UDP))["fired"]
    found = answer(sounder, lone, rule("ttl:>0;", 1, f"alert udp any any -> any {ports}"))
    assert "this has none: it is a fragment" in obstacle(found, "port")


def test_flows_are_counted_as_a_run_counts_them(sounder: Sounder) -> None:
    packets = ask(b"hay") + fragments(udp(INSIDE, OUTSIDE, b"x" * 40), 16)
    rules = rule('content:"needle";', 1, IP)
    found = answer(sounder, packets, rules)
    assert found["flows"] == sum(found["flows_by_cause"].values()) == 2
    assert sum(found["flowless_packets_by_cause"].values()) == 3
    assert "and 2 flows." in explain(sounder, packets, rules)
