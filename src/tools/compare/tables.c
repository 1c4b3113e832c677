#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "present.h"

const struct phase_info phase_table[PHASES] = {
    [PHASE_READ] = {"read", "take the next block; serial"},
    [PHASE_CLASSIFY] = {"classify", "fetch and decode the frames' headers, make shares"},
    [PHASE_SEQUENCE] = {"sequence", "chain the clock, defragment, queue shares; serial"},
    [PHASE_STEER] = {"steer", "find the flow, choose a worker; serial in each shard"},
    [PHASE_TRACK] = {"track", "reassemble streams, parse protocols"},
    [PHASE_MATCH] = {"match", "scan for literals"},
    [PHASE_VERIFY] = {"verify", "pick candidate rules and test them"},
    [PHASE_REGEX] = {"regex", "search for those rules' regular expressions"},
    [PHASE_COMMIT] = {"commit", "apply flow state, format events"},
    [PHASE_OUTPUT] = {"report", "merge events in capture order; serial"},
};

const char *bottleneck_name(enum bottleneck bottleneck)
{
    static const char *const names[] = {
        [BOTTLENECK_CORES] = "cores",   [BOTTLENECK_STEERING] = "steering",
        [BOTTLENECK_OUTPUT] = "report", [BOTTLENECK_FLOWS] = "uneven flows",
        [BOTTLENECK_MEMORY] = "memory",
    };
    return names[bottleneck];
}

struct figure grouped(double count)
{
    return figure_count((uint64_t)llround(count));
}

static struct row *add_row(struct table *table)
{
    struct row *row = ARRAY_PUSH(&table->rows);
    *row = (struct row){0};
    return row;
}

PRINTF_LIKE(2, 3) static void add_cell(struct row *row, const char *format, ...)
{
    INVARIANT(row->count < MOST_COLUMNS);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(row->cells[row->count++], CELL_ROOM, format, arguments);
    va_end(arguments);
}

static void add_headings(struct table *table, struct slice headings)
{
    struct row *row = table->rows.count ? table->rows.items : add_row(table);
    while (headings.length) {
        struct slice heading = slice_split(&headings, '|');
        add_cell(row, "%.*s", SLICE_FORMAT(heading));
    }
}

/* A column for each knob before `end` that has several values. */
static void add_variant(struct table *table, const struct study *study, enum knob end,
                        size_t variant)
{
    struct row *row = &table->rows.items[table->rows.count - 1];
    for (enum knob knob = 0; knob < end; knob++) {
        if (study->options->sweeps[knob].count < 2)
            continue;
        if (table->rows.count == 1)
            add_cell(row, "%s", knob_table[knob].heading);
        else
            add_cell(row, "%.10g%s", knob_value(study->options, knob, variant),
                     knob_table[knob].unit);
    }
}

/* Begins a table with the headings of add_variant. `words` counts columns from after those. */
static struct table table_of_variants(const struct study *study, enum knob end, unsigned words)
{
    struct table table = {0};
    add_row(&table);
    add_variant(&table, study, end, 0);
    table.words = words << table.rows.items[0].count;
    return table;
}

static void add_rates(struct row *row, const struct study *study, double speedup)
{
    add_cell(row, "%.2f", gigabits_at(study, speedup));
    add_cell(row, "%.2f", packet_rate_at(study, speedup) / 1e6);
    add_cell(row, "%.2f×", speedup);
}

static void add_spread(struct row *row, struct spread spread)
{
    add_cell(row, "%.2f–%.2f", spread.low, spread.high);
}

static void add_scheduling(struct row *row, const struct study *study,
                           const struct measurement *measurement)
{
    const struct sample *typical = &measurement->typical;
    struct spread relative = measurement->relative;
    add_spread(row, measurement->speedup);
    if (measurement->scheduler == study->reference)
        row->count++;
    else
        add_cell(row, "%+.1f%% ±%.1f", 100 * (relative.median - 1),
                 100 * fmax(relative.high - relative.median, relative.median - relative.low));
    add_cell(row, "%.0f%%", 100 * typical->balance);
    add_cell(row, "%s", grouped(typical->flows_moved).text);
    if (typical->parcels > 0)
        add_cell(row, "%s (%.0f)", grouped(typical->parcels).text, typical->reorder_peak);
    else
        add_cell(row, "0");
}

static void explain_measurements(const struct study *study, struct text *note)
{
    const struct compare_options *options = study->options;
    text_format(note, "Medians of %u interleaved run%s. Spread and ± give %s. ", options->runs,
                options->runs == 1 ? "" : "s",
                options->runs < FEWEST_FOR_CONFIDENCE ? "their range"
                                                      : "the median's 95% interval");
    text_add_string(note, "Balance is the workers' mean busy time over the greatest. Moves are of "
                          "flows between workers. Parcels went through reorder buffers (at most "
                          "so many of one flow at once).");
    if (options->engine.dedicated_producer)
        text_add_string(note, " Each scheduler has one more thread, for the producer.");
    if (!study_fits(study, options->measured.items[options->measured.count - 1]))
        text_format(note, " * More threads than the %u core%s here.", study->cores,
                    study->cores == 1 ? "" : "s");
}

struct table table_of_measurements(const struct study *study)
{
    struct table table = table_of_variants(study, ENGINE_KNOBS, 1 << 1);
    struct ranking verdict = verdict_of(study);
    add_headings(&table, SLICE("Threads|Scheduler|Gb/s|Mpps|Speed-up|Spread"));
    struct row *row = &table.rows.items[0];
    add_cell(row, "vs %s", study->reference->name);
    add_cell(row, "Balance");
    add_cell(row, "Moves");
    add_cell(row, "Parcels");
    for (size_t i = 0; i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        const struct scheduler *scheduler = measurement->scheduler;
        if (measurement->matcher)
            continue;
        row = add_row(&table);
        row->begins_group = scheduler == study->options->schedulers[0];
        row->best = !measurement->variant &&
                    verdict_recommends(&verdict, scheduler, measurement->threads, false);
        add_variant(&table, study, ENGINE_KNOBS, measurement->variant);
        add_cell(row, "%s%u", scheduler && !study_fits(study, measurement->threads) ? "*" : "",
                 measurement->threads);
        add_cell(row, "%s", scheduler ? scheduler->name : "none needed");
        add_rates(row, study, measurement->speedup.median);
        if (scheduler)
            add_scheduling(row, study, measurement);
    }
    explain_measurements(study, &table.note);
    return table;
}

static void explain_predictions(const struct study *study, struct text *note)
{
    const struct compare_options *options = study->options;
    const struct machine *machine = &study->machine;
    text_format(note,
                "One thread's costs, played through the schedulers in virtual time: the median and "
                "the range of %d recordings. ",
                RECORDINGS);
    static const char *const assumptions[KNOBS] = {
        [KNOB_CORE_SPEED] = "cores",        [KNOB_MATCHER_SPEEDUP] = "a matcher",
        [KNOB_LATENCY] = "a latency of",    [KNOB_BANDWIDTH] = "a bandwidth of",
        [KNOB_CACHE] = "a shared cache of", [KNOB_BURST] = "bursts of",
    };
    bool another = models_memory(options);
    for (enum knob knob = ENGINE_KNOBS; knob < KNOBS; knob++) {
        const struct sweep *sweep = &options->sweeps[knob];
        bool factor = knob < KNOB_LATENCY;
        another |= sweep->count > 1;
        if (sweep->count != 1 || (factor && sweep->values[0] == 1))
            continue;
        text_format(note, "Assumes %s %.10g%s. ", assumptions[knob], sweep->values[0],
                    factor ? " times as fast" : knob_table[knob].unit);
        another = true;
    }
    if (another)
        text_add_string(note, "Speed-ups are over the thread that was measured. ");
    if (models_memory(options))
        text_add_string(note,
                        "Threads cost each other only what they take of the cache and memory.");
    else if (machine->crowd)
        text_format(note,
                    "Here %u engines side by side take %.2f times as long as one, and a cache line "
                    "crosses cores in %.0f ns; a larger machine is taken to be no worse.",
                    machine->crowd, machine->slowdown, machine->line_fetched);
    else
        text_add_string(note,
                        "With one core, what threads cost each other is unknown, and left out.");
}

struct table table_of_predictions(const struct study *study)
{
    struct ranking verdict = verdict_of(study);
    const struct prediction *predictions = study->predictions.items;
    size_t group = study->options->scheduler_count;
    if (!study->predictions.count)
        return (struct table){0};
    struct table table = table_of_variants(study, KNOBS, 1 << 1 | 1 << 6);
    bool any_measured = false;
    for (size_t i = 0; i < study->predictions.count; i++)
        any_measured |= predictions[i].measured != NULL;
    add_headings(&table, SLICE("Threads|Scheduler|Gb/s|Mpps|Predicted|Spread|Limited by"));
    if (any_measured)
        add_headings(&table, SLICE("Measured|Error"));
    if (models_memory(study->options))
        add_headings(&table, SLICE("In memory"));
    for (size_t i = 0; i < study->predictions.count; i++) {
        const struct prediction *prediction = &predictions[i];
        bool alone = prediction->threads == 1 && !study->options->engine.dedicated_producer;
        if (alone && i % group)
            continue;
        struct row *row = add_row(&table);
        row->begins_group = i && i % (group > 1 ? group : study->options->predicted.count) == 0;
        row->best = !prediction->variant &&
                    verdict_recommends(&verdict, prediction->scheduler, prediction->threads, true);
        add_variant(&table, study, KNOBS, prediction->variant);
        add_cell(row, "%u", prediction->threads);
        add_cell(row, "%s", alone ? "none needed" : prediction->scheduler->name);
        add_rates(row, study, prediction->speedup.median);
        add_spread(row, prediction->speedup);
        add_cell(row, "%s", bottleneck_name(prediction->bottleneck));
        if (models_memory(study->options))
            add_cell(row, "%.0f%%", 100 * prediction->in_memory);
        if (prediction->measured && !alone) {
            add_cell(row, "%.2f×", prediction->measured->speedup.median);
            add_cell(row, "%+.1f%%", 100 * prediction_error(prediction));
        }
    }
    explain_predictions(study, &table.note);
    return table;
}

struct table table_of_matchers(const struct study *study)
{
    struct table table = {.words = 1};
    if (!study->options->matcher_count)
        return table;
    add_headings(&table, SLICE("Matcher|Gb/s|Mpps|Speed|Spread"));
    for (size_t i = 0; i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        if (!measurement->matcher)
            continue;
        struct row *row = add_row(&table);
        add_cell(row, "%s", measurement->matcher);
        add_rates(row, study, measurement->speedup.median);
        add_spread(row, measurement->speedup);
    }
    text_format(&table.note, "The whole engine on one thread, against the same with %s.",
                study->options->matcher->name);
    return table;
}

struct table table_of_memory(const struct study *study)
{
    struct table table = {.words = 1};
    const struct host_memory *memory = &study->memory;
    if (!models_memory(study->options))
        return table;
    add_headings(&table, SLICE("Stage|Processor|Memory"));
    for (enum phase phase = 0; phase < PHASES; phase++) {
        struct row *row = add_row(&table);
        add_cell(row, "%s", phase_table[phase].name);
        add_cell(row, "%.1f%%", 100 * (study->phases[phase] - study->memory_phases[phase]));
        add_cell(row, "%.1f%%", 100 * study->memory_phases[phase]);
    }
    text_format(&table.note,
                "Shares of one thread's time. The misses are those of a modelled cache of %s. Here "
                "one takes %.0f ns, or %.0f ns among many, and a core reads %.0f Gb/s.",
                figure_scaled(memory->cache_size, "B").text, memory->latency,
                memory->overlapped_latency, memory->bandwidth);
    return table;
}

void table_free(struct table *table)
{
    free(table->rows.items);
    text_free(&table->note);
}
