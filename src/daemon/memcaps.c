#include "sounder/memcaps.h"

#include <inttypes.h>

#include "sounder/steering.h"

static struct budget *streams(const struct sensor *sensor)
{
    return engine_stream_budget(sensor->engine);
}

static struct budget *fragments(const struct sensor *sensor)
{
    return steering_fragment_budget(engine_steering(sensor->engine));
}

static struct budget *events(const struct sensor *sensor)
{
    return engine_event_budget(sensor->engine);
}

static struct budget *hosts(const struct sensor *sensor)
{
    return outputs_host_budget(sensor->outputs);
}

static struct budget *ranges(const struct sensor *sensor)
{
    return outputs_range_budget(sensor->outputs);
}

static struct memory_use read_flows(const struct sensor *sensor)
{
    return steering_flow_memory(engine_steering(sensor->engine));
}

static bool resize_flows(const struct sensor *sensor, uint64_t limit, struct error *error)
{
    return steering_limit_flows(engine_steering(sensor->engine), limit, error);
}

static struct memory_use read_queues(const struct sensor *sensor)
{
    return outputs_fullest_queue(sensor->outputs);
}

static struct memory_use read_held_packets(const struct sensor *sensor)
{
    return outputs_held_packets(sensor->outputs);
}

const struct memcap memcap_table[] = {
    {"stream-reassembly", "stream.reassembly.memcap", 50, .budget = streams},
    {"flow", "flow.memcap", 25, .read = read_flows, .resize = resize_flows},
    {"defrag", "defrag.memcap", 5, .budget = fragments},
    {"host", "host.memcap", 8, .budget = hosts},
    {"http-byterange", "app-layer.protocols.http.byterange.memcap", 2, .budget = ranges},
    {"events", "event-memcap", 5, .budget = events},
    {"output-queue", NULL, 5, .read = read_queues},
    {"pcap-log", "memcap", 15, .read = read_held_packets, .output = "pcap-log"},
    {0},
};

const struct memcap *memcap_named(struct slice name)
{
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++)
        if (slice_equal(name, slice_of_string(memcap->name)))
            return memcap;
    return NULL;
}

uint64_t memcap_hits(const struct counters *counters)
{
    uint64_t hits = 0;
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        if (counter_table[counter].kind == COUNTS_MEMCAP)
            hits += counter_value(counters, counter);
    return hits;
}

struct memory_use memcap_read(const struct memcap *memcap, const struct sensor *sensor)
{
    if (memcap->read)
        return memcap->read(sensor);
    const struct budget *budget = memcap->budget(sensor);
    if (!budget)
        return (struct memory_use){0};
    size_t limit = budget->limit;
    return (struct memory_use){budget->used, limit < NO_BUDGET_LIMIT ? limit : 0};
}

bool memcap_resize(const struct memcap *memcap, const struct sensor *sensor, uint64_t limit,
                   struct error *error)
{
    uint64_t used = memcap_read(memcap, sensor).used;
    if (limit && limit < used)
        return error_set(error, "%s uses %" PRIu64 " bytes, so its cap cannot be less",
                         memcap->name, used);
    if (!limit || limit > NO_BUDGET_LIMIT)
        limit = NO_BUDGET_LIMIT;
    if (memcap->resize)
        return memcap->resize(sensor, limit, error);
    struct budget *budget = memcap->budget ? memcap->budget(sensor) : NULL;
    if (!budget)
        return error_set(error, "the cap of %s cannot be changed while the sensor runs",
                         memcap->name);
    budget->limit = limit;
    return true;
}
