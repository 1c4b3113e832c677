"""Chapter 4 of Schuff's thesis: the design space of a sensor on a network card."""

from statistics import fmean

from papers_lab import CLEAR, Json, Lab, curve, near, over, rows_of
from papers_multisnort import SOURCE
from papers_page import Bars, Finding, Lines, Study
from sensors import BenchError

# Table 4.1. The bandwidth is that of 64 bits at 500 MHz, on both edges.
MEGAHERTZ, CACHE, BLOCK, LATENCY, BANDWIDTH = 500, 64 << 10, 32, 52, 64
WORD = 4
BLOCKED_BANDWIDTH = round(8 * BLOCK / (LATENCY + 8 * BLOCK / BANDWIDTH), 2)  # if no miss overlaps another
ASSIST = 1000  # times as fast: the paper's matcher keeps up with the line
CORES, CLOCKS = (2, 4, 6, 8), (100, 200, 300, 400, 500)
CACHES = (0, 512, 1 << 10, 4 << 10, 16 << 10, CACHE)
SERVICES = {"web": "http,ssh", "mail": "smtp,imap,pop3,ssh"}
ANY_NETWORK = {f"vars.address-groups.{name}": "any" for name in ("HOME_NET", "EXTERNAL_NET")}  # as in section 3.2
RATE = "gigabits_per_second"


def speed_of(lab: Lab, megahertz: float) -> float:
    if not lab.megahertz:
        raise BenchError("this machine does not tell its clock rate; give it with --megahertz")
    return round(megahertz / lab.megahertz, 4)


def on_card(lab: Lab, **changes: object) -> dict[str, Json]:
    card = {"matcher": "aho-corasick", "matcher_speedup": ASSIST, "core_speed": speed_of(lab, MEGAHERTZ),
            "memory_latency": LATENCY, "memory_bandwidth": BANDWIDTH, "cache_size": CACHE, "memory_burst": BLOCK,
            "predict": CORES, "schedulers": "optimistic", "loop": 2, "set": ANY_NETWORK}
    return {server: lab.compare(lab.trace("mix"), services=services, **card | changes)
            for server, services in SERVICES.items()}


def design_space(lab: Lab) -> dict[str, Json]:
    return on_card(lab, core_speed=[speed_of(lab, clock) for clock in CLOCKS], matcher_speedup=(ASSIST, 1),
                   schedulers="static,flow,optimistic")


def by_cores(lab: Lab, result: Json, clock: int = MEGAHERTZ, scheduler: str = "optimistic",
             matcher: int = ASSIST) -> dict[float, float]:
    line = curve(result, "threads", RATE, core_speed=speed_of(lab, clock), scheduler=scheduler, matcher_speedup=matcher)
    return {cores: line[cores] for cores in CORES}


def each(values: dict[str, float], form: str) -> str:
    return " and ".join(f"{value:{form}} for {server}" for server, value in values.items())


def rule_sets(lab: Lab) -> Study:
    results = design_space(lab)
    verifying = {server: (result["stages"]["verify"] + result["stages"]["regex"]) / (1 - result["stages"]["match"])
                 for server, result in results.items()}
    web = results["web"]
    rates = {server: by_cores(lab, result) for server, result in results.items()}
    leads = [rates["mail"][cores] / rates["web"][cores] for cores in CORES]
    scaling = {server: line[8] / line[2] for server, line in rates.items()}
    split = {stage: {"processor": 100 * (share - web["memory"]["stages"][stage]),
                     "memory": 100 * web["memory"]["stages"][stage]} for stage, share in web["stages"].items()}
    return Study(
        "LineSnort: rule sets and cores", f"{SOURCE}, figures 4.3 and 4.4",
        f"Predicted on mix for the card of table 4.1: {MEGAHERTZ} MHz, a shared cache of {CACHE >> 10} KB in blocks of "
        f"{BLOCK} bytes, {LATENCY} ns for a miss, {BANDWIDTH} Gb/s, and a matcher in hardware. Its cores are this "
        f"machine's, slowed from {lab.megahertz:.0f} MHz, so they do more in a cycle than the paper's and only ratios "
        f"can be compared. The web server has {web['rules']:,} rules and the mail server {results['mail']['rules']:,}; "
        "the paper's had about 1,050 and 330.",
        [Bars("Web rules on this machine, % of the time", split), Lines("Gb/s on the card", "cores", rates),
         Lines("Speed-up over 2 cores", "cores", {server: over(line, 2) for server, line in rates.items()})],
        [Finding("The web rules spend nearly twice as much of their time on verification.",
                 f"{each(verifying, '.1%')}, without the matcher.", near(verifying["web"] / verifying["mail"], 2)),
         Finding("Expressions are the largest part of verification.",
                 f"{web['stages']['regex'] / (web['stages']['regex'] + web['stages']['verify']):.0%} of it for web.",
                 web["stages"]["regex"] > web["stages"]["verify"]),
         Finding("The mail rules are faster on any number of cores.",
                 f"They have {min(leads):.2f} to {max(leads):.2f} times the web rules' speed.", min(leads) > CLEAR),
         Finding("The web rules scale much better, taken here as by 10%, since mail contends for the cache and locks.",
                 f"8 cores over 2 are {each(scaling, '.2f')}. The model has no queue for cache hits.",
                 scaling["web"] > 1.1 * scaling["mail"])])


def clocks(lab: Lab) -> Study:
    lines = {server: {f"{cores} cores": {float(clock): by_cores(lab, result, clock)[cores] for clock in CLOCKS}
                      for cores in CORES} for server, result in design_space(lab).items()}
    gains = {server: line["4 cores"][500] / line["4 cores"][100] for server, line in lines.items()}
    return Study(
        "LineSnort: clock rate", f"{SOURCE}, figure 4.5", "Only the processor's part of each stage follows the clock.",
        [Lines(f"Gb/s with the {server} rules", "MHz", line) for server, line in lines.items()],
        [Finding("Speed grows less than the clock, because memory stays as slow.",
                 f"On 4 cores, five times the clock multiplies the speed by {each(gains, '.2f')}.",
                 CLEAR * max(gains.values()) < 5),
         Finding("The web rules gain more from the clock.",
                 f"{gains['web'] / gains['mail'] - 1:+.0%} over mail's gain.", gains["web"] > CLEAR * gains["mail"]),
         Finding("Near 1 Gb/s takes 4 cores at 400 MHz for mail, and 6 for web.",
                 "It would take the instruction counts of the paper's cores.", None)])


def assists(lab: Lab) -> Study:
    results = design_space(lab)

    def gains(ahead: str, behind: str) -> dict[str, dict[float, float]]:
        return {server: {cores: 100 * (rate / by_cores(lab, result, scheduler=behind)[cores] - 1)
                         for cores, rate in by_cores(lab, result, scheduler=ahead).items()}
                for server, result in results.items()}

    dynamic = gains("flow", "static")
    moving = [line[cores] for line in gains("optimistic", "flow").values() for cores in CORES[1:]]
    hardware = {server: by_cores(lab, result)[4] / by_cores(lab, result, matcher=1)[4]
                for server, result in results.items()}
    table = {"web, LL1": 1.8, "web, LL2": 1.4, "mail, LL1": 2.8, "mail, LL2": 2.4}
    return Study(
        "LineSnort: assigning flows, and the matcher in hardware", f"{SOURCE}, section 4.4 and table 4.2",
        "The matcher in software is Aho-Corasick, on 4 cores.",
        [Lines("Gb/s with the web rules", "cores",
               {name: by_cores(lab, results["web"], scheduler=name) for name in ("static", "flow", "optimistic")}),
         Bars("Speed-up from the hardware", {name: {"here": gain} for name, gain in hardware.items()}
              | {name: {"the paper": gain} for name, gain in table.items()})],
        [Finding("The shortest queue beats a hash, and by more on more cores.",
                 " ".join(f"With the {server} rules, {line[2]:+.1f}% on 2 cores and {line[8]:+.1f}% on 8."
                          for server, line in dynamic.items()),
                 all(line[8] > max(line[2], 100 * (CLEAR - 1)) for line in dynamic.values())),
         Finding("Reassigning flows gains 2 to 16% on 4 cores or more, and 7% on average.",
                 f"{min(moving):+.0f} to {max(moving):+.0f}%, and {fmean(moving):+.0f}% on average.",
                 near(fmean(moving), 7)),
         Finding("The hardware gives 1.4 to 2.8 times.", f"{each(hardware, '.2f')}.",
                 all(near(gain, 1.4, 2.8) for gain in hardware.values())),
         Finding("It gives the mail rules more.",
                 f"{hardware['mail'] / hardware['web']:.2f} times the web rules' gain.",
                 hardware["mail"] > CLEAR * hardware["web"])])


def caches(lab: Lab) -> Study:
    results = on_card(lab, cache_size=CACHES, memory_burst=(BLOCK, WORD), predict=4, schedulers="static")
    # Without a cache there are no blocks, and each word is a miss.
    lines = {server: over(curve(result, "cache_size", RATE, threads=4, memory_burst=BLOCK)
                          | curve(result, "cache_size", RATE, threads=4, memory_burst=WORD, cache_size=0), 0)
             for server, result in results.items()}
    smallest, largest, beyond = ({server: line[size] / line[base] for server, line in lines.items()}
                                 for size, base in ((512, 0), (CACHE, 512), (CACHE, 4 << 10)))
    return Study(
        "LineSnort: the cache", f"{SOURCE}, figure 4.6", "On 4 cores, with flows assigned by a hash, as in the paper.",
        [Lines("Speed-up over no cache", "bytes", lines, [(512, 2), (CACHE, 2 * 1.25)], steps=True)],
        [Finding("A cache of 512 bytes is about twice as fast as none.", f"{each(smallest, '.1f')}.",
                 all(near(gain, 2) for gain in smallest.values())),
         Finding("The largest is only 20 to 30% faster than that.",
                 f"{each({server: gain - 1 for server, gain in largest.items()}, '.0%')}.",
                 all(near(gain - 1, 0.2, 0.3) for gain in largest.values())),
         Finding("More than 4 KB gains little, taken here as under 10%.",
                 f"{each({server: gain - 1 for server, gain in beyond.items()}, '.0%')}.", max(beyond.values()) < 1.1),
         Finding("The mail rules gain more from the cache.",
                 f"Over none, {each({server: line[CACHE] for server, line in lines.items()}, '.1f')}.",
                 lines["mail"][CACHE] > CLEAR * lines["web"][CACHE]),
         Finding("A shared cache is 10 to 30% faster than private ones.", "The model has no flushes.", None)])


def memories(lab: Lab) -> Study:
    results = on_card(lab, memory_latency=(LATENCY, 0, 2 * LATENCY), memory_bandwidth=(BANDWIDTH, BLOCKED_BANDWIDTH),
                      predict=(*CORES, 12, 16))
    set_ups = {"table 4.1": (LATENCY, BANDWIDTH), "no latency": (0, BANDWIDTH),
               "twice the latency": (2 * LATENCY, BANDWIDTH), "one miss at a time": (0, BLOCKED_BANDWIDTH)}
    lines = {server: {name: curve(result, "threads", RATE, memory_latency=latency, memory_bandwidth=bandwidth)
                      for name, (latency, bandwidth) in set_ups.items()} for server, result in results.items()}
    waiting = {server: rows_of(result["predicted"], threads=8)[0]["share_in_memory"]
               for server, result in results.items()}
    usual, blocked = (lines["mail"][name][16] / lines["mail"][name][8] for name in ("table 4.1", "one miss at a time"))
    return Study(
        "LineSnort: memory", f"{SOURCE}, the summary of section 4.4",
        "The table does not say how far misses overlap. The other studies let them, up to the bandwidth. "
        f"At the other extreme each holds the memory for its whole latency, which leaves {BLOCKED_BANDWIDTH} Gb/s.",
        [Lines(f"Gb/s with the {server} rules", "cores", line) for server, line in lines.items()],
        [Finding("The mail rules depend more on memory.", f"Of 8 cores' time it takes {each(waiting, '.0%')}.",
                 waiting["mail"] > CLEAR * waiting["web"]),
         Finding("More than 8 cores would probably need a better memory system, taken here as 16 "
                 "gaining under 50%.",
                 f"With the mail rules, 16 cores give {usual:.2f} times as much as 8, or {blocked:.2f} times with "
                 "one miss at a time.", usual < 1.5)])
