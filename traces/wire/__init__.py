"""Builds traffic in a few readable lines, for tests and for generated traces.

    talk = Conversation(End("10.0.0.5", 40000), End("198.51.100.7", 80))
    talk.open().ask(b"hello").answer(b"goodbye").close()
    Path("talk.pcap").write_bytes(pcap(map(ethernet, talk.packets)))

A *packet* is bytes that begin with an IP header, and a *frame* is a packet in a link layer.

packets       IP, TCP, UDP, ICMP, SCTP and fragments
links         link layers and tunnels
conversation  TCP connections
messages      HTTP, DNS and TLS
quic          QUIC's long packets
files         pcap and pcapng
"""

from .conversation import CLIENT, SERVER, Conversation, cut
from .files import pcap, pcapng
from .links import ethernet
from .packets import ACK, FIN, PSH, RST, SYN, URG, End, fragments, icmp, ip, sctp, tcp, udp

__all__ = [
    "ACK", "CLIENT", "FIN", "PSH", "RST", "SERVER", "SYN", "URG", "Conversation", "End",
    "cut", "ethernet", "fragments", "icmp", "ip", "pcap", "pcapng", "sctp", "tcp", "udp",
]  # fmt: skip
