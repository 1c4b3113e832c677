/* The observed run that reads no clock: which batches, items and flows a trace makes. */
#include <stdlib.h>

#include "measure.h"
#include "recording.h"
#include "sounder/hash.h"
#include "sounder/verify.h"

enum { ENOUGH_PACKETS = 4 << 20 };    /* more loops than make this many would only repeat costs */
enum { RULE_BYTES = 4 * CACHE_LINE }; /* a round figure for what verification reads of one */

struct census {
    struct engine_observer observer;
    struct recording *recording;
    struct names places;        /* the addresses of flows, which later ones take over */
    ARRAY_OF(uint32_t) tenants; /* by place: the flow that has it now */
    struct verify_watcher verification;
    struct names rule_parts;
    uint64_t packets, loop_packets, first_time, latest_time;
};

static void note_stage(struct engine_observer *observer, enum stage stage)
{
    struct recording *recording = ((struct census *)observer)->recording;
    if (stage == STAGE_STEER)
        *ARRAY_PUSH(&recording->batches) = (struct recorded_batch){.first = recording->items.count};
}

static uint32_t flow_number(struct census *census, const struct item *item)
{
    struct recording *recording = census->recording;
    uintptr_t address = (uintptr_t)item->flow;
    if (!address)
        return NO_FLOW;
    uint32_t place = names_intern(&census->places, slice_of(&address, sizeof address));
    if (place == census->tenants.count)
        *ARRAY_PUSH(&census->tenants) = NO_FLOW;
    if (item->marks & ITEM_NEW) {
        census->tenants.items[place] = (uint32_t)recording->flows.count;
        *ARRAY_PUSH(&recording->flows) = (struct recorded_flow){.first = recording->items.count};
    }
    return census->tenants.items[place];
}

/* A moment of one loop, or NULL for a packet of a later one. */
static struct moment *moment_of(struct recording *recording, uint64_t packet, uint64_t loop_packets)
{
    return packet < loop_packets
               ? &recording->moments[packet * recording->moment_count / loop_packets]
               : NULL;
}

static void note_time(struct census *census, uint64_t time)
{
    census->first_time = census->packets ? census->first_time : time;
    census->latest_time = MAX_OF(census->latest_time, time);
    struct moment *moment = moment_of(census->recording, census->packets++, census->loop_packets);
    if (moment)
        moment->seconds = (double)(census->latest_time - census->first_time) / 1e9;
}

static void note_item(struct engine_observer *observer, const struct item *item)
{
    struct census *census = (struct census *)observer;
    struct recording *recording = census->recording;
    uint32_t flow = flow_number(census, item), weight = sched_weight(item->packet.payload_length);
    if (!(item->marks & ITEM_NO_PACKET)) {
        recording->flows.items[flow].last = recording->items.count;
        recording->flows.items[flow].bytes += item->packet.frame_length;
        note_time(census, item->packet.time);
    }
    recording->batches.items[recording->batches.count - 1].count++;
    *ARRAY_PUSH(&recording->items) = (struct recorded_item){
        .flow = flow,
        .payload = (uint16_t)MIN_OF(item->packet.payload_length, UINT16_MAX),
        .weight = (uint16_t)MIN_OF(weight, UINT16_MAX),
        .marks = item->marks,
        .shard = item->flow ? (uint8_t)steering_shard_of(&item->flow->key) : 0};
}

static void note_job(struct engine_observer *observer, const struct flow *flow,
                     const struct job *job, const struct flow_memory *memory)
{
    (void)flow;
    (void)memory;
    struct recording *recording = ((struct census *)observer)->recording;
    struct recorded_item *item = &recording->items.items[recording->items.count - 1];
    const struct message *message = job->sighting.message;
    size_t bytes = MAX_OF(job->payload.length, job->window.bytes.length - job->window.fresh);
    for (uint32_t i = 0; message && i < message->count; i++)
        if (!i || message->fields[i].value.data != message->fields[i - 1].value.data)
            bytes += message->fields[i].value.length;
    item->bytes = (uint32_t)MIN_OF(item->bytes + bytes, UINT32_MAX);
    if (item->jobs < UINT16_MAX)
        item->jobs++;
}

static void note_test(struct verify_watcher *watcher, uintptr_t name, struct recorded_test test)
{
    struct census *census =
        (struct census *)(void *)((char *)watcher - offsetof(struct census, verification));
    struct recording *recording = census->recording;
    test.item = recording->items.count - 1;
    test.part = names_intern(&census->rule_parts, slice_of(&name, sizeof name));
    recording->rule_parts = MAX_OF(recording->rule_parts, test.part + (size_t)1);
    *ARRAY_PUSH(&recording->tests) = test;
}

/* Its name is odd, which the address of an expression is not. */
static void note_rule(struct verify_watcher *watcher, uint32_t number)
{
    note_test(watcher, 2 * (uintptr_t)number + 1, (struct recorded_test){.part_bytes = RULE_BYTES});
}

static void note_search(struct verify_watcher *watcher, struct slice code, struct slice subject)
{
    note_test(watcher, (uintptr_t)code.data,
              (struct recorded_test){.part_bytes = (uint32_t)code.length,
                                     .searched = (uint32_t)subject.length,
                                     .is_search = true});
}

static void count_at_once(struct recording *recording, uint64_t loop_packets)
{
    uint64_t open = 0, packets = 0, in_flows = 0, counts[MOMENTS] = {0};
    double total = 0;
    for (size_t i = 0; i < recording->items.count; i++) {
        const struct recorded_item *item = &recording->items.items[i];
        const struct recorded_flow *flow = &recording->flows.items[item->flow];
        bool has_flow = item->flow != NO_FLOW;
        if (item->marks & ITEM_NO_PACKET)
            continue;
        open += has_flow && flow->first == i;
        recording->most_at_once = MAX_OF(recording->most_at_once, open);
        total += has_flow ? (double)open : 0;
        in_flows += has_flow;
        struct moment *moment = moment_of(recording, packets++, loop_packets);
        if (moment) {
            double count = (double)++counts[moment - recording->moments];
            moment->usually_at_once += ((double)open - moment->usually_at_once) / count;
            moment->most_at_once = MAX_OF(moment->most_at_once, open);
        }
        open -= has_flow && flow->last == i;
    }
    recording->usually_at_once = in_flows ? total / (double)in_flows : 0;
    /* Fragments and frames that are not IP can leave a trace with fewer items than frames. */
    while (recording->moment_count && !counts[recording->moment_count - 1])
        recording->moment_count--;
}

bool recording_take_census(struct recording *recording, const struct compare_options *options,
                           struct error *error)
{
    uint64_t enough = ENOUGH_PACKETS / MAX_OF(trace_packets(options->trace), 1);
    recording->loops = (unsigned)MIN_OF(options->loops, MAX_OF(enough, 1));
    *ARRAY_PUSH(&recording->flows) = (struct recorded_flow){0};
    struct census census = {.observer = {.stage = note_stage, .item = note_item, .job = note_job},
                            .recording = recording,
                            .verification = {.rule = note_rule, .before_search = note_search},
                            .loop_packets = trace_packets(options->trace)};
    census.observer.verification = models_memory(options) ? &census.verification : NULL;
    recording->moment_count = MIN_OF(census.loop_packets, MOMENTS);
    struct engine_options engine = trial_alone(options);
    engine.observer = &census.observer;
    bool done = trial_run(engine, options->trace, recording->loops, NULL, error);
    count_at_once(recording, census.loop_packets);
    names_free(&census.rule_parts);
    names_free(&census.places);
    free(census.tenants.items);
    return done;
}

struct trace_description recording_describe(struct recording *recording)
{
    struct trace_description trace = {.flows = (recording->flows.count - 1) / recording->loops,
                                      .most_at_once = recording->most_at_once,
                                      .usually_at_once = recording->usually_at_once,
                                      .moment_count = recording->moment_count};
    memcpy(trace.moments, recording->moments, sizeof trace.moments);
    double bytes = 0, cost = 0;
    for (size_t i = 0; i < recording->batches.count; i++) {
        const struct recorded_batch *batch = &recording->batches.items[i];
        cost += recorded_cost(batch);
    }
    for (size_t i = 0; i < recording->items.count; i++) {
        const struct recorded_item *item = &recording->items.items[i];
        recording->flows.items[item->flow].cost += recorded_work(item);
    }
    for (size_t i = 0; i < recording->flows.count; i++)
        bytes += (double)recording->flows.items[i].bytes;
    /* Each loop begins its flows anew, and the shares are of one loop. */
    for (size_t i = 1; i < recording->flows.count; i++) {
        const struct recorded_flow *flow = &recording->flows.items[i];
        double of_bytes = (double)flow->bytes * recording->loops / bytes;
        double of_time = cost > 0 ? flow->cost * recording->loops / cost : 0;
        trace.largest_bytes = MAX_OF(trace.largest_bytes, of_bytes);
        trace.largest_time = MAX_OF(trace.largest_time, MIN_OF(of_time, 1));
    }
    return trace;
}

void recording_free(struct recording *recording)
{
    free(recording->items.items);
    free(recording->batches.items);
    free(recording->flows.items);
    free(recording->tests.items);
}
