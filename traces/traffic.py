"""Harmless traffic. Each kind of flow gives its packets in order."""

import gzip
import random
import struct
import zlib
from collections.abc import Iterator

from wire import SYN, Conversation, End, fragments, icmp, messages, quic, tcp, udp

WORDS = ("the of and to in is for with on as by at from that this be are or it not can will "
         "network packet stream sensor river valley morning harvest window garden letter market "
         "station history weather journey kitchen library mountain island bridge forest").split()
RESOLVER = End("10.0.0.53", 53)
TLS_RECORD_HEADER = 5  # bytes; QUIC carries a handshake without it
Flow = Iterator[bytes]


def stable_gzip(data: bytes) -> bytes:
    """Stored, not compressed, so the bytes are the same with every version of zlib."""
    block = struct.pack("<BHH", 1, len(data), len(data) ^ 0xFFFF) + data
    return b"\x1f\x8b\x08" + bytes(7) + block + struct.pack("<II", zlib.crc32(data), len(data))


class Traffic:
    """A site's users and the servers that they visit."""

    def __init__(self, seed: int, small: bool = False) -> None:
        self.random = random.Random(seed)
        self.longest = 2_000 if small else 200_000
        self.text = "".join(self._paragraph() for _ in range(self.longest // 100)).encode()
        # Compressing each page anew would take most of the time.
        pages = [self.prose(self.length()) for _ in range(64)]
        self.zipped = [stable_gzip(page) if small else gzip.compress(page, 6, mtime=0) for page in pages]

    def _paragraph(self) -> str:
        link, words = self.random.choice(WORDS), " ".join(self.random.choices(WORDS, k=40))
        return f'<p><a href="/{link}/{self.random.randrange(10000)}.html">{link}</a> {words}.</p>\n'

    def length(self) -> int:
        """Most are short, and the few long ones carry most of the bytes."""
        return 100 + (self.random.randrange(self.longest) >> self.random.randrange(6))

    def prose(self, length: int) -> bytes:
        start = self.random.randrange(len(self.text) - length)
        return self.text[start : start + length]

    def name(self) -> str:
        return f"{self.random.choice(WORDS)}{self.random.randrange(100)}.example.com"

    def ends(self, port: int) -> tuple[End, End]:
        number = self.random.randrange
        client, server = f"10.1.{number(16)}.{number(1, 255)}", f"198.18.{number(16)}.{number(1, 255)}"
        if number(10) == 0:
            client, server = f"2001:db8:1::{number(1, 4096):x}", f"2001:db8:2::{number(1, 4096):x}"
        return End(client, number(32768, 61000)), End(server, port)

    def connect(self, port: int) -> Conversation:
        first_seq = (self.random.getrandbits(32), self.random.getrandbits(32))
        return Conversation(*self.ends(port), first_seq).open()

    def _response(self) -> bytes:
        kind = self.random.randrange(4)
        if kind == 0:
            return messages.http_response(self.random.randbytes(self.length()), kind="image/jpeg")
        if kind == 1:
            return messages.http_response(self.prose(self.length()))
        return messages.http_response(self.random.choice(self.zipped), "Content-Encoding: gzip")

    def http(self) -> Flow:
        talk, host = self.connect(80), self.name()
        for _ in range(self.random.randint(1, 4)):
            target = "/{}/{}?page={}".format(*self.random.choices(WORDS, k=2), self.random.randrange(100))
            talk.ask(messages.http_request(target, "Accept-Encoding: gzip", host=host)).answer(self._response())
        yield from talk.close().packets

    def _encrypted(self, length: int) -> bytes:
        return b"".join(messages.tls_record(messages.TLS_DATA, self.random.randbytes(min(length - at, 16384)))
                        for at in range(0, length, 16384))

    def tls(self) -> Flow:
        talk = self.connect(443).ask(messages.tls_client_hello(self.name(), self.random.randbytes(32)))
        talk.answer(messages.tls_server_hello(self.random.randbytes(32)) + self._encrypted(1200))
        talk.ask(messages.tls_record(messages.TLS_CHANGE_CIPHER, b"\1") + self._encrypted(400))
        yield from talk.answer(self._encrypted(self.length())).close().packets

    def quic(self) -> Flow:
        """Real Initial packets, and then short ones of noise, with an acknowledgement for every fourth."""
        noise, (client, server) = self.random.randbytes, self.ends(443)
        first_id = noise(8)
        yield udp(client, server, quic.initial(first_id, quic.crypto(
            messages.tls_client_hello(self.name(), noise(32))[TLS_RECORD_HEADER:])))
        yield udp(server, client, quic.initial(first_id, quic.crypto(
            messages.tls_server_hello(noise(32))[TLS_RECORD_HEADER:]), to=b"", side=b"server"))
        for number in range(1 + self.length() // 1200):
            if number % 4 == 0:
                yield udp(client, server, b"\x43" + first_id + noise(32))
            yield udp(server, client, b"\x43" + noise(1250))

    def dns(self) -> Flow:
        client = End(f"10.1.0.{self.random.randrange(1, 255)}", self.random.randrange(32768, 61000))
        query = messages.dns_query(self.name(), ident=self.random.getrandbits(16))
        yield udp(client, RESOLVER, query)
        yield udp(RESOLVER, client, messages.dns_answer(query, "198.18.0.1"))

    def ssh(self) -> Flow:
        talk = self.connect(22).answer(b"SSH-2.0-OpenSSH_9.2\r\n").ask(b"SSH-2.0-OpenSSH_9.6\r\n")
        new_keys = struct.pack(">IBB10x", 12, 10, 21)
        talk.ask(new_keys).answer(new_keys)
        for _ in range(self.random.randint(2, 40)):
            talk.ask(self.random.randbytes(36)).answer(self.random.randbytes(self.random.randint(36, 600)))
        yield from talk.close().packets

    def mail(self) -> Flow:
        talk = self.connect(25).answer(b"220 mail.example.com ESMTP\r\n")
        for command in (b"EHLO client.example.org", b"MAIL FROM:<pat@example.org>", b"RCPT TO:<sam@example.com>"):
            talk.ask(command + b"\r\n").answer(b"250 OK\r\n")
        letter = self.prose(self.length()).replace(b"\n", b"\r\n")
        talk.ask(b"DATA\r\n").answer(b"354 Go on\r\n").ask(b"Subject: News\r\n\r\n" + letter + b"\r\n.\r\n")
        yield from talk.answer(b"250 OK\r\n").ask(b"QUIT\r\n").answer(b"221 Bye\r\n").close().packets

    def media(self) -> Flow:
        """RTP-like datagrams, the last of which is fragmented."""
        ends = self.ends(5004)
        for number in range(self.random.randint(10, 200)):
            yield udp(*ends, struct.pack(">HH", 0x8000, number) + self.random.randbytes(168))
        yield from fragments(udp(*ends, b"\x80" + self.random.randbytes(3000)), 1400, self.random.getrandbits(16))

    def ping(self) -> Flow:
        client, server = (end.address for end in self.ends(0))
        request, reply = (128, 129) if ":" in client else (8, 0)
        yield icmp(client, server, request, bytes(range(56)))
        yield icmp(server, client, reply, bytes(range(56)))

    def elephant(self) -> Flow:
        """One connection that never ends."""
        talk = self.connect(9000)
        while True:
            yield from talk.answer(self.prose(self.longest // 2) + self.random.randbytes(self.longest // 2)).take()

    def flood(self) -> Flow:
        """Small packets, each from a forged address of its own."""
        while True:
            bits = self.random.getrandbits(40).to_bytes(5, "big")
            source = End(f"100.{64 + bits[0] % 64}.{bits[1]}.{bits[2]}", 1024 + bits[3] * 200)
            if bits[4] % 4:
                yield tcp(source, End("10.0.0.80", 80), SYN, seq=self.random.getrandbits(32))
            else:
                yield udp(source, End("10.0.0.80", 9999), self.random.randbytes(18))
