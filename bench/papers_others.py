"""The studies of Schaelicke, Nam and Vasiliadis that a replay can repeat."""

from pathlib import Path

from capacity import RuleMaker, header_rule, payload_rule, write_rules, write_trace
from papers_lab import CLEAR, Json, Lab, near, processor_gigabits
from papers_multisnort import grouped
from papers_page import Bars, Finding, Lines, Study
from sensors import BenchError

SIZES = (64, 512, 1000, 1452)  # of payloads
RULE_COUNTS = (10, 100, 1000)
LOOPS = 2
BATCHES = (64, 256, 1024, 4096, 8192)  # packets
VASILIADIS = "Vasiliadis, Accelerating Stateful Network Packet Processing Using Graphics Hardware"


def synthetic(lab: Lab, size: int, maker: RuleMaker, count: int) -> Json:
    trace = Path(lab.scratch, f"{size}.pcap")
    if not trace.exists():
        write_trace(trace, size)
    rules = write_rules(lab.scratch, maker, count).rename(lab.scratch / f"{maker.__name__}-{count}.rules")
    return lab.compare(trace, S=rules, loop=LOOPS)


def rule_counts(lab: Lab) -> Study:
    def megabits(result: Json) -> float:
        return 1000 * processor_gigabits(result, result["measured"][0])

    def by_size(maker: RuleMaker, count: int) -> dict[float, float]:
        return {size: megabits(synthetic(lab, size, maker, count)) for size in SIZES}

    header, payload = ({f"{count:,} rules": by_size(maker, count) for count in RULE_COUNTS}
                       for maker in (header_rule, payload_rule))
    best = {"header rules": (189, 560, 667, 722), "payload rules": (94, 140, 191, 217)}
    few, *_, many = payload.values()
    slowest = min(rate for lines in (header, payload) for rate in lines["1,000 rules"].values())
    return Study(
        "Rules and packet sizes",
        "Schaelicke, Slabach, Moore and Freeland, Characterizing the Performance of Network Intrusion Detection "
        "Sensors, tables 2 and 3",
        "Measured on one thread from memory, with synthetic rules. That leaves out the kernel, which took over 45% of "
        "the paper's time. bench/capacity.py repeats the paper's search on a live link.",
        [Lines("Mb/s with header rules", "bytes of payload", header, logarithmic=True),
         Lines("Mb/s with payload rules", "bytes of payload", payload, logarithmic=True),
         Lines("The paper: most rules at 100 Mb/s", "bytes of payload",
               {name: dict(zip(SIZES, counts)) for name, counts in best.items()})],
        [Finding("Small packets are the hardest.",
                 f"With 1,000 payload rules, {many[64]:,.0f} Mb/s at 64 bytes and {many[1452]:,.0f} at 1,452.",
                 all(min(line.values()) == line[64] for line in payload.values())),
         Finding("Each rule adds as much to a packet's cost as the one before.",
                 f"100 times the payload rules take {few[1452] / many[1452]:.1f} times as long.",
                 near(few[1452] / many[1452], 100)),
         Finding("A payload rule costs more than a header rule.",
                 f"At 1,452 bytes, 1,000 of them give {many[1452]:,.0f} and {header['1,000 rules'][1452]:,.0f} Mb/s.",
                 header["1,000 rules"][1452] > CLEAR * many[1452]),
         Finding("No machine holds 100 Mb/s with 1,000 rules.", f"The slowest case holds {slowest:,.0f} Mb/s.",
                 slowest < 100)])


def packet_sizes(lab: Lab) -> Study:
    rules = 2435
    shares = {f"{size} bytes": grouped(synthetic(lab, size, payload_rule, rules)) for size in SIZES}
    small, *_, large = (row["decoding and flows"] + row["streams and parsers"] for row in shares.values())
    return Study(
        "Work for each packet", "Nam, Jamshed, Choi, Han and Park, Scaling the Performance of Network Intrusion "
        "Detection with Many-core Processors, figures 1 and 2",
        f"Measured on one thread, with random payloads and {rules:,} synthetic rules, as many as the paper had.",
        [Bars("% of the time", shares),
         Bars("The paper: % gained by less work for each packet",
              {"64 bytes": {"gain": 88}, "1514 bytes": {"gain": 33}})],
        [Finding("Work on headers, flows and streams weighs more as packets shrink.",
                 f"{small:.0f}% at {SIZES[0]} bytes and {large:.0f}% at {SIZES[-1]:,}.", small > CLEAR * large),
         Finding("Handing flows to the host gains 32%.", "It takes a second machine's cores, and a live link.", None)])


def matchers(lab: Lab) -> Study:
    rates = {row["matcher"]: row["gigabits_per_second"]
             for row in lab.compare(lab.trace("mix"), matchers=True)["matchers"]}
    stated = {"8 cores": 1.1, "and 2 GPUs": 5.2}
    return Study(
        "Matching on a device", f"{VASILIADIS}, section 4.4.3",
        "Measured: the whole engine on one thread, on mix. OpenCL uses this machine's first device. If that is the "
        "processor itself, its figure says nothing of a GPU.",
        [Bars("Gb/s", {name: {"here": rate} for name, rate in rates.items()}),
         Bars("The paper: Gb/s without loss", {name: {"the paper": rate} for name, rate in stated.items()})],
        [Finding("Two GPUs raise the rate from 1.1 to 5.2 Gb/s over Aho-Corasick on the cores.",
                 f"OpenCL has {rates['opencl'] / rates['aho-corasick']:.2f} times the speed of Aho-Corasick, in a "
                 "replay on one thread." if "opencl" in rates else "There is no OpenCL device.", None)])


def lanes(lab: Lab) -> Study:
    def busy(packets: int, sort: str) -> float:
        counters = lab.counters(lab.trace("mix"), offload="flows",
                                set={"offload.batch-packets": packets, "debug.offload-sort": sort})
        return 100 * counters["offload.lanes_busy"] / max(counters["offload.lanes_all"], 1)

    study = Study(
        "GASPP: sorting packets", f"{VASILIADIS}, section 5.6.3 and figure 5.11",
        "Counted with --offload flows, on mix. Each group of 32 work items takes as long as its longest, and the "
        "others' lanes are idle meanwhile. That share is the same on any device. The paper measures time.",
        [Bars("The paper: % faster when sorted", {"signatures": {"gain": 15}, "AES": {"gain": 55}})],
        [Finding("Sorting makes the search for signatures about 15% faster.", "It takes timing on a GPU.", None)])
    try:
        ordered, unordered = ({float(packets): busy(packets, sort) for packets in BATCHES} for sort in ("yes", "no"))
    except BenchError as error:
        study.method += f" Nothing was counted here. {str(error).strip().splitlines()[-1]}"
        return study
    small, large = (ordered[packets] / (unordered[packets] or 1) for packets in (BATCHES[0], BATCHES[-1]))
    study.charts.insert(0, Lines("% of the lanes that are busy", "packets in a batch",
                                 {"sorted": ordered, "as they came": unordered}, steps=True))
    study.findings[:0] = [
        Finding("Sorting evens out the work of neighbouring threads.",
                f"{ordered[BATCHES[-1]]:.0f}% of the lanes are busy, against {unordered[BATCHES[-1]]:.0f}%.",
                large > CLEAR),
        Finding("It gains more in larger batches.",
                f"{small:.2f} times with {BATCHES[0]} packets, and {large:.2f} with {BATCHES[-1]:,}.",
                large > CLEAR * small)]
    return study
