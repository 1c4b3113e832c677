"""One timed replay by Sounder or Suricata."""

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

Detection = tuple[int, frozenset[tuple[str, int]]]  # one rule firing on one flow


class BenchError(Exception):
    pass


def without_sections(settings: str, *names: str) -> str:
    return re.sub(rf"^(?:{'|'.join(names)}):.*\n(?:[ #-].*\n|\n)*", "", settings + "\n", flags=re.MULTILINE)


@dataclass(frozen=True)
class Task:
    trace: Path
    rules: Path
    settings: Path
    assignments: tuple[str, ...]

    @property
    def arguments(self) -> list[str]:
        """Both sensors spell these alike."""
        changes = [word for assignment in self.assignments for word in ("--set", assignment)]
        return ["-r", str(self.trace), "-S", str(self.rules), "-c", str(self.settings), *changes]


@dataclass
class Replay:
    seconds: float  # from the first packet to the last event
    peak_bytes: int
    detections: set[Detection]
    bits: int = 0  # only Sounder tells


def execute(command: list[str], cores: int) -> tuple[list[tuple[float, str]], int]:
    """Runs on so many cores. Gives each line of output with the time that it came, and the peak memory."""
    cpus = sorted(os.sched_getaffinity(0))[-cores:]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
                          preexec_fn=lambda: os.sched_setaffinity(0, cpus)) as process:
        lines = [(time.monotonic(), line) for line in process.stdout or ()]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise BenchError(f"{' '.join(command)} failed:\n" + "".join(line for _, line in lines[-10:]))
    return lines, usage.ru_maxrss * 1024


def detections_in(logs: str) -> set[Detection]:
    with Path(logs, "eve.json").open(errors="replace") as lines:
        return {(event["alert"]["signature_id"],
                 frozenset((event.get(f"{end}_ip", ""), event.get(f"{end}_port", 0)) for end in ("src", "dest")))
                for event in map(json.loads, lines) if event["event_type"] == "alert"}


def replay_sounder(binary: str, task: Task, cores: int) -> Replay:
    with tempfile.TemporaryDirectory() as logs:
        path = Path(logs, "summary.json")
        _, peak = execute([binary, *task.arguments, "-l", logs, "--threads", str(cores), "--summary", str(path)], cores)
        summary = json.loads(path.read_text())
        return Replay(summary["seconds"], peak, detections_in(logs), 8 * summary["bytes"])


def replay_suricata(binary: str, task: Task, cores: int, mode: str) -> Replay:
    # It counts the machine's processors, not those that it may use.
    threads_per_processor = (cores + 0.5) / (os.cpu_count() or 1)
    with tempfile.TemporaryDirectory() as logs:
        lines, peak = execute([binary, *task.arguments, "-l", logs, "-v", "--runmode", mode,
                               "--set", f"threading.detect-thread-ratio={threads_per_processor}",
                               "--set", f"classification-file={ROOT / 'rules' / 'classification.config'}"], cores)

        def moment(words: str) -> float:
            for when, line in lines:
                if words in line:
                    return when
            raise BenchError(f"{binary} never said {words!r}, so its start-up cannot be left out")

        return Replay(moment("time elapsed") - moment("Engine started"), peak, detections_in(logs))
