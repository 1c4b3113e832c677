#include "listed_flows.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROOM = 12 << 20, MOST_FLOW_EVENTS = 200, MOST_TRANSACTION_EVENTS = 8 };

void listed_flows_add(struct listed_flows *flows, uint64_t id, uint64_t transaction)
{
    const uint64_t key[] = {id, transaction};
    if (names_intern(&flows->ids, slice_of(&id, sizeof id)) == flows->list.count)
        *ARRAY_PUSH(&flows->list) = (struct listed_flow){0};
    if (transaction != NO_TRANSACTION &&
        names_intern(&flows->transaction_keys, slice_of(key, sizeof key)) ==
            flows->transaction_events.count)
        *ARRAY_PUSH(&flows->transaction_events) = 0;
}

uint32_t listed_flows_find(const struct listed_flows *flows, uint64_t id)
{
    return names_find(&flows->ids, slice_of(&id, sizeof id));
}

static bool keep_as_record(struct listed_flows *flows, struct listed_flow *flow, size_t size)
{
    if (flow->has_record || flows->record_bytes + size > ROOM)
        return false;
    flows->record_bytes += size;
    return flow->has_record = true;
}

static bool keep_as_alerted(struct listed_flows *flows, const struct skimmed *event, size_t size)
{
    const uint64_t key[] = {event->flow_id, event->transaction};
    uint32_t number = names_find(&flows->transaction_keys, slice_of(key, sizeof key));
    if (number == NAME_UNKNOWN || event->is_alert || flows->transaction_bytes + size > ROOM ||
        flows->transaction_events.items[number] == MOST_TRANSACTION_EVENTS)
        return false;
    flows->transaction_events.items[number]++;
    flows->transaction_bytes += size;
    return true;
}

/* Flows share the room equally. */
static bool keep_in(const struct listed_flows *flows, struct portion *portion, size_t size)
{
    if (portion->events == MOST_FLOW_EVENTS || portion->bytes + size > ROOM / flows->list.count)
        return false;
    portion->events++;
    portion->bytes += size;
    return true;
}

bool listed_flows_make_room(struct listed_flows *flows, uint32_t number,
                            const struct skimmed *event, size_t size)
{
    struct listed_flow *flow = &flows->list.items[number];
    bool kept = (slice_equal(event->type, SLICE("flow")) && keep_as_record(flows, flow, size)) ||
                keep_as_alerted(flows, event, size) ||
                keep_in(flows, event->is_file ? &flow->files : &flow->others, size);
    flow->left_out += !kept;
    return kept;
}

/* Ids are strings, since a script's numbers have only 53 bits. */
void listed_flows_write(const struct listed_flows *flows, struct text *json)
{
    json_open_array(json, "flows");
    for (size_t i = 0; i < flows->list.count; i++) {
        uint64_t id = 0;
        memcpy(&id, flows->ids.list.items[i].data, sizeof id);
        json_open_object(json, NULL);
        json_raw(json, "id", SLICE("\""));
        text_format(json, "%" PRIu64 "\"", id);
        json_number(json, "left_out", flows->list.items[i].left_out);
        json_close_object(json);
    }
    json_close_array(json);
}

void listed_flows_free(struct listed_flows *flows)
{
    names_free(&flows->ids);
    names_free(&flows->transaction_keys);
    free(flows->list.items);
    free(flows->transaction_events.items);
}
