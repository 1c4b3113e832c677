/* Tests of how much a flow has carried, and for how long. */
#include <stdio.h>

#include "header.h"

enum measure { STREAM_SIZE, FLOW_PACKETS, FLOW_BYTES, FLOW_RATE };
enum whose { CLIENT, SERVER, EITHER, BOTH };

struct total_test {
    enum measure measure;
    enum whose whose;
    struct comparison comparison;
};

/* A flow has no rate until it is a second old. */
static bool rate_of(const struct flow_totals *totals, uint64_t bytes, uint64_t *rate)
{
    uint64_t age = MAX_OF(totals->last, totals->start) - totals->start;
    *rate = age < NANOSECONDS ? 0 : (uint64_t)((__uint128_t)bytes * NANOSECONDS / age);
    return age >= NANOSECONDS;
}

static bool holds_for(const struct total_test *test, const struct sighting *sighting,
                      enum direction direction)
{
    uint64_t total = test->measure == STREAM_SIZE    ? sighting->stream_sizes[direction]
                     : test->measure == FLOW_PACKETS ? sighting->totals->packets[direction]
                                                     : sighting->totals->bytes[direction];
    return (test->measure != FLOW_RATE || rate_of(sighting->totals, total, &total)) &&
           comparison_holds(&test->comparison, total);
}

static bool total_passes(const void *data, const struct sighting *sighting)
{
    const struct total_test *test = data;
    if (!sighting->totals || (test->measure == STREAM_SIZE && sighting->key->protocol != IP_TCP))
        return false;
    bool client = test->whose != SERVER && holds_for(test, sighting, TO_SERVER);
    bool server = test->whose != CLIENT && holds_for(test, sighting, TO_CLIENT);
    return test->whose == BOTH ? client && server : client || server;
}

static bool add_total(struct rule_builder *builder, enum measure measure, enum whose whose,
                      struct slice value)
{
    struct total_test *test = ARENA_NEW(builder->arena, struct total_test);
    *test = (struct total_test){.measure = measure, .whose = whose};
    if (!value_comparison(builder, value, measure >= FLOW_BYTES ? INT64_MAX : UINT32_MAX,
                          &test->comparison))
        return false;
    builder_add_test(builder, total_passes, test);
    return true;
}

static bool add_total_of(struct rule_builder *builder, enum measure measure, struct slice name,
                         struct slice value)
{
    static const struct {
        const char *name;
        enum whose whose;
    } names[] = {{"client", CLIENT}, {"toserver", CLIENT}, {"to_server", CLIENT},
                 {"server", SERVER}, {"toclient", SERVER}, {"to_client", SERVER},
                 {"either", EITHER}, {"both", BOTH}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (header_word_is(slice_trim(name), names[i].name))
            return add_total(builder, measure, names[i].whose, slice_trim(value));
    return error_set(builder->error,
                     "expected client, server, toserver, toclient, either or both, not \"%.*s\"",
                     SLICE_FORMAT(name));
}

/* WHOSE,SIGN,NUMBER; or as in Snort 3, COMPARISON[,WHOSE]. */
bool header_stream_size(struct rule_builder *builder, struct slice value)
{
    struct slice first = slice_split(&value, ',');
    if (first.length && strchr("0123456789<>=!", first.data[0]))
        return add_total_of(builder, STREAM_SIZE, value.length ? value : SLICE("either"), first);
    struct slice sign = slice_trim(slice_split(&value, ','));
    char joined[32];
    if (sign.length + slice_trim(value).length >= sizeof joined)
        return error_set(builder->error,
                         "expected a side, a sign and a number, such as client,>,100");
    (void)snprintf(joined, sizeof joined, "%.*s%.*s", SLICE_FORMAT(sign),
                   SLICE_FORMAT(slice_trim(value)));
    return add_total_of(builder, STREAM_SIZE, first, slice_of_string(joined));
}

bool header_flow_pkts(struct rule_builder *builder, struct slice value)
{
    struct slice name = slice_split(&value, ',');
    return add_total_of(builder, FLOW_PACKETS, name, value);
}

bool header_flow_pkts_toserver(struct rule_builder *builder, struct slice value)
{
    return add_total(builder, FLOW_PACKETS, CLIENT, value);
}

bool header_flow_pkts_toclient(struct rule_builder *builder, struct slice value)
{
    return add_total(builder, FLOW_PACKETS, SERVER, value);
}

bool header_flow_bytes(struct rule_builder *builder, struct slice value)
{
    struct slice name = slice_split(&value, ',');
    return add_total_of(builder, FLOW_BYTES, name, value);
}

bool header_flow_bytes_toserver(struct rule_builder *builder, struct slice value)
{
    return add_total(builder, FLOW_BYTES, CLIENT, value);
}

bool header_flow_bytes_toclient(struct rule_builder *builder, struct slice value)
{
    return add_total(builder, FLOW_BYTES, SERVER, value);
}

static bool read_age(const struct sighting *sighting, uint64_t *number)
{
    const struct flow_totals *totals = sighting->totals;
    if (!totals)
        return false;
    *number = MAX_OF(totals->last, totals->start) / NANOSECONDS - totals->start / NANOSECONDS;
    return true;
}

bool header_flow_age(struct rule_builder *builder, struct slice value)
{
    return number_add_test(builder, value, UINT32_MAX, read_age);
}

static bool read_rate(const struct sighting *sighting, uint64_t *number)
{
    const struct flow_totals *totals = sighting->totals;
    return totals && rate_of(totals, totals->bytes[TO_SERVER] + totals->bytes[TO_CLIENT], number);
}

bool header_flow_rate(struct rule_builder *builder, struct slice value)
{
    struct slice first = slice_split(&value, ',');
    if (value.length)
        return add_total_of(builder, FLOW_RATE, first, value);
    return number_add_test(builder, first, INT64_MAX, read_rate);
}
