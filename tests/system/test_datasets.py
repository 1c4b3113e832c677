"""dataset:set alerts once for each new value, in capture order."""

import pytest
from harness import SCHEDULERS, Sounder, rule
from wire import End, udp
from wire.messages import dns_query

DNS = "alert dns any any -> any any"


def queries(*names: str) -> list[bytes]:
    return [udp(End("10.0.0.5", port), End("10.0.0.53", 53), dns_query(name)) for port, name in enumerate(names, 1024)]


def alerting(sounder: Sounder, packets: list[bytes], options: str, *arguments: str) -> list[int]:
    return [alert["pcap_cnt"] for alert in sounder(packets, rule(options, 1, DNS), *arguments).alerts]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_first_use_of_each_value_alerts(sounder: Sounder, scheduler: str) -> None:
    packets = queries(*(f"host{number % 700}.example" for number in range(3000)))
    found = alerting(sounder, packets, "dns.query; dataset:set,seen,type string;", "--threads", "4",
                     "--scheduler", scheduler)
    assert found == list(range(1, 701))


def test_values_are_added_as_the_rule_sees_them(sounder: Sounder) -> None:
    packets = queries("a.example", "A.Example", "b.other", "b.example")
    options = 'dns.query; to_lowercase; content:"example"; dataset:set,s,type string;'
    assert alerting(sounder, packets, options) == [1, 4]
    assert alerting(sounder, packets, "dns.query; to_md5; dataset:set,s,type md5;") == [1, 2, 3, 4]
    assert alerting(sounder, packets, "dns.query; dataset:set,s,type md5;") == []


def test_a_set_can_start_from_a_file(sounder: Sounder) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\n")
    packets = queries("a.example", "b.example", "b.example")
    assert alerting(sounder, packets, f"dns.query; dataset:set,s,type string,load {known};") == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_bad_lines_are_named_and_counted_and_stop_nothing(sounder: Sounder, encoding: str) -> None:
    known = sounder.folder / "known"
    known.write_text("# names\n" + "not.encoded\n" * 25 + "YS5leGFtcGxl\n", encoding)
    run = sounder(queries("a.example", "b.example"),
                  rule(f"dns.query; dataset:isset,s,type string,load {known};", 1, DNS), "--init-errors-fatal")
    assert run.sids == {1: 1}
    assert run.summary["rules"]["list_lines_skipped"] == 25
    assert f"{known}:2: expected base64" in run.stderr and run.stderr.count("expected base64") == 10
    assert "15 more lines" in run.stderr and "not.encoded" not in run.stderr


def test_an_empty_list_gets_a_warning(sounder: Sounder) -> None:
    (sounder.folder / "none").touch()
    run = sounder(queries("a.example"),
                  rule(f"dns.query; datarep:s,<,9,type string,load {sounder.folder}/none;", 1, DNS))
    assert not run.sids and run.stderr.count("none is empty") == 1


def test_a_set_stops_growing_at_its_memcap(sounder: Sounder) -> None:
    run = sounder(queries(*(f"host{number}.example" for number in range(50))),
                  rule("dns.query; dataset:set,s,type string,memcap 1kb;", 1, DNS))
    assert 0 < run.sids[1] < 50 and run.sids[1] + run.counters["detect.dataset_memcap"] == 50


def test_a_list_is_whole_with_any_hashsize(sounder: Sounder) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\nYi5leGFtcGxl\n")
    for hashsize in (1, 2, 1000):
        options = f"dns.query; dataset:isset,s,type string,load {known},hashsize {hashsize},memcap 1mb;"
        assert alerting(sounder, queries("a.example", "c.example", "b.example"), options) == [1, 3]


@pytest.mark.parametrize(("options", "words"), [
    ("dataset:set,s,type string; flowbits:set,x;", "cannot change flowbits"),
    ("dataset:set,s,type string,state known;", "not saved"),
    ("dataset:set,s,type string,save known;", "not saved"),
    ("dataset:set,s,type string,hashsize 10;", "take out hashsize"),
    ("dataset:set,s,type string; dataset:isset,s;", "cannot be both"),
    ("dataset:set,s,type string; dataset:set,t,type string;", "only one set"),
    ("dataset:isset,s,type string,load {known},memcap 10;", "its memcap is 10"),
    ("dataset:isset,s,type string,load {known},memcap lots;", "expected a size"),
])
def test_what_cannot_be_honoured_is_refused(sounder: Sounder, options: str, words: str) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\n")
    assert words in sounder(None, rule(f"dns.query; {options.format(known=known)}", 1, DNS), "-T", status=1).stderr
