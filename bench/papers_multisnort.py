"""Chapters 2 and 3 of Schuff's thesis: where the time goes, and the schedulers."""

from statistics import fmean

from papers_lab import CLEAR, Json, Lab, curve, near, over
from papers_page import Bars, Finding, Lines, Study

SOURCE = "Schuff, thesis of 2007 on MultiSnort and LineSnort"
STANDS_FOR = {"mix": "LL1 to LL3", "flood": "DEF1", "elephant": "DEF2"}
THREADS = (1, 2, 3, 4, 6, 8)
SCHEDULERS = ("flow", "conservative", "optimistic", "static")
LOOPS = 3  # so that the ring of 8 threads fills twice
GROUPS = {"literals": ("match",), "verification": ("verify",), "expressions": ("regex",),
          "streams and parsers": ("track",), "decoding and flows": ("read", "classify", "sequence", "steer"),
          "commit and events": ("commit", "report")}


def grouped(result: Json) -> dict[str, float]:
    return {name: 100 * sum(result["stages"][stage] for stage in stages) for name, stages in GROUPS.items()}


def stages(lab: Lab) -> Study:
    automaton, sieve = ({kind: grouped(lab.compare(lab.trace(kind), matcher=matcher)) for kind in STANDS_FOR}
                        for matcher in ("aho-corasick", "auto"))
    literals = [shares["literals"] for shares in automaton.values()]
    rules = {kind: shares["literals"] + shares["verification"] + shares["expressions"]
             for kind, shares in automaton.items()}
    return Study(
        "Where the time goes", f"{SOURCE}, figure 2.2",
        "Measured on one thread. Aho-Corasick is the nearest to the matchers of that time, so the findings use it. "
        + "; ".join(f"{kind} stands for {theirs}" for kind, theirs in STANDS_FOR.items()) + ".",
        [Bars("With Aho-Corasick, %", automaton), Bars("With the default matcher, %", sieve),
         Bars("The paper: literals, %", {"least": {"literals": 29}, "mean": {"literals": 48},
                                         "most": {"literals": 77}})],
        [Finding("Literals take 48% of the time on average.", f"{fmean(literals):.0f}%.", near(fmean(literals), 48)),
         Finding("They take 29 to 77% on every trace.", f"{min(literals):.0f} to {max(literals):.0f}%.",
                 all(near(share, 29, 77) for share in literals)),
         Finding("Literals, verification and expressions take over 54% on every trace but DEF1.",
                 ", ".join(f"{share:.0f}% on {kind}" for kind, share in rules.items()) + ".",
                 min(rules["mix"], rules["elephant"]) > 54)])


def predicted(lab: Lab, kind: str) -> Json:
    return lab.compare(lab.trace(kind), predict=THREADS, loop=LOOPS)


def census(lab: Lab) -> Study:
    traces = {kind: predicted(lab, kind)["trace"] for kind in STANDS_FOR}
    at_once = {kind: trace["mean_flows_at_once"] for kind, trace in traces.items()}
    return Study(
        "Flows at once", f"{SOURCE}, section 3.3.1",
        "Counted, each flow from its first packet to its last. This checks that the traces can stand for the paper's.",
        [Lines(kind, "seconds", {name: {moment["seconds"]: moment[key] for moment in trace["flows_at_once"]}
                                 for name, key in (("on average", "mean"), ("at most", "most"))})
         for kind, trace in traces.items()],
        [Finding("The LL traces have enough flows for 8 threads. DEF2 mostly has one, and DEF1 abandons its many.",
                 ", ".join(f"{flows:.1f} at once of {traces[kind]['flows']:,} on {kind}"
                           for kind, flows in at_once.items()) + ".",
                 at_once["mix"] > 8 and at_once["elephant"] < 2 and at_once["flood"] < traces["flood"]["flows"] / 100)])


def schedulers(lab: Lab) -> Study:
    lines = {kind: {name: over(curve(predicted(lab, kind), "threads", scheduler=name), 1) for name in SCHEDULERS}
             for kind in STANDS_FOR}
    stated = {"mix": [(4, 3.2), (8, 4.1)], "elephant": [(4, 2.38), (6, 2.4)]}
    mix, flood, elephant = lines.values()
    gains = {threads: elephant["optimistic"][threads] / elephant["conservative"][threads] for threads in (4, 6)}
    moving, spreading = (mix[name][8] / mix["flow"][8] for name in ("conservative", "optimistic"))
    return Study(
        "Schedulers", f"{SOURCE}, figures 3.3 to 3.8",
        "Predicted from one thread's costs. The paper's points are its best: on 4 threads of the Opteron, "
        "and on more of the Xeon.",
        [Lines(f"Speed-up on {kind}", "threads", lines[kind], stated.get(kind, ())) for kind in lines],
        [Finding("With many flows, keeping each on one thread gives 3.2 times on 4 threads.",
                 f"{mix['flow'][4]:.1f} times.", near(mix["flow"][4], 3.2)),
         Finding("On 8 threads it gives only 4.1 times.", f"{mix['flow'][8]:.1f} times.", near(mix["flow"][8], 4.1)),
         Finding("With one flow it gives little.", f"{elephant['flow'][8]:.2f} times on 8.", elephant["flow"][8] < 2),
         Finding("Spreading that flow is faster.", f"{gains[4]:.2f} times as fast on 4 threads.", gains[4] > CLEAR),
         Finding("It gains 45% on 4 threads and 68% on 6.", f"{gains[4] - 1:+.0%} and {gains[6] - 1:+.0%}.",
                 near(gains[4] - 1, 0.45) and near(gains[6] - 1, 0.68)),
         Finding("A flood of flows scales worse, since one producer looks them all up.",
                 f"{flood['flow'][8]:.1f} times on 8, against {mix['flow'][8]:.1f}. Sounder steers in shards.",
                 mix["flow"][8] > CLEAR * flood["flow"][8]),
         Finding("Moving idle flows is slower, by up to 22%, for a lock on each packet.",
                 f"{moving - 1:+.1%} on 8 threads. Sounder takes no such lock.", moving < 1 / CLEAR),
         Finding("Reorder buffers cost 26.5% where flows are many.",
                 f"{spreading - 1:+.1%} on 8 threads. Only a spread flow has one.", near(1 - spreading, 0.265))])


def thresholds(lab: Lab) -> Study:
    def sweep(knob: str, values: tuple[int, ...]) -> dict[str, dict[float, float]]:
        results = {kind: lab.compare(lab.trace(kind), predict=6, loop=LOOPS, schedulers="optimistic", **{knob: values})
                   for kind in ("mix", "elephant")}
        return {kind: curve(result, knob, threads=6) for kind, result in results.items()}

    by_threshold = sweep("reassign_threshold", (1, 10, 30, 100, 300, 1000, 10000))
    by_queue = sweep("queue_size", (1, 2, 4, 8, 16, 32))
    one_flow = by_threshold["elephant"]
    return Study(
        "The threshold for spreading, and the queue's size", f"{SOURCE}, sections 3.1.2, 3.3.3 and 3.3.4",
        "Predicted for the optimistic scheduler on 6 threads.",
        [Lines("Speed-up by threshold", "packets", by_threshold, [(100, 2.4)], steps=True),
         Lines("Speed-up by queue size", "batches for each thread", by_queue, steps=True)],
        [Finding("A threshold above 100 is slower.",
                 f"On elephant, {one_flow[1000]:.2f} times at 1,000 and {one_flow[100]:.2f} at 100.",
                 one_flow[100] > CLEAR * one_flow[1000]),
         Finding("So is one below 100, since each move cuts a stream.",
                 f"{one_flow[10]:.2f} times at 10. No move cuts a stream in Sounder.",
                 one_flow[100] > CLEAR * one_flow[10]),
         Finding("Queues must be long, or a full one holds up the others.",
                 f"On mix, {by_queue['mix'][1]:.2f} times with 1 batch for each thread and "
                 f"{by_queue['mix'][16]:.2f} with 16.", by_queue["mix"][16] > CLEAR * by_queue["mix"][1])])
