"""The Debian package, unpacked outside the checkout; its unit; and `meson install`."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import generate
import pytest
from daemon_rig import Rig, is_sanitized, output_of, rig_fixture  # noqa: F401
from harness import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")

BINARY = Path(os.environ.get("SOUNDER", ROOT / "build" / "sounder"))
UNIT = "usr/lib/systemd/system/sounder.service"


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if is_sanitized(BINARY):
        pytest.skip("a sanitized build is never packaged")
    return Path(output_of("env", "DPKG_DEB_COMPRESSOR_LEVEL=0", ROOT / "packaging" / "make-deb", BINARY,
                          tmp_path_factory.mktemp("package")).strip())


@pytest.fixture(scope="module")
def root(package: Path) -> Path:
    output_of("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root"


def test_the_package_has_the_programs_version_and_libraries(package: Path) -> None:
    assert output_of("dpkg-deb", "--field", package, "Version").strip() == output_of(BINARY, "-V").split()[-1]
    assert "libseccomp2" in output_of("dpkg-deb", "--field", package, "Depends")


@pytest.mark.skipif(not shutil.which("lintian") or BINARY.parent.name != "build",
                    reason="needs lintian, which is too slow to run on every build")
def test_lintian_finds_no_error(package: Path) -> None:
    output_of("lintian", "--fail-on", "error", package)


def test_the_copyright_file_names_every_library(root: Path) -> None:
    text = (root / "usr/share/doc/sounder/copyright").read_text()
    linked = re.findall(r"NEEDED.*\[(lib[a-z_]+\d*)", output_of("readelf", "--dynamic", BINARY))
    assert "libpcap" in linked and not set(linked) - set(re.findall(r"\blib\w+", text))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("script, reason, action",
                         [("postinst", "configure", "try-restart"), ("prerm", "remove", "stop")])
@pytest.mark.parametrize("policy", [0, 101])
def test_the_scripts_ask_policy_rc_d(tmp_path: Path, script: str, reason: str, action: str, policy: int) -> None:
    stubs = {"systemctl": 'echo "$@"', "getent": "", "deb-systemd-helper": "", "policy-rc.d": f"exit {policy}"}
    for name, body in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    as_under_systemd = 'mount -t tmpfs run /run && mkdir -p /run/systemd/system && mount --bind "$0" /usr/sbin'
    calls = output_of("unshare", "--mount", "sh", "-c", as_under_systemd + ' && PATH=/usr/sbin:/usr/bin sh "$@"',
                      tmp_path, ROOT / "packaging/debian" / script, reason)
    assert (f"{action} sounder.service" in calls) == (policy == 0)


def unit_words(unit: str, key: str) -> list[str]:
    return [word for line in re.findall(f"^{key}=(.*)", unit, re.MULTILINE) for word in shlex.split(line)]


def unit_command(unit: str, key: str, root: Path) -> list[str]:
    variables = dict(word.split("=", 1) for word in unit_words(unit, "Environment"))
    words = [part for word in unit_words(unit, key)
             for part in (variables[word[1:]].split() if word.startswith("$") else [word])]
    return [f"{root}{word}" if word.startswith("/") else word for word in words]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_and_its_drop_ins(root: Path, tmp_path: Path) -> None:
    unit = tmp_path / "sounder.service"
    unit.write_text((root / UNIT).read_text().replace("=/usr/bin/", f"={root}/usr/bin/"))
    shutil.copytree(root / "usr/share/sounder/systemd", tmp_path / "sounder.service.d")
    # A misspelt key or value is only a warning.
    done = subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True,
                          env=os.environ | {"MANPATH": f"{root}/usr/share/man"}, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_unit_makes_the_default_data_folder(root: Path) -> None:
    (folder,) = re.findall(r"`default-data-dir` \| Text \| `/var/lib/(.*?)`", output_of(BINARY, "settings"))
    assert folder in unit_words((root / UNIT).read_text(), "StateDirectory")


@pytest.mark.parametrize("drop_in", ["", "xdp.conf"])
def test_the_units_commands_raise_an_alert_from_live_traffic(root: Path, rig: Rig, drop_in: str) -> None:
    if drop_in and "libxdp" not in output_of("readelf", "--dynamic", BINARY):
        pytest.skip("built without XDP")
    root = Path(shutil.copytree(root, rig.folder / "root"))
    unit = (root / UNIT).read_text() + ((root / "usr/share/sounder/systemd" / drop_in).read_text() if drop_in else "")
    settings = root / "etc/sounder/sounder.yaml"
    text = settings.read_text().replace("# - interface: eth1", "- interface: wire0")
    settings.write_text(re.sub(r" (/usr|/var|/run)/", rf" {root}\1/", text))
    for key, folder in {"Runtime": "run", "State": "var/lib", "Cache": "var/cache", "Logs": "var/log"}.items():
        for name in unit_words(unit, f"{key}Directory"):
            (root / folder / name).mkdir(parents=True)
            shutil.chown(root / folder / name, "nobody")
    capabilities = "".join(f",+{name[4:].lower()}" for name in unit_words(unit, "AmbientCapabilities"))
    as_the_unit_allows = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--no-new-privs",
                          *(f"--{kind}=-all{capabilities}" for kind in ("bounding-set", "inh-caps", "ambient-caps"))]
    sensor = rig.launch([*rig.wire.sensor.prefix, *as_the_unit_allows, *unit_command(unit, "ExecStart", root)],
                        root / "var/log/sounder", {"CACHE_DIRECTORY": f"{root}/var/cache/sounder"})
    assert ("xdp" in output_of(*rig.wire.sensor.prefix, "ip", "link", "show", "wire0")) == bool(drop_in)
    assert output_of(*unit_command(unit, "ExecReload", root)) == "done\n"
    rig.send(list(generate.packets(generate.KINDS["demo"], seed=1, size=10_000)))
    sensor.wait_for_alerts(generate.DEMO_ATTACKS[-1])
    sensor.stop()
    assert not [line for line in sensor.messages.splitlines() if "warning" in line and "metadata" not in line]


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)).removesuffix(".gz") for path in folder.rglob("*") if path.is_file()}


@pytest.mark.skipif(not (BINARY.parent / "build.ninja").exists(), reason="needs the program's build folder")
def test_meson_installs_what_the_package_holds_and_keeps_changed_settings(root: Path, tmp_path: Path) -> None:
    install = ["meson", "install", "-C", BINARY.parent, "--no-rebuild", "--destdir", tmp_path]
    output_of(*install)
    (installed,) = tmp_path.rglob("sounder.service")
    (settings,) = tmp_path.rglob("sounder.yaml")
    prefix = installed.parents[3]
    assert files_under(prefix) - {"etc/sounder/sounder.yaml"} == files_under(root / "usr") - {
        "share/doc/sounder/changelog", "share/doc/sounder/copyright"}
    program, _, its_settings, *_ = unit_command(installed.read_text(), "ExecStart", tmp_path)
    assert (Path(program), Path(its_settings)) == (prefix / "bin/sounder", settings)
    assert f"  - /{prefix.relative_to(tmp_path)}/share/sounder/rules\n" in settings.read_text()
    settings.write_text("mine")
    output_of(*install)
    assert settings.read_text() == "mine"


@pytest.mark.parametrize("command", ["", "compare", "explain", "rules profile", "report", "ctl", "top"])
def test_manual_and_completion_know_every_flag(root: Path, command: str) -> None:
    program = root / "usr/bin/sounder"
    flags = set(re.findall(r"(?:^  |^  -., )(--[\w-]+)", output_of(program, *command.split(), "--help"), re.MULTILINE))
    name = "-".join(["sounder", *command.split()])
    page = gzip.decompress((root / f"usr/share/man/man8/{name}.8.gz").read_bytes()).decode()
    entries = " ".join(re.findall(r"^\\fB.*", page.replace(r"\-", "-"), re.MULTILINE))
    assert flags and flags == set(re.findall(r"--[\w-]+", entries))
    assert completions(root, f"{command} --") == {"--help", *flags}


def completions(root: Path, typed: str) -> set[str]:
    script = (f"source {root}/usr/share/bash-completion/completions/sounder;"
              f"COMP_WORDS=({root}/usr/bin/sounder {typed});"
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sounder; echo "${COMPREPLY[@]}"')
    return set(output_of("bash", "-c", script).split())


def test_completion_of_words(root: Path) -> None:
    assert completions(root, "c") == {"compare", "ctl"}
    assert completions(root, "rules ch") == {"check"}
    assert completions(root, "ctl iface") == {"iface-list", "iface-stat"}
    assert completions(root, "--scheduler o") == {"optimistic"}
