/* What the daemon watches as time goes by: loss in each interval, hints, and the busiest flows. */
#include <inttypes.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/memcaps.h"
#include "sounder/track.h"

/* Less loss upstream than this is in the stats, but not worth a warning. */
#define NOTABLE_UPSTREAM_PERCENT 1.0

static const struct {
    enum counter delta, total;
} deltas[] = {
    {COUNTER_KERNEL_PACKETS_DELTA, COUNTER_CAPTURE_KERNEL_PACKETS},
    {COUNTER_KERNEL_DROPS_DELTA, COUNTER_CAPTURE_KERNEL_DROPS},
    {COUNTER_SHED_BYTES_DELTA, COUNTER_SHED_BYTES},
    {COUNTER_TCP_BYTES_DELTA, COUNTER_TCP_BYTES},
    {COUNTER_TCP_GAP_BYTES_DELTA, COUNTER_TCP_GAP_BYTES},
};

bool counter_is_delta(enum counter counter)
{
    for (size_t i = 0; i < COUNT_OF(deltas); i++)
        if (deltas[i].delta == counter)
            return true;
    return false;
}

struct interval {
    const struct counters *before, *now;
    uint64_t seconds;
};

static uint64_t growth(struct interval interval, enum counter counter)
{
    return counter_value(interval.now, counter) - counter_value(interval.before, counter);
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void log_loss(struct interval interval)
{
    uint64_t packets = growth(interval, COUNTER_CAPTURE_KERNEL_PACKETS);
    uint64_t drops = growth(interval, COUNTER_CAPTURE_KERNEL_DROPS);
    uint64_t shed = growth(interval, COUNTER_SHED_TAILS) + growth(interval, COUNTER_SHED_STARTS);
    uint64_t unseen = growth(interval, COUNTER_TCP_GAP_BYTES);
    double upstream = percent(unseen, unseen + growth(interval, COUNTER_TCP_BYTES));
    if (drops || shed)
        log_warning("overloaded in the last %" PRIu64 " s: of %" PRIu64 " packets, the kernel "
                    "dropped %" PRIu64 " (%.2f%%) and the payload of %" PRIu64 " (%.2f%%) was "
                    "shed; add threads, or enlarge ring-size if the load comes in bursts",
                    interval.seconds, packets, drops, percent(drops, packets), shed,
                    percent(shed, packets));
    else if (upstream >= NOTABLE_UPSTREAM_PERCENT) /* our own drops leave the same holes */
        log_warning("loss upstream in the last %" PRIu64 " s: %.1f%% of the acknowledged TCP bytes "
                    "never reached the sensor; check the mirror port and the card's counters",
                    interval.seconds, upstream);
}

static void log_work(struct interval interval)
{
    log_notice("in the last %" PRIu64 " s: %" PRIu64 " packets, %" PRIu64 " bytes, %" PRIu64
               " dropped, %" PRIu64 " new flows, %" PRIu64 " alerts",
               interval.seconds, growth(interval, COUNTER_FRAMES),
               growth(interval, COUNTER_FRAME_BYTES),
               growth(interval, COUNTER_CAPTURE_KERNEL_DROPS), growth(interval, COUNTER_FLOWS),
               growth(interval, COUNTER_ALERTS));
}

static void log_new_hints(struct health *health, const struct counters *counters)
{
    for (unsigned i = 0; i < HINTS; i++) {
        const char *hint = health->hinted[i] ? NULL : hint_for(i, counters);
        if (hint)
            log_warning("%s", hint);
        health->hinted[i] |= hint != NULL;
    }
}

static void log_fragmented_tunnels(struct daemon *daemon, const struct counters *counters)
{
    if (daemon->health.told_of_fragments || !daemon->fanout_enters_tunnels ||
        daemon->sensor->capture->member_count < 2 ||
        !counter_value(counters, COUNTER_CAPTURE_TUNNEL_REASSEMBLED))
        return;
    daemon->health.told_of_fragments = true;
    log_warning("tunnel packets arrive in fragments, which the fan-out may deal to another ring "
                "than the rest of their flows; raise the MTU on the tunnel's path, set "
                "capture.fanout-enters-tunnels: no, or use --capture afpacket");
}

void health_end_interval(struct daemon *daemon)
{
    struct health *health = &daemon->health;
    struct engine_statistics statistics;
    daemon_current_statistics(daemon, &statistics);
    uint64_t now = clock_steady(), length = now - (health->next_interval - health->interval);
    struct interval interval = {&health->before, &statistics.counters,
                                MAX_OF(length / NANOSECONDS, 1)};
    if (daemon->options.verbose)
        log_work(interval);
    if (daemon->options.live)
        log_loss(interval);
    if (daemon->options.live && !daemon->stopping) /* the closing summary has them */
        log_new_hints(health, interval.now);
    log_fragmented_tunnels(daemon, interval.now);
    for (size_t i = 0; i < COUNT_OF(deltas); i++)
        health->deltas.values[deltas[i].delta] = growth(interval, deltas[i].total);
    health->before = statistics.counters;
    health->next_interval = now + health->interval;
    counters_add_all(&statistics.counters, &health->deltas);
    const struct counters *threads[MAX_WORKERS + 2];
    unsigned count = 0;
    while ((threads[count] = engine_thread_counters(daemon->sensor->engine, count)))
        count++;
    const struct sensor_figures figures = {
        .thread_counters = threads,
        .thread_count = count,
        .counters = &statistics.counters,
        .ruleset = daemon->rules.ruleset,
        .time = clock_wall(),
        .uptime = daemon_uptime(daemon),
        .flow_size = sizeof(struct flow),
        .session_size = tracking_session_size(),
        .tracked_bytes = statistics.tracked_bytes,
    };
    outputs_stats(daemon->sensor->outputs, &figures);
}

void health_add_overview(const struct daemon *daemon, struct text *json)
{
    json_string(json, "version", daemon->options.release);
    json_number(json, "last_reload", daemon->rules.ruleset->loaded_at / NANOSECONDS);
    json_open_array(json, "memory");
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++) {
        struct memory_use use = memcap_read(memcap, daemon->sensor);
        json_open_object(json, NULL);
        json_string(json, "name", memcap->name);
        json_number(json, "used", use.used);
        json_number(json, "limit", use.limit);
        json_close_object(json);
    }
    json_close_array(json);
}

static void sample_hot_flows(struct health *health, struct sensor *sensor, uint64_t now)
{
    double seconds = (double)(now - health->last_sample) / 1e9;
    health->hot_count = engine_take_hot_flows(sensor->engine, health->hot_flows);
    for (size_t i = 0; i < health->hot_count; i++)
        health->hot_flows[i].bytes = (uint64_t)((double)health->hot_flows[i].bytes / seconds);
    health->last_sample = now;
}

void health_tend(struct daemon *daemon, uint64_t now)
{
    struct health *health = &daemon->health;
    if (now >= health->next_interval)
        health_end_interval(daemon);
    if (daemon->options.live && now - health->last_sample >= NANOSECONDS)
        sample_hot_flows(health, daemon->sensor, now);
}
