"""The programmable Ethernet controller: the network card of LineSnort, without the sensor."""

from papers_lab import Json, Lab, rows_of
from papers_page import Bars, Finding, Lines, Study

INSTRUCTIONS, BYTES = 281 + 253, 404 + 340  # for a frame sent and one received; the bytes are metadata
STATED = {(6, 175): 96.3, (8, 175): 98.7, (6, 200): 99.0, (8, 200): 99.0}  # % of the line rate, by cores and MHz
ONE_CORE = 800  # MHz that it needs, which the figure does not show
CORES, CLOCKS = (1, 2, 4, 6, 8), (100, 125, 150, 175, 200)
TOLERANCE = 0.1


def model(lab: Lab, instructions: int) -> Json:
    return lab.run(frame_instructions=instructions, frame_bytes=BYTES, predict=CORES, clock=(*CLOCKS, ONE_CORE))


def share(result: Json, cores: int, clock: int) -> float:
    return float(100 * rows_of(result["predicted"], cores=cores, megahertz=clock)[0]["share_of_line_rate"])


def chart(title: str, result: Json) -> Lines:
    lines = {f"{cores} core{'s' * (cores > 1)}": {float(clock): share(result, cores, clock) for clock in CLOCKS}
             for cores in CORES}
    return Lines(title, "MHz", lines, [(clock, stated) for (_, clock), stated in STATED.items()])


def controller(lab: Lab) -> Study:
    counted = model(lab, INSTRUCTIONS)
    enough = ONE_CORE / rows_of(counted["predicted"], cores=1, megahertz=ONE_CORE)[0]["capacity"]
    missing = round((ONE_CORE - enough) * 1e6 / counted["line_frames_per_second"])
    fitted = model(lab, INSTRUCTIONS + missing)
    return Study(
        "The programmable controller",
        "Schuff, Pai, Willmann and Rixner, Parallel Programmable Ethernet Controllers, figure 4",
        f"The same model, with the paper's {INSTRUCTIONS} instructions and {BYTES} bytes for a frame sent and one "
        f"received, and its scratchpad of four banks as the memory. A figure must be met within {TOLERANCE:.0%}. The "
        "text gives only four of the figure's points, all near the line rate, where any model that is fast enough "
        f"would agree. The one core's clock is the harder test. The second chart is fitted to it, by {missing} more "
        "cycles for each pair of frames, and to nothing in the figure. No verdict rests on that chart.",
        [chart("% of the line rate", counted), chart(f"The same, fitted to {ONE_CORE} MHz", fitted),
         Bars("MHz that one core needs", {"here": {"here": enough}, "the paper": {"the paper": ONE_CORE}})],
        [*(Finding(f"{cores} cores at {clock} MHz reach {'at least ' * (stated == 99)}{stated:g}% of the line rate.",
                   f"{share(counted, cores, clock):.1f}%.",
                   abs(share(counted, cores, clock) / stated - 1) <= TOLERANCE)
           for (cores, clock), stated in STATED.items()),
         Finding(f"One core needs {ONE_CORE} MHz.",
                 f"{enough:.0f} MHz, {1 - enough / ONE_CORE:.0%} less. The paper gives no counts for finding work, "
                 "keeping frames in order or other stalls.", abs(enough / ONE_CORE - 1) <= TOLERANCE)])
