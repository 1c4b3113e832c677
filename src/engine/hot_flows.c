/* The busiest flows of a live run, estimated from a sample of each worker's bytes. */
#include "parts.h"

void hot_flows_note(struct worker *worker, const struct item *item)
{
    struct hot_flows *hot = &worker->hot;
    uint64_t bytes = hot->unsampled;
    hot->unsampled = 0;
    if (!item->flow)
        return;
    const struct flow_track *track = &item->flow->track;
    pthread_mutex_lock(&hot->lock);
    struct hot_flow *entry = hot->flows, *coldest = entry;
    for (; entry < hot->flows + HOT_FLOWS; entry++) {
        if (memcmp(&entry->key, &item->flow->key, sizeof entry->key) == 0)
            break;
        coldest = entry->bytes < coldest->bytes ? entry : coldest;
    }
    if (entry < hot->flows + HOT_FLOWS)
        bytes += entry->bytes;
    else
        entry = coldest;
    *entry = (struct hot_flow){item->flow->key, bytes, track->client_side, track->app};
    pthread_mutex_unlock(&hot->lock);
}

/* Adds a flow to a list that has the busiest first, and gives its new length. */
static size_t hot_flows_merge(struct hot_flow flows[HOT_FLOWS], size_t count,
                              const struct hot_flow *more)
{
    struct hot_flow flow = *more;
    size_t at = 0;
    while (at < count && memcmp(&flows[at].key, &flow.key, sizeof flow.key) != 0)
        at++;
    if (at < count)
        flow.bytes += flows[at].bytes;
    else if (count < HOT_FLOWS)
        count++;
    else if (flows[--at].bytes >= flow.bytes)
        return count;
    for (; at && flows[at - 1].bytes < flow.bytes; at--)
        flows[at] = flows[at - 1];
    flows[at] = flow;
    return count;
}

size_t engine_take_hot_flows(struct engine *engine, struct hot_flow flows[HOT_FLOWS])
{
    size_t count = 0;
    for (unsigned i = 0; i < engine->options.threads; i++) {
        struct hot_flows *hot = &engine->workers[i].hot;
        pthread_mutex_lock(&hot->lock);
        for (struct hot_flow *flow = hot->flows; flow < hot->flows + HOT_FLOWS; flow++) {
            if (flow->bytes)
                count = hot_flows_merge(flows, count, flow);
            *flow = (struct hot_flow){0};
        }
        pthread_mutex_unlock(&hot->lock);
    }
    return count;
}
