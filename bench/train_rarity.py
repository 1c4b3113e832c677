#!/usr/bin/python3
"""Writes src/match/rarity_grams.c: how often runs of up to four bytes occur in varied content.

The content comes from Debian packages, which this downloads into the folder that it is given.
Each kind of content weighs the same. None of it is from the benchmark traces or their sources.
"""

import argparse
import base64
import math
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

LONGEST = 4
RAREST = 33  # half bits; rarer runs are left out
BYTES_A_SOURCE = 500_000
BYTES_A_FILE = 16_000

# A package, and its files.
KINDS = {
    "English pages": [("apache2-doc", "**/en/**/*.html"), ("debian-reference-en", "**/*.html"),
                      ("golang-1.19-src", "**/*.html"), ("wordpress", "**/wp-admin/*.php")],
    "pages in other languages": [("debian-handbook", "**/*.html"), ("apache2-doc", "**/*.html")],
    "text": [("iso-codes", "**/*.mo"), ("golang-1.19-src", "**/*.txt"), ("wordpress", "**/*.txt")],
    "scripts": [("wordpress", "**/*.min.js"), ("libjs-jquery-ui", "**/*.js"), ("libjs-vue", "**/*.js"),
                ("libjs-d3", "**/*.js")],
    "styles": [("wordpress", "**/*.css"), ("libjs-bootstrap5", "**/*.css")],
    "data": [("iso-codes", "**/*.json"), ("iso-codes", "**/*.xml"), ("wordpress", "**/*.json"),
             ("wordpress", "**/*.svg"), ("golang-1.19-src", "**/*.json")],
    "mail": [("libpython3.11-testsuite", "**/test_email/data/*.txt")],
    "executables": [("nsis-common", "**/*.dll"), ("nsis-common", "**/Stubs/*"), ("busybox-static", "**/bin/busybox"),
                    ("libz-mingw-w64", "**/*.dll")],
    "compressed": [("debian-handbook", "**/*.png"), ("golang-1.19-src", "**/*.jpeg"), ("apache2-doc", "**/*.gz"),
                   ("debian-reference-en", "**/*.pdf")],
}

# No package holds HTTP as it is on the wire.
HEADERS = (
    b"GET / HTTP/1.1\r\nHost: www.\r\nUser-Agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) "
    b"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/ Safari/537.36 Gecko/20100101 Firefox/ "
    b"(X11; Linux x86_64) (Macintosh; Intel Mac OS X Mozilla/4.0 (compatible; MSIE \r\nAccept: "
    b"text/html,application/xhtml+xml,application/xml;q=0.9,image/webp,*/*;q=0.8\r\n"
    b"Accept: */*\r\nAccept-Language: en-US,en;q=0.5\r\nAccept-Encoding: gzip, deflate, br\r\n"
    b"Connection: keep-alive\r\n\r\nConnection: close\r\nReferer: http://www. https://\r\nCookie: "
    b"\r\nCache-Control: no-cache\r\nPragma: max-age=0\r\nUpgrade-Insecure-Requests: 1\r\n"
    b"If-Modified-Since: If-None-Match: POST / HTTP/1.0\r\n\r\nHost\r\nUser-Agent\r\nAccept\r\n"
    b"Connection\r\nAccept-Encoding\r\nAccept-Language\r\nContent-Type\r\nContent-Length\r\n"
    b"HTTP/1.1 200 OK\r\nServer: nginx Apache\r\nDate: GMT\r\nContent-Type: text/html; "
    b"charset=utf-8\r\nContent-Length: \r\nLast-Modified: \r\nETag: \"\r\nExpires: \r\nVary: \r\n"
    b"Accept-Ranges: bytes\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\nLocation: "
    b"\r\nSet-Cookie: ; path=/ application/json application/octet-stream text/plain image/png "
    b"application/x-www-form-urlencoded multipart/form-data; boundary= Content-Disposition: "
    b"form-data; name=\" filename=\" /index.html /index.php? .css .js .png .jpg .gif .svg .htm "
    b"/images/ /static/ /api/ /favicon.ico .com/ .org/ .net/ google microsoft ")


def unpacked(package: str, folder: Path) -> Path:
    if not (folder / package).exists():
        if not any(folder.glob(f"{package}_*.deb")):
            subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(folder.glob(f"{package}_*.deb")), folder / package], check=True)
    return folder / package


def sample(root: Path, pattern: str) -> bytes:
    """Pieces from evenly spaced places, so that no one file decides."""
    paths = sorted(path for path in root.glob(pattern) if path.is_file() and not path.is_symlink())
    if not paths:
        raise SystemExit(f"{root} has no {pattern}")
    pieces = [(path, at) for path in paths for at in range(0, path.stat().st_size, BYTES_A_FILE)]
    step = max(1, sum(path.stat().st_size for path in paths) // BYTES_A_SOURCE)
    return b"".join(path.read_bytes()[at:at + BYTES_A_FILE] for path, at in pieces[::step])


def shares_of(kinds: list[list[bytes]]) -> dict[bytes, float]:
    shares: dict[bytes, float] = defaultdict(float)
    for sources in kinds:
        for source in sources:
            folded = source.lower()
            counts = Counter(folded[at:at + LONGEST] for at in range(len(folded) - LONGEST + 1))
            weight = 1 / (counts.total() * len(sources) * len(kinds))
            for run, count in counts.items():
                for length in range(1, LONGEST + 1):
                    shares[run[:length]] += count * weight
    return shares


def c_strings(runs: list[bytes]) -> list[str]:
    lines = [""]
    for run in sorted(runs):
        spelt = "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in run)
        if len(lines[-1]) + len(spelt) > 2000:
            lines.append("")
        lines[-1] += spelt
    return lines


def c_source(shares: dict[bytes, float]) -> str:
    rows = defaultdict(list)
    for run, share in shares.items():
        cost = round(-2 * math.log2(share))
        if cost <= RAREST or len(run) == 1:
            rows[len(run), cost].append(run)
    lines = ["/* Written by bench/train_rarity.py. */", '#include "rarity_grams.h"', "",
             f"const unsigned rarity_rarest_listed = {RAREST};", "", "/* clang-format off */",
             "const struct rarity_row rarity_rows[] = {"]
    lines += [f'    RARITY_ROW({length}, {cost}, "{string}"),'
              for (length, cost), runs in sorted(rows.items()) for string in c_strings(runs)]
    return "\n".join([*lines, "    {0},", "};", "/* clang-format on */", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages are kept")
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    kinds = {kind: [sample(unpacked(package, folder), pattern) for package, pattern in sources]
             for kind, sources in KINDS.items()}
    kinds["mail"].append(base64.encodebytes(kinds["compressed"][0]))
    kinds["mail"] = [source.replace(b"\n", b"\r\n") for source in kinds["mail"]]
    target = Path(__file__).parent.parent / "src/match/rarity_grams.c"
    target.write_text(c_source(shares_of([*kinds.values(), [HEADERS]])))


if __name__ == "__main__":
    main()
