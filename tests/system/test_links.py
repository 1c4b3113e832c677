"""The links and tunnels that mirrors use: each is opened, or counted and named in a hint."""

import struct
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from wire import End, ethernet, fragments, links, pcap, pcapng, udp
from wire.files import COOKED, ETHERNET, HDLC, NFLOG, PFLOG, PPI, RADIOTAP, RAW_IP, WIFI
from wire.links import FAR, MACS, NEAR, gre_of_type, to_port, wifi
from wire.packets import ip

Wrap = Callable[[bytes], bytes]
RULES = rule('flow:established,to_server; content:"open sesame";')
MARKER_RULE = rule('content:"marker"; dsize:6;', 1, "alert udp any any -> any any")
MARKER = udp(INSIDE, OUTSIDE, b"marker")
PACKETS, PACKETS6 = (connection(*ends).ask(b"open se").ask(b"same").answer(b"no").close().packets
                     for ends in ((INSIDE, OUTSIDE), (INSIDE6, OUTSIDE6)))
SWAPPED = b"\1\x08" + links.wifi_header()[2:22] + b"\1\x50"  # as Cisco sends sequence number 21

LINKS: dict[str, tuple[int, Wrap]] = {
    "hdlc": (HDLC, links.hdlc),
    "wifi": (WIFI, lambda packet: wifi(packet, qos=None)),
    "radiotap": (RADIOTAP, lambda packet: links.radiotap(wifi(packet), 0x10)),
    "ppi": (PPI, lambda packet: links.ppi(wifi(packet), flags=1)),
    "ppi-ethernet": (PPI, lambda packet: links.ppi(ethernet(packet), ETHERNET)),
    "nflog": (NFLOG, links.nflog),
    "nflog-big-endian": (NFLOG, lambda packet: links.nflog(packet, ">")),
    "pflog": (PFLOG, links.pflog),
    "pflog-long": (PFLOG, lambda packet: links.pflog(packet, 100)),
}

FORMS: dict[str, tuple[int, Wrap]] = LINKS | {
    "hdlc-as-serial-ppp": (50, links.hdlc),
    "wifi-four-addresses-ht": (WIFI, lambda packet: wifi(packet, 0x83)),
    "wifi-ordered-without-qos": (WIFI, lambda packet: wifi(packet, 0x82, None)),
    "wifi-decrypted": (WIFI, lambda packet: wifi(packet, 0x41)),
    "wifi-mesh": (WIFI, lambda packet: links.wifi_header(3) + b"\1\x1f" + bytes(10) + links.snap(packet)),
    "radiotap-padded": (RADIOTAP,
                        lambda packet: links.radiotap(links.wifi_header() + bytes(2) + links.snap(packet), 0x20)),
    "snap": (ETHERNET, links.llc),
    "snap-in-vlan": (ETHERNET, lambda packet: links.llc(packet, b"\x81\0\0\5")),
    "snap-in-cooked": (COOKED, lambda packet: bytes(14) + b"\0\4" + links.snap(packet)),
    "macsec": (ETHERNET, links.macsec),
    "macsec-sci": (ETHERNET, lambda packet: links.macsec(packet, b"channel1")),
    "tzsp": (RAW_IP, lambda packet: links.tzsp(ethernet(packet))),
    "tzsp-wifi": (RAW_IP, lambda packet: links.tzsp(wifi(packet), 18)),
    "gtp": (RAW_IP, links.gtp),
    "gtp-extensions": (RAW_IP, lambda packet: links.gtp(packet, 2)),
    "gtp-from-another-tunnels-port": (RAW_IP, lambda packet: udp(End(NEAR, 1701), End(FAR, 2152),
                                                                 links.gtp(packet)[28:])),
    "capwap": (RAW_IP, lambda packet: links.capwap(ethernet(packet))),
    "capwap-wifi": (RAW_IP, lambda packet: links.capwap(wifi(packet), True)),
    "capwap-wifi-swapped": (RAW_IP, lambda packet: links.capwap(SWAPPED + links.snap(packet), True)),
    "l2tp2": (RAW_IP, links.l2tp2),
    "l2tp2-bare": (RAW_IP, lambda packet: to_port(1701, b"\0\2\0\1\0\2" + links.ppp(packet)[2:])),
    "l2tp3": (RAW_IP, lambda packet: links.l2tp3(ethernet(packet))),
    "l2tp3-cookie-vlan": (RAW_IP, lambda packet: links.l2tp3(ethernet(packet, [5]), b"Eats")),
    "l2tp3-udp-sublayer": (RAW_IP, lambda packet: links.l2tp3(ethernet(packet), b"a cookie@\0\0\1", True)),
    "l2tp3-ppp": (RAW_IP, lambda packet: links.l2tp3(links.ppp(packet), b"a cookie")),
    "l2tp3-hdlc": (RAW_IP, lambda packet: links.l2tp3(links.hdlc(packet), b"a cookie@\0\0\1")),
    "aruba-first": (RAW_IP, lambda packet: gre_of_type(0x8200, wifi(packet))),
    "aruba-last": (RAW_IP, lambda packet: gre_of_type(0x8370, wifi(packet))),
}


@pytest.mark.parametrize("form", FORMS)
def test_opened(sounder: Sounder, form: str) -> None:
    link, wrap = FORMS[form]
    run = sounder(pcap(map(wrap, PACKETS + PACKETS6), link), RULES)
    assert run.sids == {1: 2}
    assert run.counters["decoder.tcp"] == len(PACKETS + PACKETS6)
    assert "Anomalies" not in run.stderr and "Skipped" not in run.stderr


@pytest.mark.parametrize("form", LINKS)
def test_pcapng_is_filtered_and_alerts_keep_their_link_type(sounder: Sounder, form: str) -> None:
    link, wrap = LINKS[form]
    frames = [wrap(udp(INSIDE, End(OUTSIDE.address, port), b"marker")) for port in (7000, 7001)]
    run = sounder(pcapng(((0, frame) for frame in frames), [link]), MARKER_RULE, "--set", "bpf-filter=udp port 7001",
                  "--set", "outputs.2.pcap-log.enabled=yes", "--set", "outputs.2.pcap-log.conditional=alerts")
    assert [alert["dest_port"] for alert in run.alerts] == [7001]
    kept = run.logs / "alerts.pcapng"
    assert frames[1] in kept.read_bytes()
    assert sounder(kept, MARKER_RULE).sids == {1: 1}


@pytest.mark.parametrize("form", ["radiotap", "ppi", "macsec", "macsec-sci", "nflog"])
def test_a_trailer_is_not_payload(sounder: Sounder, form: str) -> None:
    """An IP length of zero leaves it to the link to say where the packet ends."""
    link, wrap = FORMS[form]
    packets = [udp(INSIDE, OUTSIDE, padding + b"marker") for padding in (b"", b"." * 99)]
    rules = rule('content:"marker"; endswith;', 1, "alert udp any any -> any any")
    assert sounder(pcap((wrap(packet[:2] + bytes(2) + packet[4:]) for packet in packets), link), rules).sids == {1: 2}


@pytest.mark.parametrize("form", LINKS)
def test_ip_fragments(sounder: Sounder, form: str) -> None:
    link, wrap = LINKS[form]
    assert sounder(pcap(map(wrap, fragments(MARKER, 8)), link), MARKER_RULE).sids == {1: 1}


def test_every_subframe_is_inspected(sounder: Sounder) -> None:
    frame = links.amsdu([*PACKETS, *map(links.gtp, PACKETS6)])
    assert sounder(pcap([links.radiotap(frame, 0x10)], RADIOTAP), RULES).sids == {1: 2}
    assert sounder(fragments(links.capwap(frame, True), 400), RULES).sids == {1: 2}


def test_subframes_past_the_limit_are_counted(sounder: Sounder) -> None:
    frames = [links.amsdu([udp(End(INSIDE.address, 10000 + 200 * n + k), OUTSIDE, b"marker") for k in range(130)])
              for n in range(30)]
    run = sounder(pcap(frames, WIFI), MARKER_RULE)
    assert run.sids == {1: 30 * 128}
    assert run.counters["decoder.ieee80211.too_many_subframes"] == 30 * 2


MALFORMED = {
    "chdlc.pkt_too_small": (HDLC, b"\x0f\0\x08"),
    "llc.header_too_small": (ETHERNET, links.llc(MARKER)[:20]),
    "macsec.header_too_small": (ETHERNET, links.macsec(MARKER, b"channel1")[:24]),
    "macsec.unsupported_version": (ETHERNET, links.macsec(MARKER, flags=0x80)),
    "ieee80211.header_too_small": (WIFI, wifi(MARKER)[:25]),
    "ieee80211.unsupported_version": (WIFI, b"\x89" + wifi(MARKER)[1:]),
    "ieee80211.subframe_too_small": (WIFI, links.amsdu([MARKER])[:36]),
    "ieee80211.bad_fcs": (RADIOTAP, links.radiotap(wifi(MARKER), 0x50)),
    "ieee80211.fragments": (WIFI, wifi(MARKER)[:22] + b"\1\0\0\0the rest"),
    "radiotap.header_too_small": (RADIOTAP, bytes(7)),
    "radiotap.unsupported_version": (RADIOTAP, b"\1" + links.radiotap(wifi(MARKER))[1:]),
    "radiotap.bad_header_length": (RADIOTAP, struct.pack("<HHI", 0, 8, 2) + wifi(MARKER)),
    "ppi.header_too_small": (PPI, bytes(7)),
    "ppi.unsupported_version": (PPI, b"\1" + links.ppi(wifi(MARKER))[1:]),
    "ppi.bad_header_length": (PPI, b"\0\0\x10" + links.ppi(wifi(MARKER))[3:]),
    "nflog.header_too_small": (NFLOG, b"\2\0\0"),
    "nflog.unsupported_version": (NFLOG, b"\2\1" + links.nflog(MARKER)[2:]),
    "nflog.bad_attribute_length": (NFLOG, b"\2\0\0\0\3\0\1\0"),
    "nflog.no_payload": (NFLOG, links.nflog(MARKER)[:12]),
    "pflog.header_too_small": (PFLOG, links.pflog(MARKER)[:63]),
    "gtp.header_too_small": (RAW_IP, to_port(2152, b"\x32\xff" + bytes(9))),
    "gtp.bad_extension_length": (RAW_IP, to_port(2152, b"\x34\xff" + bytes(9) + b"\x85\0\0\0\0" + MARKER)),
    "tzsp.header_too_small": (RAW_IP, to_port(37008, b"\1\0\0\1\x0a\x09a")),
    "capwap.bad_header_length": (RAW_IP, to_port(5247, b"\0\x08\2\0" + bytes(4) + ethernet(MARKER))),
    "l2tp.header_too_small": (RAW_IP, to_port(1701, b"\2\2\0\1\0\2\0\x09a")),
}


@pytest.mark.parametrize("counter", MALFORMED)
def test_malformed(sounder: Sounder, counter: str) -> None:
    link, frame = MALFORMED[counter]
    run = sounder(pcap([frame], link), MARKER_RULE)
    assert run.counters[f"decoder.{counter}"] == 1
    assert not run.sids


NOISE = bytes(range(101, 200))
VXLAN, GENEVE = links.vxlan(MARKER)[28:], links.geneve(MARKER)[28:]
CLOSED = {
    "802.11 traffic is encrypted": (WIFI, links.wifi_header(0x41) + NOISE),
    "encrypted MACsec": (ETHERNET, links.macsec(NOISE, flags=0x0C)),
    "IPsec ESP,": (RAW_IP, ip(NEAR, FAR, 50, NOISE)),
    "ESP in UDP": (RAW_IP, to_port(4500, NOISE)),
    "CAPWAP in DTLS": (RAW_IP, to_port(5247, b"\1\0\0\0\x17\xfe\xfd" + NOISE)),
    "decoder.vxlan.ports": (ETHERNET, ethernet(to_port(8472, VXLAN))),
    "decoder.geneve.ports": (ETHERNET, ethernet(to_port(6082, b"\0" + GENEVE[1:8] + GENEVE[12:]))),
    "GRE of a protocol type": (RAW_IP, gre_of_type(0x0101, NOISE)),
    "send ERSPAN": (RAW_IP, gre_of_type(0x8380, NOISE)),
    "an EtherType": (ETHERNET, MACS + b"\x88\xb5" + NOISE),
    "around a link type": (PPI, links.ppi(NOISE, 147)),
    "MPLS with a payload": (ETHERNET, links.mpls(b"\x20" + NOISE)),
    "GTP-U around": (RAW_IP, links.gtp(ethernet(MARKER))),
    "L2TPv3": (RAW_IP, links.l2tp3(NOISE)),
    "multilink PPP": (9, b"\0\xfd" + NOISE),
}


@pytest.mark.parametrize("words", CLOSED)
def test_a_hint_names_what_cannot_be_opened(sounder: Sounder, words: str) -> None:
    link, frame = CLOSED[words]
    run = sounder(pcap([frame] * 20, link), MARKER_RULE)
    [hint] = [hint for hint in run.summary["hints"] if hint.startswith("much of")]
    assert words in hint and hint in run.stderr


def test_housekeeping_and_a_little_esp_give_no_hint(sounder: Sounder) -> None:
    frames = [MACS + start + bytes(50) for start in (b"\x08\6", b"\x88\xcc", b"\0\x26\x42\x42\3")] * 20
    run = sounder(pcap(frames + [ethernet(ip(NEAR, FAR, 50, NOISE))] * 5), MARKER_RULE)
    assert run.summary["hints"] == []
    assert run.counters["decoder.unknown_ethertype"] == 0


@pytest.mark.parametrize(("settings", "opened"), [
    ("{}", {"vxlan": 1, "geneve": 1, "teredo": 2, "gtp": 1}),
    ("{vxlan: {ports: '[8472, 4789]'}, geneve: {ports: 6082}}", {"vxlan": 2, "teredo": 2, "gtp": 1}),
    ("{vxlan: {ports: [8472, 4789]}, teredo: {ports: any}}", {"vxlan": 2, "geneve": 1, "teredo": 2, "gtp": 1}),
    ("{vxlan: {ports: $MIRRORS}, teredo: {ports: $TEREDO_PORTS}}", {"vxlan": 2, "geneve": 1, "teredo": 1, "gtp": 1}),
    ("{vxlan: {enabled: no}, geneve: {enabled: no}, teredo: {enabled: false}, gtp: {enabled: no}}", {}),
])
def test_ports_are_read(sounder: Sounder, tmp_path: Path, settings: str, opened: dict[str, int]) -> None:
    path = tmp_path / "settings.yaml"
    path.write_text(f"vars: {{port-groups: {{MIRRORS: '[$VXLAN_PORTS,8470:8479]'}}}}\ndecoder: {settings}\n")
    marker6 = udp(INSIDE6, OUTSIDE6, b"marker")
    packets = [to_port(4789, VXLAN), to_port(8472, VXLAN), to_port(6081, GENEVE), to_port(3544, marker6),
               to_port(3545, marker6), links.gtp(MARKER)]
    run = sounder(packets, MARKER_RULE, "-c", str(path))
    assert {name: count for name in ("vxlan", "geneve", "teredo", "gtp")
            if (count := run.counters[f"decoder.{name}"])} == opened
    assert run.sids[1] == sum(opened.values())


@pytest.mark.parametrize("ports", ["70000", "$NO_SUCH_PORTS", "[4789"])
def test_wrong_ports_are_refused(sounder: Sounder, ports: str) -> None:
    assert "decoder.vxlan.ports" in sounder([MARKER], MARKER_RULE, "--set", f"decoder.vxlan.ports={ports}",
                                            status=1).stderr
