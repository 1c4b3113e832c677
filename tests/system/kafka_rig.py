"""One Apache Kafka node on loopback. kcat reads and writes its topics, as a second opinion."""

import json
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from daemon_rig import output_of
from harness import TIME_LIMIT, Json

USER, PASSWORD = "sensor", "correct-horse-battery"
PARTITIONS = 4

SETTINGS = """
process.roles=broker,controller
node.id=1
log.dirs={folder}/data
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller}
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=3000
num.partitions={partitions}
log.cleaner.enable=false
log.index.size.max.bytes=65536
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
user_{user}="{password}";
"""


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@dataclass
class Record:
    partition: int
    key: str
    headers: dict[str, str]
    line: str

    @property
    def event(self) -> Json:
        return json.loads(self.line)

    @property
    def place(self) -> tuple[str, int]:
        return self.headers["sounder-run"], int(self.headers["sounder-sequence"])


class Broker:
    def __init__(self, folder: Path, prefix: list[str]) -> None:
        """`prefix` runs a command where the broker's loopback is."""
        self.folder, self.prefix = folder, prefix
        self.process: subprocess.Popen[bytes] | None = None
        plain, secure, controller = free_ports(3)
        self.address, self.secure_address = f"127.0.0.1:{plain}", f"127.0.0.1:{secure}"
        self.certificate = folder / "certificate.pem"
        output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                  "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
                  "-keyout", folder / "key.pem", "-out", self.certificate)
        (folder / "broker.pem").write_text((folder / "key.pem").read_text() + self.certificate.read_text())
        self.settings = folder / "server.properties"
        self.settings.write_text(SETTINGS.format(folder=folder, plain=plain, secure=secure, controller=controller,
                                                 partitions=PARTITIONS, user=USER, password=PASSWORD))
        output_of(*self.java("kafka.tools.StorageTool"), "format", "-t", "c291bmRlci10ZXN0LW5vZA", "-c", self.settings)

    def java(self, program: str) -> list[str]:
        jars = ":".join(map(str, sorted(Path(os.environ["KAFKA_JARS"]).rglob("*.jar"))))
        return [*self.prefix, "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                f"-Djava.io.tmpdir={self.folder}", "-cp", jars, program]

    def start(self) -> None:
        log = self.folder / "output"
        with log.open("ab") as file:
            self.process = subprocess.Popen([*self.java("kafka.Kafka"), self.settings], stdout=file, stderr=file)
        for _ in range(TIME_LIMIT):
            assert self.process.poll() is None, log.read_text()
            if self.kcat("-L", "-m", "1").returncode == 0:
                return
        raise AssertionError(log.read_text())

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def kcat(self, *arguments: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run([*self.prefix, "kcat", "-q", "-b", self.address, "-X", "fetch.wait.max.ms=10",
                               *arguments], input=stdin, capture_output=True, text=True, timeout=TIME_LIMIT,
                              check=False)

    def records(self, topic: str) -> list[Record]:
        """Those of one partition are in their order."""
        done = self.kcat("-C", "-e", "-t", topic, "-f", r"%p\t%k\t%h\t%s\n")
        assert done.returncode == 0, done.stderr
        rows = (line.split("\t") for line in done.stdout.splitlines())
        return [Record(int(partition), key, dict(header.split("=") for header in headers.split(",")), line)
                for partition, key, headers, line in rows]
