"""`sounder rules`: check, show, profile and the references."""

import json

import pytest
from harness import INSIDE, OUTSIDE, ROOT, STARTER_RULES, Run, Sounder, rule
from wire import ethernet, pcap, udp

UDP = "alert udp any any -> any any"
STRONG = 'content:"a rare literal";'


def run(sounder: Sounder, rules: str | None, *arguments: str, status: int = 0) -> Run:
    if rules is not None:
        (sounder.folder / "test.rules").write_text(rules)
        arguments += ("-S", "test.rules")
    return sounder.execute([str(sounder.binary), "rules", *arguments], sounder.folder, status)


def warnings(sounder: Sounder, rules: str) -> set[tuple[int, str]]:
    found = json.loads(run(sounder, rules, "check", "--json").stdout)
    return {(each["sid"], each["kind"]) for each in found["warnings"]}


def test_the_starter_rules_have_no_error(sounder: Sounder) -> None:
    assert " 0 errors" in run(sounder, None, "check", str(STARTER_RULES)).stdout


def test_errors_and_duplicates_fail_the_check(sounder: Sounder) -> None:
    found = json.loads(run(sounder, rule(STRONG) * 2 + rule("contnet:1;", 3), "check", "--json", status=1).stdout)
    assert (found["loaded"], [each["line"] for each in found["errors"]]) == (1, [2, 3])
    assert "duplicate of sid 1" in found["errors"][0]["detail"]
    assert "test.rules:1:" in run(sounder, "nonsense\n", "check", status=1).stdout


@pytest.mark.parametrize("text", [
    rule(STRONG, 1, "alert tcp 10.0.0.1 any -> 2001:db8::1 any"),
    rule(STRONG, 1, "alert icmp any any -> any 80"),
    rule(f"dsize:<5; {STRONG}"),
    rule(f"http.uri; {STRONG} bsize:3;"),
    rule(f"{STRONG} dsize:<50; dsize:>60;"),
    rule(f"{STRONG} flowbits:isset,a; flowbits:isnotset,a;"),
])
def test_rules_that_can_never_fire(sounder: Sounder, text: str) -> None:
    assert warnings(sounder, text) == {(1, "never-fires")}


def test_bits_that_nothing_sets(sounder: Sounder) -> None:
    options = ["flowbits:isset,b;", "flowbits:isset,a; flowbits:set,b;", "flowbits:isset,own; flowbits:set,own;",
               "xbits:isset,c,track ip_src;", "flowint:c,>,1;",
               "flowbits:set,c;", "flowbits:isset,a|c;", "flowbits:isnotset,a;", "flowbits:isset,c;"]
    rules = "".join(rule(f"{STRONG} {each}", sid) for sid, each in enumerate(options, 1))
    assert warnings(sounder, rules) == {(sid, "unset-bit") for sid in range(1, 6)}


def test_weak_and_missing_literals(sounder: Sounder) -> None:
    rules = rule('pcre:"/^.[0-9]+/";') + rule('content:"e";', 2) + rule(STRONG, 3) + rule("flags:S;", 4)
    assert warnings(sounder, rules) == {(1, "no-literal"), (2, "weak-literal")}


def test_warnings_are_grouped_and_counted(sounder: Sounder) -> None:
    rules = "".join(rule('content:"e";', sid) for sid in range(1, 41))
    text = run(sounder, rules, "check").stdout
    assert "(40)" in text and "and 35 more" in text and text.count(": sid ") == 5
    assert run(sounder, rules, "check", "--all").stdout.count(": sid ") == 40


def test_show(sounder: Sounder) -> None:
    rules = rule('flow:established; content:"GET"; http_method; content:"/Rare|00|zq"; nocase; http_uri; '
                 "flowbits:set,seen; threshold:type limit, track by_src, count 1, seconds 60;",
                 7, "alert tcp $HOME_NET any -> any $HTTP_PORTS")
    found = json.loads(run(sounder, rules, "show", "1:7", "--json").stdout)
    rows = [(row["label"], row["text"]) for row in found["rows"]]
    assert [text for label, text in rows if label == "Buffer"] == ["http.method", "http.uri"]
    assert dict(rows)["Source"] == "10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16; port any"
    assert dict(rows)["Group"] == "http.uri of http, http2 or doh2 over TCP, to the server"
    assert dict(rows)["Literal"].startswith('"/rare|00|zq" in any case, anywhere in http.uri')
    assert "sets flowbit seen" in run(sounder, rules, "show", "7").stdout
    assert "no loaded rule has sid 8" in run(sounder, rules, "show", "8", status=1).stderr


def test_profile_counts_verifications(sounder: Sounder) -> None:
    packets = [udp(INSIDE, OUTSIDE, b"knock %d" % number) for number in range(30)]
    (sounder.folder / "test.pcap").write_bytes(pcap(map(ethernet, packets)))
    rules = rule('content:"knock"; pcre:"/7$/";', 1, UDP) + rule(STRONG, 2, UDP)
    found = json.loads(run(sounder, rules, "profile", "-r", "test.pcap", "--json").stdout)
    assert [(each["sid"], each["verified"], each["matched"]) for each in found["rules"]] == [(1, 30, 3)]
    assert "1 rule needed 30 verifications" in run(sounder, rules, "profile", "-r", "test.pcap").stdout


@pytest.mark.parametrize("page", ["keywords", "counters"])
def test_the_reference_pages_are_current(sounder: Sounder, page: str) -> None:
    assert run(sounder, None, page, "--markdown").stdout == (ROOT / "docs" / f"{page}.md").read_text(), "run ./dev docs"


def test_the_compatibility_page_lists_every_keyword(sounder: Sounder) -> None:
    listed = (ROOT / "docs" / "compatibility.md").read_text().partition("## Keywords")[2]
    names = [each["name"] for each in json.loads(run(sounder, None, "keywords", "--json").stdout)]
    assert len(names) > 100
    assert [name for name in names if f"`{name}`" not in listed] == [], "run ./dev docs"


def test_a_reference_can_be_searched(sounder: Sounder) -> None:
    found = json.loads(run(sounder, None, "keywords", "--json", "http_raw_uri").stdout)
    assert [each["name"] for each in found] == ["http.uri.raw"]
    assert "nothing mentions" in run(sounder, None, "keywords", "zebra", status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["chekc"], ["show"], ["show", "x"], ["profile"], ["keywords", "-r", "x"]])
def test_wrong_usage(sounder: Sounder, arguments: list[str]) -> None:
    assert "--help" in run(sounder, None, *arguments, status=2).stderr
