"""Odd spellings of options, which Suricata accepts, mean what the usual ones do."""

import pytest
from harness import INSIDE, OUTSIDE, Sounder, rule
from wire import ethernet, pcap, udp
from wire.files import ticks

UDP = "alert udp any any -> any any"
TEXTS = [b"first YWJj", b"second", b"third"]


def alerting(sounder: Sounder, *options: str) -> list[int]:
    """The packets, 20 seconds apart, on which the last rule alerts."""
    capture = pcap((ethernet(udp(INSIDE, OUTSIDE, text)) for text in TEXTS), times=ticks(20 * 10**9))
    rules = "".join(rule(text + ";", sid, UDP) for sid, text in enumerate(options, 1))
    run = sounder(capture, rules, "--init-errors-fatal")
    return [alert["pcap_cnt"] for alert in run.alerts if alert["alert"]["signature_id"] == len(options)]


@pytest.mark.parametrize("expire", ["expire: 50", "expire:50", "expire=50", "expires 50", "expire50",
                                    "expire 50,noalert"])
def test_an_xbit_lasts_as_long_as_it_says(sounder: Sounder, expire: str) -> None:
    assert alerting(sounder, f'content:"first"; xbits:set,a b,track ip_src,{expire}',
                    'content:!"first"; xbits:isset,a b,track ip_src') == [2, 3]


@pytest.mark.parametrize("options, packets", [
    (["dsize:>0; threshold:type limit, track by_src, count 1, seconds 30s"], [1, 3]),
    (['content:"second"; flowbits:set,b,', 'content:"ir"; flowbits:isset,a||b|'], [3]),
    (['content:"first"; base64_decode:bytes 4 offset 1 relative; base64_data; content:"abc"'], [1]),
    (["byte_math:bytes 1,offset 0,oper +,rvalue 0,result v,bitmask 70; byte_test:1,=,0x59,v"], [1]),
])
def test_other_spellings(sounder: Sounder, options: list[str], packets: list[int]) -> None:
    assert alerting(sounder, *options) == packets
