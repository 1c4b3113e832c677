/* A study as one JSON object. */
#include <math.h>

#include "present.h"

static void add_spread(struct text *json, const char *key, struct spread spread)
{
    json_open_object(json, key);
    json_real(json, "median", spread.median);
    json_real(json, "low", spread.low);
    json_real(json, "high", spread.high);
    json_close_object(json);
}

/* A size keeps all its digits. */
static void add_value(struct text *json, const char *key, double value)
{
    if (value == floor(value))
        json_number(json, key, (uint64_t)value);
    else
        json_real(json, key, value);
}

static void add_rates(struct text *json, const struct study *study, double speedup)
{
    json_real(json, "gigabits_per_second", gigabits_at(study, speedup));
    json_real(json, "packets_per_second", packet_rate_at(study, speedup));
}

/* The knobs before `end` that have a value. */
static void add_variant(struct text *json, const struct study *study, enum knob end, size_t variant)
{
    for (enum knob knob = 0; knob < end; knob++) {
        double value = knob_value(study->options, knob, variant);
        if (value != KNOB_UNSET)
            add_value(json, knob_table[knob].key, value);
    }
}

static void add_sweeps(struct text *json, const struct sweep sweeps[KNOBS])
{
    json_open_object(json, "sweeps");
    for (enum knob knob = 0; knob < KNOBS; knob++) {
        json_open_array(json, knob_table[knob].key);
        for (size_t i = 0; i < sweeps[knob].count; i++)
            add_value(json, NULL, sweeps[knob].values[i]);
        json_close_array(json);
    }
    json_close_object(json);
}

static void add_phases(struct text *json, const char *key, const double shares[PHASES])
{
    json_open_object(json, key);
    for (enum phase phase = 0; phase < PHASES; phase++)
        json_real(json, phase_table[phase].name, shares[phase]);
    json_close_object(json);
}

static void add_memory(struct text *json, const struct study *study)
{
    json_open_object(json, "memory");
    json_number(json, "cache_size", (uint64_t)study->memory.cache_size);
    json_real(json, "latency", study->memory.latency);
    json_real(json, "overlapped_latency", study->memory.overlapped_latency);
    json_real(json, "bandwidth", study->memory.bandwidth);
    add_phases(json, "stages", study->memory_phases);
    json_close_object(json);
}

static void add_trace(struct text *json, const struct study *study)
{
    const struct compare_options *options = study->options;
    json_open_object(json, "trace");
    json_string(json, "name", options->trace_name);
    json_number(json, "packets", trace_packets(options->trace));
    json_number(json, "bytes", trace_bytes(options->trace));
    json_number(json, "flows", study->trace.flows);
    json_real(json, "mean_flows_at_once", study->trace.usually_at_once);
    json_number(json, "most_flows_at_once", study->trace.most_at_once);
    json_real(json, "largest_flow_share_of_bytes", study->trace.largest_bytes);
    json_real(json, "largest_flow_share_of_work", study->trace.largest_time);
    json_open_array(json, "flows_at_once");
    for (size_t i = 0; i < study->trace.moment_count; i++) {
        json_open_object(json, NULL);
        json_real(json, "seconds", study->trace.moments[i].seconds);
        json_real(json, "mean", study->trace.moments[i].usually_at_once);
        json_number(json, "most", study->trace.moments[i].most_at_once);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void add_measurement(struct text *json, const struct study *study,
                            const struct measurement *measurement)
{
    const struct sample *typical = &measurement->typical;
    json_open_object(json, NULL);
    json_number(json, "threads", measurement->threads);
    add_variant(json, study, ENGINE_KNOBS, measurement->variant);
    if (measurement->matcher)
        json_string(json, "matcher", measurement->matcher);
    if (measurement->scheduler) {
        json_string(json, "scheduler", measurement->scheduler->name);
        add_spread(json, "speed_over_reference", measurement->relative);
    }
    add_rates(json, study, measurement->speedup.median);
    add_spread(json, "speedup", measurement->speedup);
    json_real(json, "balance", typical->balance);
    json_number(json, "flows_moved", (uint64_t)llround(typical->flows_moved));
    json_open_object(json, "reorder");
    json_number(json, "flows", (uint64_t)llround(typical->flows_spread));
    json_number(json, "parcels", (uint64_t)llround(typical->parcels));
    json_number(json, "waited", (uint64_t)llround(typical->parcels_waited));
    json_number(json, "peak", (uint64_t)llround(typical->reorder_peak));
    json_close_object(json);
    json_bool(json, "hit_memory_cap", typical->hit_memory_cap);
    json_real(json, "processor_seconds", typical->processor_seconds);
    json_open_array(json, "seconds");
    for (unsigned round = 0; round < study->options->runs; round++)
        json_real(json, NULL, measurement->samples[round].seconds);
    json_close_array(json);
    json_close_object(json);
}

static void add_measurements(struct text *json, const struct study *study, bool matchers)
{
    json_open_array(json, matchers ? "matchers" : "measured");
    for (size_t i = 0; i < study->measurements.count; i++)
        if ((study->measurements.items[i].matcher != NULL) == matchers)
            add_measurement(json, study, &study->measurements.items[i]);
    json_close_array(json);
}

static void add_predictions(struct text *json, const struct study *study)
{
    json_open_array(json, "predicted");
    for (size_t i = 0; i < study->predictions.count; i++) {
        const struct prediction *prediction = &study->predictions.items[i];
        json_open_object(json, NULL);
        json_number(json, "threads", prediction->threads);
        json_string(json, "scheduler", prediction->scheduler->name);
        add_variant(json, study, KNOBS, prediction->variant);
        add_rates(json, study, prediction->speedup.median);
        json_real(json, "speedup", prediction->speedup.median);
        add_spread(json, "speedup_spread", prediction->speedup);
        add_spread(json, "speed_over_reference", prediction->relative);
        json_number(json, "ring_batches", prediction->ring_size);
        json_string(json, "limited_by", bottleneck_name(prediction->bottleneck));
        if (models_memory(study->options))
            json_real(json, "share_in_memory", prediction->in_memory);
        if (prediction->measured) {
            json_real(json, "measured_speedup", prediction->measured->speedup.median);
            json_real(json, "error", prediction_error(prediction));
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_assumptions(struct text *json, const struct study *study)
{
    json_open_object(json, "assumed");
    add_variant(json, study, KNOBS, 0);
    json_number(json, "engines_side_by_side", study->machine.crowd);
    json_real(json, "slowdown_side_by_side", study->machine.slowdown);
    json_real(json, "fetched_line_nanoseconds", study->machine.line_fetched);
    json_real(json, "streamed_line_nanoseconds", study->machine.line_streamed);
    json_close_object(json);
}

static void add_advice(struct text *json, const struct study *study)
{
    struct text sentence = {0};
    struct ranking verdict = verdict_of(study);
    json_real(json, "others_share_of_processors", study->others_share);
    json_open_array(json, "warnings");
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++, sentence.length = 0)
        if (say_doubt(study, doubt, &sentence))
            json_bytes(json, NULL, text_slice(&sentence));
    json_close_array(json);
    say_recommendation(study, &sentence);
    json_open_object(json, "recommendation");
    if (verdict.threads)
        json_string(json, "scheduler", verdict.choice.scheduler->name);
    json_bool(json, "beyond_spread", verdict.clear);
    json_bytes(json, "text", text_slice(&sentence));
    json_close_object(json);
    text_free(&sentence);
}

void study_json(const struct study *study, struct text *json)
{
    const struct compare_options *options = study->options;
    json_open_object(json, NULL);
    add_trace(json, study);
    json_number(json, "rules", options->rule_count);
    json_number(json, "cores", study->cores);
    json_number(json, "runs", options->runs);
    json_number(json, "loops", options->loops);
    json_string(json, "producer", options->engine.dedicated_producer ? "dedicated" : "shared");
    json_string(json, "matcher", options->matcher->name);
    json_string(json, "reference", study->reference->name);
    json_number(json, "alerts", study->measurements.items[0].typical.alerts);
    json_bool(json, "same_alerts", !study->dissenter);
    add_sweeps(json, options->sweeps);
    add_phases(json, "stages", study->phases);
    if (models_memory(options))
        add_memory(json, study);
    add_measurements(json, study, false);
    add_measurements(json, study, true);
    add_predictions(json, study);
    if (study->predictions.count)
        add_assumptions(json, study);
    add_advice(json, study);
    json_close_object(json);
    text_add_char(json, '\n');
}
