"""decode-event and stream-event."""

from collections.abc import Callable

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from wire import ACK, CLIENT, FIN, RST, SERVER, SYN, Conversation, ip, tcp
from wire.files import pcap
from wire.links import ethernet

Talk = Callable[[], list[bytes]]


def after(talk: Conversation, side: int, flags: int, data: bytes = b"", seq: int = 0, ack: int = 0) -> list[bytes]:
    """The talk, then a packet whose numbers are off by so much."""
    return [*talk.packets, tcp(talk.ends[side], talk.ends[1 - side], flags, data, seq=talk.next_seq[side] + seq,
                               ack=talk.next_seq[1 - side] + ack if flags & ACK else ack)]


def syn() -> Conversation:
    return Conversation(INSIDE, OUTSIDE).step(CLIENT, SYN)


def synack() -> Conversation:
    return syn().step(SERVER, SYN | ACK)


FAR = 1 << 20
STREAMS: dict[str, Talk] = {
    "3whs_synack_with_wrong_ack": lambda: after(syn(), SERVER, SYN | ACK, ack=9),
    "3whs_synack_in_wrong_direction": lambda: after(syn(), CLIENT, SYN | ACK),
    "3whs_syn_flood": lambda: syn().packets * 12,
    "3whs_synack_resend_with_different_ack": lambda: after(synack(), SERVER, SYN | ACK, seq=-1, ack=9),
    "3whs_right_seq_wrong_ack_evasion": lambda: after(synack(), CLIENT, ACK, ack=9),
    "3whs_wrong_seq_wrong_ack": lambda: after(synack(), CLIENT, ACK, seq=9, ack=9),
    "3whs_ack_in_wrong_dir": lambda: after(synack(), SERVER, ACK),
    "3whs_ack_data_inject": lambda: after(synack(), SERVER, ACK, b"data"),
    "4whs_synack_with_wrong_ack": lambda: after(syn().step(SERVER, SYN), CLIENT, SYN | ACK, seq=-1, ack=9),
    "est_syn_toclient": lambda: after(connection(), SERVER, SYN, seq=-1),
    "est_synack_toserver": lambda: after(connection(), CLIENT, SYN | ACK, seq=-1),
    "est_invalid_ack": lambda: after(connection(), CLIENT, ACK, ack=FAR),
    "pkt_invalid_ack": lambda: after(connection(), CLIENT, ACK, ack=FAR),
    "est_packet_out_of_window": lambda: after(connection(), CLIENT, ACK, b"data", seq=FAR),
    "pkt_spurious_retransmission": lambda: after(connection().ask(b"data").answer(b"a"), CLIENT, ACK, b"data", seq=-4),
    "pkt_broken_ack": lambda: after(connection(), CLIENT, RST, ack=5),
    "fin_syn": lambda: after(connection(), CLIENT, SYN | FIN),
    "fin_out_of_window": lambda: after(connection(), CLIENT, FIN | ACK, seq=FAR),
    "closewait_invalid_ack": lambda: after(connection().step(CLIENT, FIN | ACK), SERVER, ACK, ack=FAR),
    "fin1_fin_wrong_seq": lambda: after(connection().step(SERVER, FIN | ACK), CLIENT, FIN | ACK, seq=FAR),
    "rst_invalid_ack": lambda: after(connection(), CLIENT, RST | ACK, ack=FAR),
    "rst_but_no_session": lambda: [tcp(INSIDE, OUTSIDE, RST)],
    "suspected_rst_inject": lambda: after(connection().step(SERVER, RST | ACK), SERVER, ACK, b"data"),
}
STREAM_RULES = "".join(rule(f"stream-event:{name};", sid) for sid, name in enumerate(STREAMS, 1))


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_event_is_raised_by_its_packet(sounder: Sounder, name: str) -> None:
    packets = STREAMS[name]()
    run = sounder(packets, rule(f"stream-event:{name};"), "--init-errors-fatal")
    assert [alert["pcap_cnt"] for alert in run.alerts] == [len(packets)]


def test_a_sound_connection_raises_none(sounder: Sounder) -> None:
    packets = connection().ask(bytes(9000)).answer(bytes(200000)).close().packets
    assert not sounder(packets, STREAM_RULES, "--init-errors-fatal").alerts


def test_there_is_no_audit_unless_a_rule_asks(sounder: Sounder) -> None:
    packets = STREAMS["est_invalid_ack"]()
    assert sounder(packets, STREAM_RULES).counters["stream.est_invalid_ack"] == 1
    assert sounder(packets, rule('content:"a";')).counters["stream.est_invalid_ack"] == 0


def link(kind: str, body: str = "") -> bytes:
    return bytes(12) + bytes.fromhex(kind + body)


def four(protocol: int, body: str) -> bytes:
    return ethernet(ip(INSIDE.address, OUTSIDE.address, protocol, bytes.fromhex(body)))


def six(protocol: int, body: str) -> bytes:
    return ethernet(ip(INSIDE6.address, OUTSIDE6.address, protocol, bytes.fromhex(body)))


def with_options(options: str) -> bytes:
    return link("0800", "4600 0018 0000 0000 40fd 0000 0a000001 0a000002" + options)


FRAMES = {
    "ipv4.opt_eol_required": with_options("01010107"),
    "ipv4.opt_malformed": with_options("07030100"),
    "ipv4.opt_invalid": with_options("44040502"),
    "ipv6.hopopts_only_padding": six(0, "3b00 0104 00000000"),
    "ipv6.dstopts_unknown_opt": six(60, "3b00 1e04 00000000"),
    "ipv6.zero_len_padn": six(0, "3b00 0502 0000 0100"),
    "ipv6.ipv4_in_ipv6_too_small": six(4, "4500"),
    "ipv6.ipv6_in_ipv6_wrong_version": six(41, "45" * 40),
    "icmpv6.unknown_type": six(58, "ff00 0000 00000000"),
    "icmpv6.mld_message_with_invalid_hl": six(58, "8200" + "00" * 22),
    "tcp.invalid_optlen": four(6, "00" * 12 + "4002" + "00" * 6),
    "gre.version0_recur": four(47, "0100 0800 45"),
    "gre.version0_hdr_too_big": four(47, "2000 0800 00"),
    "gre.version1_ssr": four(47, "2801 880b 00000000 c021"),
    "pppoe.wrong_code": link("8863", "11ff 0000 0000"),
    "pppoe.malformed_tags": link("8863", "1109 0000 0004 0101 0009"),
    "ppp.ip4_pkt_too_small": link("8864", "1100 0001 0004 0021 4500"),
    "ppp.wrong_type": link("8864", "1100 0001 0002 0022"),
    "ethernet.unknown_ethertype": link("1234"),
    "vlan.unknown_type": link("8100", "0001 1234"),
}


def test_each_frame_raises_its_decode_event(sounder: Sounder) -> None:
    rules = "".join(rule(f"decode-event:{name};", sid, "alert pkthdr any any -> any any")
                    for sid, name in enumerate(FRAMES, 1))
    run = sounder(pcap(FRAMES.values()), rules, "--init-errors-fatal")
    found = [(alert["pcap_cnt"], alert["alert"]["signature_id"]) for alert in run.alerts]
    assert found == [(number, number) for number in range(1, len(FRAMES) + 1)]
