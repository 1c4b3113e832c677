"""Mail over SMTP and POP3, the protocols that are only recognised, and SIP with SDP."""

import base64
import hashlib

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from test_tls_log import logged, session
from wire import End, udp

TEXT = b"see <HTTP://Example.org/a?b> or https://other.example, and http://example.org/a?b again\r\n"
BODY = (b"--b\r\nContent-Transfer-Encoding: base64\r\n\r\n" + base64.encodebytes(TEXT).replace(b"\n", b"\r\n")
        + b"--b\r\nContent-Disposition: attachment; filename=a.exe\r\n\r\nMZ http://not.text\r\n--b--\r\n")
MAIL = (b"Received: first\r\nReceived: second\r\n hop\r\nFrom: a@example.org\r\nCc: b@example.org, c@example.org\r\n"
        b"Subject: hello\r\nX-Mailer: pigeon\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n" + BODY)
MAIL_RULES = ['email.received; content:"second hop";', 'email.cc; content:"c@";', 'email.x_mailer; content:"pigeon";',
              'email.url; content:"example.org/a?b"; bsize:15;',
              'file.data; content:"MZ"; email.subject; content:"hello";',
              f'email.body_md5; content:"{hashlib.md5(BODY).hexdigest()}";']


def dialogue(port: int, *turns: bytes, size: int = 1400) -> list[bytes]:
    talk = connection(server=End(OUTSIDE.address, port))
    for number, data in enumerate(turns):
        talk.send(1 - number % 2, data, size)
    return talk.close().packets


def smtp(size: int = 1400) -> list[bytes]:
    return dialogue(25, b"220 hi\r\n", b"HELO a\r\n", b"250 ok\r\n", b"DATA\r\n", b"354 go\r\n", MAIL + b".\r\n",
                    b"250 ok\r\n", size=size)


def pop3(size: int = 1400) -> list[bytes]:
    return dialogue(110, b"+OK ready\r\n", b"AUTH PLAIN\r\n", b"+ \r\n", b"c2VjcmV0\r\n", b"+OK in\r\n",
                    b"LIST\r\nDELE 9\r\nRETR 1\r\n",
                    b"+OK\r\n1 5\r\n.\r\n-ERR no such\r\n+OK here\r\n" + MAIL + b".\r\n",
                    size=size)


@pytest.mark.parametrize("size", [1400, 7])
@pytest.mark.parametrize("protocol", ["smtp", "pop3"])
def test_mail_keywords(sounder: Sounder, protocol: str, size: int) -> None:
    rules = "".join(rule(options, sid, f"alert {protocol} any any -> any any")
                    for sid, options in enumerate([*MAIL_RULES, 'email.url; content:"not.text";'], 1))
    packets = smtp(size) if protocol == "smtp" else pop3(size)
    assert sounder(packets, rules).sids == dict.fromkeys(range(1, len(MAIL_RULES) + 1), 1)


def test_the_options_of_mail_events(sounder: Sounder) -> None:
    (sounder.folder / "s.yaml").write_text(
        "outputs: [{eve-log: {types: [{smtp: {custom: [received], md5: [body, subject]}}]}}]\n"
        "app-layer: {protocols: {smtp: {mime: {body-md5: yes, log-url-scheme: yes, extract-urls-schemes: [https]}}}}")
    assert sounder(smtp(), rule('content:"never";'), "-c", "s.yaml").events[0]["email"] == {
        "status": "PARSE_DONE", "from": "a@example.org", "cc": ["b@example.org", "c@example.org"],
        "received": ["first", "second hop"], "subject_md5": hashlib.md5(b"hello").hexdigest(),
        "body_md5": hashlib.md5(BODY).hexdigest(), "attachment": ["a.exe"], "url": ["https://other.example,"]}


def test_pop3_pairs_commands_with_responses(sounder: Sounder) -> None:
    events = logged(sounder, pop3(), "pop3")
    assert [(event.get("request", {}).get("command"), event["response"]["status"]) for event in events] == [
        (None, "OK"), ("AUTH", "OK"), ("<SASL DATA>", "OK"), ("LIST", "OK"), ("DELE", "ERR"), ("RETR", "OK")]
    assert events[3]["response"]["data"] == ["1 5"]


@pytest.mark.parametrize(("protocol", "opening"), [
    ("pop3", [b"+OK hi\r\n", b"STLS\r\n", b"+OK\r\n"]), ("imap", [b"* OK hi\r\n", b"a STARTTLS\r\n", b"a OK go\r\n"])])
def test_tls_follows(sounder: Sounder, protocol: str, opening: list[bytes]) -> None:
    assert logged(sounder, session(b"", *opening), "tls")[0]["from_proto"] == protocol


@pytest.mark.parametrize(("port", "first", "sids"), [(23, b"\xff\xfd\x18", {1: 1}), (99, b"\xff\xfd\x18ab", {}),
                                                     (99, b"\xff\xfd\x18\xff\xfb\x01", {1: 1})])
def test_telnet_is_recognised(sounder: Sounder, port: int, first: bytes, sids: dict[int, int]) -> None:
    rules = rule('content:"root";', 1, "alert telnet any any -> any any")
    assert sounder(dialogue(port, first, b"root\r\n"), rules).sids == sids


def test_sip_headers_and_a_session_description(sounder: Sounder) -> None:
    packets = [udp(INSIDE, End(OUTSIDE.address, 5060),
                   b"INVITE sip:b SIP/2.0\r\nVia: one\r\nv: two\r\n\r\nv=0\r\ns=call\r\nt=0 0\r\na=x\r\n"
                   b"m=audio 1\r\nm=video 2\r\ni=slides\r\nc=IN IP4 10.0.0.1\r\na=y\r\n")]
    options = ['sip.via; content:"two";', 'sdp.media.media_info; content:"slide";', 'sdp.attribute; content:"x";',
               'sdp.attribute; content:"y";', 'sdp.connection_data; content:"IN";']
    rules = "".join(rule(each, sid, "alert sip any any -> any any") for sid, each in enumerate(options, 1))
    assert sounder(packets, rules).sids == {1: 1, 2: 1, 3: 1}
    assert logged(sounder, packets, "sip")[0]["sdp"] == {
        "session_name": "call", "attributes": ["x"], "time_descriptions": [{"time": "0 0"}], "media_descriptions": [
            {"media": "audio 1"},
            {"media": "video 2", "media_info": "slides", "connection_data": "IN IP4 10.0.0.1", "attributes": ["y"]}]}
