"""The searches of bench/capacity.py, on made-up sensors, and the loads that the benchmarks make."""

import sys

import generate
import pytest
from harness import ROOT, Sounder

sys.path.append(str(ROOT / "bench"))

import capacity  # noqa: E402  (these need the path above)
import limits  # noqa: E402


def rate_found(sensor: float, sender: float) -> limits.RateLimit:
    def attempt(megabits: int | None) -> limits.Trial:
        sent = min(megabits or sender, sender)
        return limits.Trial(sent, max(1 - sensor / sent, 0))

    return limits.highest_rate(attempt)


@pytest.mark.parametrize("sensor", [40, 700, 2999])
def test_the_rate_search_closes_in_on_the_sensor(sensor: int) -> None:
    held, lost_at = rate_found(sensor, 3000)
    assert lost_at and held <= sensor < lost_at <= held * limits.CLOSE_ENOUGH


def test_a_rate_says_whose_limit_it_is() -> None:
    assert str(rate_found(5000, 3000)) == "3,000+ (the sender's limit)"
    assert str(rate_found(0, 3000)) == "under 1"
    trials = iter([limits.Trial(800, 0.5), limits.Trial(250, 0), limits.Trial(150, 0.1)])
    assert str(limits.highest_rate(lambda _: next(trials))) == "250 (unsteady: also lost at 150)"


@pytest.mark.parametrize("limit", [0, 1, 3, 100, 70_000, 2_000_000])
def test_the_rule_search_goes_on_until_it_fails(limit: int) -> None:
    reachable = min(limit, 1 << 20)
    assert reachable / 1.5 <= limits.most_rules(lambda count: count <= limit, 1 << 20, 1.5) <= reachable


@pytest.mark.parametrize("maker", [capacity.header_rule, capacity.payload_rule])
def test_the_load_rules_load_and_never_match(sounder: Sounder, maker: capacity.RuleMaker) -> None:
    capacity.write_trace(sounder.folder / "load.pcap", 512)
    run = sounder(sounder.folder / "load.pcap", capacity.write_rules(sounder.folder, maker, 400))
    assert run.summary["rules"]["loaded"] == 400 and not run.detections


def test_nine_bytes_in_ten_of_an_office_are_tls_or_quic() -> None:
    total = encrypted = 0
    for packet in generate.packets(generate.KINDS["office"], 1, 40 << 20):
        ports = packet[20:24] if packet[0] >> 4 == 4 else packet[40:44]
        total += len(packet)
        encrypted += len(packet) * ((443).to_bytes(2, "big") in (ports[:2], ports[2:]))
    assert encrypted / total == pytest.approx(0.9, abs=0.03)
