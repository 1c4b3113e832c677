"""Live capture gives what a replay gives: offloads, the fan-out, filters and the carrier."""

import socket
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from daemon_rig import Rig, Sensor, datagrams, output_of, process_status, rig_fixture, wait_until, word_rule
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from veth import INTERFACE
from wire import ACK, CLIENT, PSH, End, ethernet, fragments, ip, links, pcap, udp
from wire.packets import fragment, parts, sealed

__all__ = ["rig_fixture"]

SOL_PACKET, PACKET_VNET_HDR = 263, 15
MARK_RULE, MARK = word_rule("mark", 99), ethernet(udp(INSIDE, End(OUTSIDE.address, 9), b"mark"))
FANOUT = ("--capture", "fanout", "--threads", "4", "--set", "af-packet.0.ring-size=2048")
CHECKED = ("--set", "stream.checksum-validation=yes")


def play(rig: Rig, frames: list[bytes], *, outgoing: bool = False, offloads: bool = False) -> None:
    """With `offloads`, each frame begins with a virtio header."""
    with (rig.wire.sensor if outgoing else rig.wire.sender).open_socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.setsockopt(SOL_PACKET, PACKET_VNET_HDR, offloads)
        link.bind((INTERFACE, 0))
        for frame in frames:
            link.send(frame)


def finish(rig: Rig, sensor: Sensor, marks: list[bytes] | None = None) -> dict[int, int]:
    """The number of alerts of each rule, once all that was sent has arrived."""
    play(rig, marks or [MARK])
    sensor.wait_for_alerts(99)
    return {sid: count for sid, count in sensor.stop().sids.items() if sid != 99}


def set_gro(rig: Rig) -> None:
    output_of(*rig.wire.sensor.prefix, "ethtool", "-K", INTERFACE, "gro", "on")


def has_gro(rig: Rig) -> bool:
    return "generic-receive-offload: on" in output_of(*rig.wire.sensor.prefix, "ethtool", "-k", INTERFACE)


def offloaded(packet: bytes, segment_size: int = 0, vlans: tuple[int, ...] = ()) -> bytes:
    """A TCP packet as a host hands it to its card, and as GRO leaves it."""
    source, destination, _, body = parts(packet)
    six, start = packet[0] >> 4 == 6, len(packet) - len(body)
    pseudo_header = (packet[8:40] if six else packet[12:20]) + struct.pack(">HH", 6, len(body))
    unfinished = bytes(byte ^ 255 for byte in sealed(b"\0\0", 0, pseudo_header))
    kind = 0 if not segment_size else 4 if six else 1
    header = struct.pack("<BBHHHH", 1, kind, 0, segment_size, 14 + 4 * len(vlans) + start, 16)
    return header + ethernet(ip(source, destination, 6, body[:16] + unfinished + body[18:]), vlans)


SEGMENT_RULES = (MARK_RULE + rule('http.uri; content:"/evil";', 1, "alert http any any -> any any")
                 + rule("dsize:1000;", 2) + rule("dsize:>1000;", 3) + rule("flags:P+;", 4)
                 + rule("tcpv4-csum:invalid;", 5) + rule("tcpv6-csum:invalid;", 6) + rule("ipv4-csum:invalid;", 7))


@pytest.mark.parametrize(("capture", "client", "server", "vlans"), [
    ("afpacket", INSIDE, OUTSIDE, ()), ("afpacket", INSIDE6, OUTSIDE6, (7,)), ("fanout", INSIDE, OUTSIDE, ()),
    ("pcap", INSIDE, OUTSIDE, ())])
def test_merged_segments_are_those_of_the_wire(rig: Rig, capture: str, client: End, server: End,
                                               vlans: tuple[int, ...]) -> None:
    set_gro(rig)
    if capture == "pcap":
        rig.wire.sender.ip(f"link set {INTERFACE} mtu 1040")
        rig.wire.sensor.ip(f"link set {INTERFACE} mtu 1040")
    sensor = rig.start("--capture", capture, *CHECKED, "--set", "capture.disable-offloading=no", rules=SEGMENT_RULES)
    talk, request = connection(client, server), b"GET /evil HTTP/1.1\r\nCookie: %s\r\n\r\n" % (b"c" * 3500)
    play(rig, [ethernet(packet, vlans) for packet in talk.take()])
    play(rig, [offloaded(talk.segment(CLIENT, ACK | PSH, request), 1000, vlans)], offloads=True)
    play(rig, [ethernet(talk.segment(CLIENT, ACK, b"GET /good"), vlans)])
    assert has_gro(rig)
    assert finish(rig, sensor) == {1: 1, 2: 3, 4: 1}
    assert sensor.run.counters["capture.merged_frames"] == 1


@pytest.mark.parametrize("wrap", [lambda packet: packet, links.ip_in_ip, links.gre], ids=["plain", "ip-in-ip", "gre"])
def test_what_gro_merges_is_split_again(rig: Rig, wrap: Callable[[bytes], bytes]) -> None:
    set_gro(rig)
    output_of(*rig.wire.sender.prefix, "ethtool", "-K", INTERFACE, "tso", "off")
    output_of(*rig.wire.sensor.prefix, "sh", "-c", f"echo 500000000 > /sys/class/net/{INTERFACE}/gro_flush_timeout")
    sensor = rig.start(*CHECKED, "--set", "capture.disable-offloading=no", rules=SEGMENT_RULES)
    talk = connection().ask(b"GET /evil HTTP/1.1\r\nCookie: %s\r\n\r\n" % (b"c" * 3500), 1000)
    packets = [wrap(packet) for packet in talk.packets]
    rig.send(packets)
    sensor.wait_for_alerts(1)
    assert finish(rig, sensor) == rig.sounder(packets, SEGMENT_RULES, *CHECKED).sids
    assert sensor.run.counters["capture.merged_frames"] > 0


def test_a_merged_frame_may_fill_several_blocks(rig: Rig) -> None:
    sensor = rig.start(*CHECKED, rules=MARK_RULE + rule('flow:only_stream; content:"the end";') + rule("dsize:>9;", 2))
    talk = connection()
    rig.send(talk.take())
    play(rig, [offloaded(talk.segment(CLIENT, ACK | PSH, b"x" * 26993 + b"the end"), 9)], offloads=True)
    assert finish(rig, sensor) == {1: 1}
    assert sensor.run.counters["decoder.pkts"] == 3 + 3000 + 1


@pytest.mark.parametrize(("capture", "outgoing"), [("afpacket", False), ("afpacket", True), ("pcap", True)])
def test_a_checksum_left_to_the_card_is_not_wrong(rig: Rig, capture: str, outgoing: bool) -> None:
    rig.wire.sensor.ip(f"link set {INTERFACE} address 02:00:00:00:00:01")
    sensor = rig.start("--capture", capture, *CHECKED, rules=SEGMENT_RULES)
    play(rig, [offloaded(connection().segment(CLIENT, ACK | PSH, b"hello"))], outgoing=outgoing, offloads=True)
    assert finish(rig, sensor) == {4: 1}


@pytest.mark.parametrize("capture", ["afpacket", "pcap"])
def test_a_checksum_that_only_looks_unfinished_is_wrong(rig: Rig, capture: str) -> None:
    sensor = rig.start("--capture", capture, *CHECKED, rules=SEGMENT_RULES)
    play(rig, [offloaded(connection().segment(CLIENT, ACK, b"hello"))[10:]])
    assert finish(rig, sensor) == {5: 1}


@pytest.mark.parametrize("killed", [False, True])
def test_offloads_are_off_until_the_end(rig: Rig, killed: bool) -> None:
    set_gro(rig)
    command, logs = rig.command(MARK_RULE, "--user", "nobody")
    for folder in logs, logs.parent:
        folder.chmod(0o777)
    sensor = rig.launch(command, logs)
    assert not has_gro(rig)
    if killed:
        sensor.process.kill()
        wait_until(lambda: has_gro(rig))
    else:
        sensor.stop()
        assert has_gro(rig) and "offloads" not in sensor.messages


def start_with(rig: Rig, capabilities: str) -> Sensor:
    """As the packaged unit starts it. The last capability lets it use the test's folders."""
    command, logs = rig.command(MARK_RULE, *FANOUT)
    prefix, capabilities = rig.wire.sensor.prefix, capabilities + ",+dac_override"
    return rig.launch([*prefix, "setpriv", "--reuid=nobody", "--no-new-privs", f"--inh-caps={capabilities}",
                       f"--ambient-caps={capabilities}", *command[len(prefix):]], logs,
                      {"XDG_CACHE_HOME": str(rig.folder)})


def test_a_service_gives_up_the_capability_for_offloads(rig: Rig) -> None:
    set_gro(rig)
    sensor, net_admin = start_with(rig, "+net_raw,+net_admin"), 1 << 12
    pid = sensor.process.pid
    (restorer,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert not has_gro(rig)
    assert not int(process_status(pid)["CapPrm"], 16) & net_admin
    wait_until(lambda: int(process_status(restorer)["CapPrm"], 16) == net_admin)
    subprocess.run(["kill", restorer], check=True)
    assert finish(rig, sensor) == {} and has_gro(rig)


def test_offloads_that_stay_on_get_a_hint(rig: Rig) -> None:
    set_gro(rig)
    assert f"ethtool -K {INTERFACE} gro off" in start_with(rig, "+net_raw").messages


def other_ends(tunnelled: bytes) -> bytes:
    """The same tunnel between two other hosts, and without UDP's checksum."""
    _, _, protocol, body = parts(tunnelled)
    return ip("192.0.2.77", "192.0.2.140", protocol, body[:6] + b"\0\0" + body[8:] if protocol == 17 else body)


def gtp(packet: bytes) -> bytes:
    """With the extension that 5G adds."""
    header = struct.pack(">BBHI", 0x34, 255, len(packet) + 8, 1) + bytes.fromhex("00000085 01100900")
    return udp(End(links.NEAR, 2152), End(links.FAR, 2152), header + packet)


def tunnel(wrap: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
    return lambda packet: ethernet(other_ends(wrap(packet)))


WRAPPINGS: dict[str, Callable[[bytes], bytes]] = {
    "vlans": lambda packet: ethernet(packet, (1, 2, 3)), "mpls": links.mpls, "pppoe": links.pppoe, "nsh": links.nsh,
    "vxlan": tunnel(links.vxlan), "geneve": tunnel(links.geneve), "gre": tunnel(links.gre),
    "ip-in-ip": tunnel(links.ip_in_ip), "gtp": tunnel(gtp),
    "ip-in-ipv6": lambda packet: ethernet(links.ip_in_ip(packet, "2001:db8:7::1", "2001:db8:7::2")),
    "nested": tunnel(lambda packet: links.erspan(links.vxlan(links.gre(packet)), 2)),
    **{f"erspan{kind}": tunnel(lambda packet, kind=kind: links.erspan(packet, kind)) for kind in (1, 2, 3)},
}
PAIR_RULES = (MARK_RULE + rule('content:"ask"; flowbits:set,asked; flowbits:noalert;', 1, "alert udp any any -> any 7")
              + rule('content:"answer"; flowbits:isset,asked;', 2, "alert udp any 7 -> any any"))


def test_fanout_keeps_both_directions_together(rig: Rig) -> None:
    """Each question comes plain, and its answer wrapped, in fragments, or from this host."""
    ways = {name: lambda packet, wrap=wrap: [wrap(packet)] for name, wrap in WRAPPINGS.items()}
    ways["fragments"] = lambda packet: [ethernet(piece) for piece in fragments(packet, 16)]
    ways["outgoing"] = lambda packet: [links.mpls(packet)]
    ways["teredo"] = lambda packet: [ethernet(links.teredo(packet) if packet[0] >> 4 == 6 else packet)]
    sensor = rig.start(*FANOUT, rules=PAIR_RULES)
    for number, (name, way) in enumerate(ways.items()):
        for host in range(1, 9):
            for client, server in (f"10.0.{number}.{host}", "10.9.9.9"), (f"2001:db8:{number}::{host}", "2001:db8::9"):
                ends = End(client, 1000 + number), End(server, 7)
                play(rig, [ethernet(udp(*ends, b"ask"))])
                play(rig, way(udp(*reversed(ends), b"answer" + b"." * 30)), outgoing=name == "outgoing")
    finish(rig, sensor)
    ports = [alert["dest_port"] for alert in sensor.run.alerts if alert["alert"]["signature_id"] == 2]
    assert {name: ports.count(1000 + number) for number, name in enumerate(ways)} == dict.fromkeys(ways, 16)


def test_fanout_spreads_a_tunnel_over_all_rings(rig: Rig) -> None:
    sensor = rig.start(*FANOUT, "--set", "decoder.vxlan.ports=[8472,4780:4790]", rules=MARK_RULE)
    rig.send([links.vxlan(udp(End(f"10.0.0.{host}", 5), End(f"10.0.1.{100 - host}", 6), b"x")) for host in range(64)])
    finish(rig, sensor)
    assert sensor.run.counters["flow.total"] == 64 + 1 + 1
    assert sensor.run.counters["capture.fanout_rings_used"] == 4


def test_fanout_leaves_fragments_as_they_came(rig: Rig) -> None:
    rules = MARK_RULE + word_rule("apple", 1) + rule("fragbits:M;", 2, "alert ip any any -> any any")
    whole = udp(INSIDE, OUTSIDE, b"." * 19 + b"apple" + b"." * 16)
    packets = [fragment(whole, 0, 24), fragment(whole, 16, 40), fragment(whole, 40, 48), fragment(whole, 0, 24, 2)]
    sensor = rig.start(*FANOUT, rules=rules)
    rig.send(packets)
    assert finish(rig, sensor) == {1: 1, 2: 3}


@pytest.mark.parametrize("enters", [True, False])
def test_fanout_and_fragmented_tunnels(rig: Rig, enters: bool) -> None:
    sensor = rig.start(*FANOUT, "--set", f"capture.fanout-enters-tunnels={'yes' if enters else 'no'}", rules=PAIR_RULES)
    for host in range(16):
        ends = End(f"10.0.0.{host}", 1000), End("10.9.9.9", 7)
        rig.send([links.gre(udp(*ends, b"ask")), *fragments(links.gre(udp(*reversed(ends), b"answer")), 24, host)])
    found = finish(rig, sensor)
    assert sensor.run.counters["capture.fragmented_tunnel_packets"] == 16
    assert ("tunnel packets arrive in fragments" in sensor.messages) == enters
    assert enters or found == {2: 16}


def skip_unless_built(rig: Rig, capture: str) -> None:
    asked = subprocess.run([rig.sounder.binary, "--capture", "xdp", "-V"], capture_output=True, check=False)
    if capture == "xdp" and b"no way to capture" in asked.stderr:
        pytest.skip("built without XDP")


TAGS = [(), (7,), (8,), (7, 9)]
FILTERS = {"udp port 8000": [0, 1, 2, 3], "not udp port 8000": [], "len = 60 and udp[8] = 0x61": [0, 1, 2, 3],
           "not vlan": [0], "vlan 7": [1, 3], "vlan and udp": [1, 2], "vlan and vlan 9 and port 8000": [3],
           "udp or vlan 8": [0, 2]}


@pytest.mark.parametrize("capture", ["replay", "afpacket", "pcap", "xdp"])
def test_a_filter_has_one_meaning_on_tagged_frames(rig: Rig, capture: str) -> None:
    skip_unless_built(rig, capture)
    for end in rig.wire:
        end.ip(f"link set {INTERFACE} mtu 1500")
    frames = [ethernet(packet, tags) for packet, tags in zip(datagrams("apple" + "." * 13, len(TAGS)), TAGS)]
    rules, mark = MARK_RULE + word_rule("apple", 1), b"\2\0\0\0\0\x99" + MARK[6:]
    for expression, expected in FILTERS.items():
        whole = f"ether dst 02:00:00:00:00:99 or ({expression})"
        if capture == "replay":
            run = rig.sounder(pcap(frames), rules, whole)
        else:
            sensor = rig.start("--capture", capture, "--set", "af-xdp.0.ring-size=64", whole, rules=rules)
            play(rig, frames)
            finish(rig, sensor, [mark])
            run = sensor.run
        found = [alert["src_port"] - 1024 for alert in run.alerts if alert["alert"]["signature_id"] == 1]
        assert sorted(found) == expected, expression


def test_a_filter_that_fits_the_kernel_only_once_is_taken(rig: Rig) -> None:
    """The kernel's limit varies, so the filter grows by half until it meets it."""
    terms, messages = 32, ""
    while "only one VLAN tag" not in messages:
        others = " or ".join(f"ether[{place}:4] = {place}" for place in range(20, 20 + terms))
        sensor = rig.start(f"udp or {others}", rules=MARK_RULE)
        assert finish(rig, sensor) == {}
        terms, messages = terms * 3 // 2, sensor.messages


@pytest.mark.parametrize("word", ["inbound", "outbound"])
def test_a_direction_is_refused_where_frames_have_none(sounder: Sounder, word: str) -> None:
    assert word in sounder(datagrams("apple"), MARK_RULE, word, status=1).stderr


def test_a_direction_is_refused_under_xdp(rig: Rig) -> None:
    skip_unless_built(rig, "xdp")
    assert "inbound" in rig.refusal("--capture", "xdp", "inbound")


@pytest.mark.parametrize("capture", ["afpacket", "pcap"])
def test_a_direction_is_honoured_live(rig: Rig, capture: str) -> None:
    sensor = rig.start("--capture", capture, "inbound", rules=MARK_RULE + word_rule("apple", 1))
    play(rig, [ethernet(packet) for packet in datagrams("apple", 2)], outgoing=True)
    rig.send(datagrams("apple", 3))
    assert finish(rig, sensor) == {1: 3}


def test_an_interface_without_carrier_is_not_up(rig: Rig) -> None:
    sensor = rig.start()
    rig.wire.sender.ip(f"link set {INTERFACE} down")
    sensor.wait_for_message("has no carrier")
    assert not sensor.ask("overview")["interfaces"][0]["up"]
    rig.wire.sender.ip(f"link set {INTERFACE} up")
    sensor.wait_for_message("has a carrier")
    assert sensor.ask("overview")["interfaces"][0]["up"]
    assert sensor.counter("capture.errors") == 1
