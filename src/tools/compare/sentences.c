#include "present.h"

static const double WORTH_A_CHANGE = 1.02; /* of speed, to advise against the usual scheduler */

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

/* The most threads that each had a core, or 0 if that is one. */
static unsigned telling_threads(const struct study *study)
{
    const struct thread_counts *measured = &study->options->measured;
    unsigned most = 0;
    for (size_t i = 0; i < measured->count; i++)
        if (measured->items[i] > 1 && study_fits(study, measured->items[i]))
            most = measured->items[i];
    return most;
}

static const struct scheduler *recommend_measured(const struct study *study, unsigned threads,
                                                  struct text *out)
{
    const struct compare_options *options = study->options;
    const struct measurement *usual = study_find(study, study->reference, threads);
    const struct measurement *choice = usual, *rival = NULL;
    for (size_t i = 0; i < options->scheduler_count; i++) {
        const struct measurement *other = study_find(study, options->schedulers[i], threads);
        if (other != usual && (!rival || other->relative.median > rival->relative.median))
            rival = other;
    }
    struct spread lead = rival ? rival->relative : (struct spread){0};
    if (rival && options->runs > 1 && lead.low > 1 && lead.median > WORTH_A_CHANGE)
        choice = rival;
    text_format(out, "Use %s: on %u threads it reaches %.2f Gb/s, %.2f times one thread",
                choice->scheduler->name, threads, gigabits_at(study, choice->speedup.median),
                choice->speedup.median);
    if (!rival)
        text_add_string(out, "; no other was compared.");
    else if (choice == rival)
        text_format(out, " and %.0f%% more than %s.", 100 * (lead.median - 1),
                    usual->scheduler->name);
    else if (lead.high < 1 && lead.median < 1 / WORTH_A_CHANGE)
        text_format(out, " and %.0f%% more than %s, the next best.", 100 * (1 / lead.median - 1),
                    rival->scheduler->name);
    else if (lead.median > WORTH_A_CHANGE)
        text_format(out, "; %s led by %.0f%%, but it takes more --runs to tell that from noise.",
                    rival->scheduler->name, 100 * (lead.median - 1));
    else
        text_add_string(out, ", and no other is clearly faster.");
    return choice->scheduler;
}

static const struct scheduler *recommend_predicted(const struct study *study, struct text *out)
{
    size_t count = study->options->scheduler_count;
    const struct prediction *group = &study->predictions.items[study->predictions.count - count];
    const struct prediction *choice = group;
    double best = 0;
    for (size_t i = 0; i < count; i++) {
        double merit =
            group[i].speedup * (group[i].scheduler == study->reference ? WORTH_A_CHANGE : 1);
        choice = merit > best ? &group[i] : choice;
        best = MAX_OF(best, merit);
    }
    text_format(out,
                "Use %s: on %u threads it is predicted to reach %.2f Gb/s, %.2f times one thread.",
                choice->scheduler->name, choice->threads, gigabits_at(study, choice->speedup),
                choice->speedup);
    return choice->scheduler;
}

const struct scheduler *say_recommendation(const struct study *study, struct text *out)
{
    const struct thread_counts *predicted = &study->options->predicted;
    unsigned threads = telling_threads(study);
    if (threads)
        return recommend_measured(study, threads, out);
    if (predicted->count && predicted->items[predicted->count - 1] > 1)
        return recommend_predicted(study, out);
    text_add_string(out, "Schedulers differ only on several cores; try --threads or --predict.");
    return NULL;
}
