"""QUIC clients that start over, forgeries that say they should, and shortened packet numbers."""

import pytest
from harness import INSIDE, OUTSIDE, Run, Sounder, rule
from wire import End, udp
from wire.messages import tls_client_hello, tls_server_hello
from wire.quic import DRAFT_29, V1, V2, crypto, initial, long_header, negotiation, retry

HEADER = "alert quic any any -> any any"
RULES = (rule('flow:to_server; quic.sni; content:"evil.example";', 1, HEADER)
         + rule('flow:to_client; ja3s.string; content:"771,";', 2, HEADER))
SERVER = End(OUTSIDE.address, 443)
EVIL, DECOY = tls_client_hello("evil.example")[5:], tls_client_hello("good.example")[5:]
HEAD, TAIL = crypto(EVIL[:40]), crypto(EVIL[40:], 40)
ANSWER = crypto(tls_server_hello()[5:])
FIRST, SECOND, PING = b"first-id", b"a-second-id", b"\1"
each_version = pytest.mark.parametrize("version", [V1, V2, DRAFT_29])


def up(datagram: bytes) -> bytes:
    return udp(INSIDE, SERVER, datagram)


def down(datagram: bytes) -> bytes:
    return udp(SERVER, INSIDE, datagram)


def check(run: Run, sids: dict[int, int]) -> None:
    assert run.sids == sids
    assert not [name for name, count in run.counters.items() if name.startswith("quic.") and count]


@each_version
@pytest.mark.parametrize("seen", [(0, 1), (0,), (1,)])
def test_after_an_unknown_version(sounder: Sounder, version: int, seen: tuple[int, ...]) -> None:
    opening = up(long_header(0xC0, 0x1A2A3A4A, FIRST).ljust(1200, b"\0")), down(negotiation(FIRST, version))
    packets = [opening[at] for at in seen] + [up(initial(SECOND, crypto(EVIL), version)),
                                              down(initial(SECOND, ANSWER, version, side=b"server"))]
    check(sounder(packets, RULES), {1: 1, 2: 1})


@pytest.mark.parametrize("new_id", [FIRST, SECOND])
@pytest.mark.parametrize("first_frames", [crypto(DECOY), crypto(DECOY[:90])], ids=["whole", "part"])
def test_another_hello_in_another_version(sounder: Sounder, new_id: bytes, first_frames: bytes) -> None:
    check(sounder([up(initial(FIRST, first_frames, DRAFT_29)), down(negotiation(FIRST, V1)),
                   up(initial(new_id, TAIL)), up(initial(new_id, HEAD, number=1))], RULES), {1: 1})


def test_a_compatible_version_goes_on(sounder: Sounder) -> None:
    check(sounder([up(initial(FIRST, HEAD)), up(initial(FIRST, TAIL, V2, to=SECOND, number=1)),
                   down(initial(FIRST, ANSWER, V2, side=b"server"))], RULES), {1: 1, 2: 1})


@each_version
@pytest.mark.parametrize("first_hello", [DECOY, EVIL], ids=["another", "same"])
def test_after_a_retry(sounder: Sounder, version: int, first_hello: bytes) -> None:
    check(sounder([up(initial(FIRST, crypto(first_hello), version, number=255)), down(retry(SECOND, version)),
                   up(initial(SECOND, crypto(EVIL), version, token=b"token", number=256, width=1)),
                   down(initial(SECOND, ANSWER, version, side=b"server"))], RULES),
          {1: 2 if first_hello == EVIL else 1, 2: 1})


def test_a_retry_gives_the_keys_of_the_server(sounder: Sounder) -> None:
    check(sounder([down(retry(SECOND)), down(initial(SECOND, ANSWER, side=b"server"))], RULES), {2: 1})


@pytest.mark.parametrize("forged", [
    down(retry(SECOND)), down(negotiation(FIRST, V2)), up(initial(SECOND, crypto(DECOY))),
    up(b"\xc3Q046\x50" + bytes(20)), up(initial(FIRST, PING, number=2**31)),
    down(initial(FIRST, ANSWER, side=b"server"))], ids=["retry", "negotiation", "hello", "google", "number", "answer"])
def test_a_forgery_inside_a_hello_hides_nothing(sounder: Sounder, forged: bytes) -> None:
    run = sounder([up(initial(FIRST, HEAD)), forged, up(initial(FIRST, TAIL, number=1, width=1))], RULES)
    assert run.sids[1] == 1


@pytest.mark.parametrize("first", [DECOY, b"\1\0\0\1x", EVIL], ids=["decoy", "malformed", "same"])
def test_a_second_hello_under_the_same_keys(sounder: Sounder, first: bytes) -> None:
    run = sounder([up(initial(FIRST, crypto(first))), up(initial(FIRST, crypto(EVIL), number=1))], RULES)
    assert run.sids == {1: 1}


@pytest.mark.parametrize("before, number, width", [(255, 256, 1), (0x1F0, 0x26F, 1), (0x205, 0x1FE, 1),
                                                   (0xA82F30EA, 0xA82F9B32, 2), (2**32 - 1, 2**32, 3)])
def test_shortened_packet_numbers(sounder: Sounder, before: int, number: int, width: int) -> None:
    check(sounder([up(initial(FIRST, HEAD, number=before)), up(initial(FIRST, TAIL, number=number, width=width)),
                   down(initial(FIRST, ANSWER, side=b"server", width=1))], RULES), {1: 1, 2: 1})


@pytest.mark.parametrize("before, after, found", [(0, 20, 1), (1, 2, 1), (1, 3, 0)])
def test_attempts_are_bounded(sounder: Sounder, before: int, after: int, found: int) -> None:
    others = [up(initial(b"other-%02d" % n, PING)) for n in range(before + after)]
    run = sounder([*others[:before], up(initial(FIRST, HEAD)), *others[before:],
                   up(initial(FIRST, TAIL, number=1))], RULES)
    assert (run.sids[1], run.counters["quic.too_many_attempts"]) == (found, 1 - found)
