#include "present.h"

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void say_size(const struct study *study, struct text *out)
{
    const struct compare_options *options = study->options;
    uint64_t packets = trace_packets(options->trace);
    double bytes = (double)trace_bytes(options->trace);
    text_format(out, "%s packet%s, %.1f %s", grouped((double)packets).text, plural(packets),
                bytes / (bytes < 1e6 ? 1e3 : 1e6), bytes < 1e6 ? "kB" : "MB");
    if (options->loops > 1)
        text_format(out, ", played %u times", options->loops);
    text_format(out, "; %s rule%s; %u core%s.", grouped((double)options->rule_count).text,
                plural(options->rule_count), study->cores, plural(study->cores));
}

void say_flows(const struct study *study, struct text *out)
{
    const struct trace_description *trace = &study->trace;
    if (!trace->flows) {
        text_add_string(out, "No packet belongs to a flow.");
        return;
    }
    text_format(out,
                "%s flow%s, on average %s at once and at most %s. No flow has more than %.1f%% of "
                "the bytes or %.1f%% of the work.",
                grouped((double)trace->flows).text, plural(trace->flows),
                grouped(trace->usually_at_once).text, grouped((double)trace->most_at_once).text,
                100 * trace->largest_bytes, 100 * trace->largest_time);
}

void say_agreement(const struct study *study, struct text *out)
{
    const struct measurement *dissenter = study->dissenter;
    const struct sample *first = &study->measurements.items[0].samples[0];
    size_t runs = study->measurements.count * study->options->runs;
    bool capped = false;
    for (size_t i = 0; i < study->measurements.count; i++)
        capped |= study->measurements.items[i].typical.hit_memory_cap;
    if (dissenter)
        text_format(out,
                    "The runs did NOT raise the same alerts: %s on %u thread%s differs from the "
                    "first run.",
                    dissenter->scheduler ? dissenter->scheduler->name
                    : dissenter->matcher ? dissenter->matcher
                                         : "a later run",
                    dissenter->threads, plural(dissenter->threads));
    else if (runs == 1)
        text_format(out, "The one run raised %s alert%s.", grouped((double)first->alerts).text,
                    plural(first->alerts));
    else if (first->alerts && !first->digest)
        text_format(out,
                    "All %zu runs raised %s alert%s. Enable eve-log to compare their contents.",
                    runs, grouped((double)first->alerts).text, plural(first->alerts));
    else
        text_format(out, "All %zu runs raised the same %s alert%s.", runs,
                    grouped((double)first->alerts).text, plural(first->alerts));
    if (capped)
        text_add_string(out, " A memory cap was hit, after which runs may differ; raise it.");
}
