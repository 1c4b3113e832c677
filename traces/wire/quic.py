"""QUIC's long packets, protected as RFC 9001 and RFC 9369 say."""

import ctypes
import hmac
import struct

V1, V2, DRAFT_29 = 1, 0x6B3343CF, 0xFF00001D
SALTS = {V1: "38762cf7f55934b34d179ae6a4c80cadccbb7f0a", V2: "0dede3def700a6db819381be6e269dcbf9bd2ed9",
         DRAFT_29: "afbfec289993d24c9e9786f19c6111e04390a899"}


def encrypt(mode: str, key: bytes, nonce: bytes | None, header: bytes, plain: bytes) -> bytes:
    """AES-128 from the libcrypto that Sounder links; in GCM the tag follows."""
    library = ctypes.CDLL("libcrypto.so.3")
    library.EVP_CIPHER_CTX_new.restype = library.EVP_get_cipherbyname.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.EVP_CIPHER_CTX_new())
    cipher = ctypes.c_void_p(library.EVP_get_cipherbyname(f"aes-128-{mode}".encode()))
    out, tag, length = ctypes.create_string_buffer(len(plain)), ctypes.create_string_buffer(16), ctypes.c_int()
    assert library.EVP_EncryptInit(context, cipher, key, nonce)
    if nonce:
        assert library.EVP_EncryptUpdate(context, None, ctypes.byref(length), header, len(header))
    assert library.EVP_EncryptUpdate(context, out, ctypes.byref(length), plain, len(plain))
    if nonce:
        get_tag = 0x10
        assert library.EVP_EncryptFinal(context, tag, ctypes.byref(length))
        assert library.EVP_CIPHER_CTX_ctrl(context, get_tag, len(tag), tag)
    library.EVP_CIPHER_CTX_free(context)
    return out.raw + (tag.raw if nonce else b"")


def expand(secret: bytes, label: bytes, length: int) -> bytes:
    info = struct.pack(">HB", length, 6 + len(label)) + b"tls13 " + label + b"\0\1"
    return hmac.digest(secret, info, "sha256")[:length]


def long_header(first: int, version: int, destination: bytes, source: bytes = b"") -> bytes:
    return struct.pack(">BIB", first, version, len(destination)) + destination + bytes([len(source)]) + source


def crypto(data: bytes, offset: int = 0) -> bytes:
    return struct.pack(">BHH", 6, 0x4000 | offset, 0x4000 | len(data)) + data


def initial(keys_id: bytes, frames: bytes, version: int = V1, *, to: bytes | None = None, side: bytes = b"client",
            number: int = 0, width: int = 4, token: bytes = b"") -> bytes:
    """Only the last `width` bytes of `number` are sent."""
    secret = expand(hmac.digest(bytes.fromhex(SALTS[version]), keys_id, "sha256"), side + b" in", 32)
    label = b"quicv2 " if version == V2 else b"quic "
    frames, sent = frames.ljust(1170, b"\0"), number.to_bytes(8, "big")[-width:]
    header = long_header((0xD0 if version == V2 else 0xC0) | width - 1, version, keys_id if to is None else to)
    header += bytes([len(token)]) + token + struct.pack(">H", 0x4000 | width + len(frames) + 16)
    nonce = (int.from_bytes(expand(secret, label + b"iv", 12), "big") ^ number).to_bytes(12, "big")
    sealed = encrypt("gcm", expand(secret, label + b"key", 16), nonce, header + sent, frames)
    mask = encrypt("ecb", expand(secret, label + b"hp", 16), None, b"", (sent + sealed)[4:20])
    return bytes([header[0] ^ mask[0] & 15]) + header[1:] + bytes(a ^ b for a, b in zip(sent, mask[1:])) + sealed


def retry(new_id: bytes, version: int = V1) -> bytes:
    """Its integrity tag is wrong, as a forger's may be."""
    return long_header(0xC0 if version == V2 else 0xF0, version, b"", new_id) + b"token" + bytes(16)


def negotiation(first_id: bytes, offered: int) -> bytes:
    return long_header(0xC0, 0, b"", first_id) + struct.pack(">I", offered)
