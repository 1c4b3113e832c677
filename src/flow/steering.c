/* Making and freeing steering. */
#include "steering.h"

#include <stdlib.h>
#include <unistd.h>

#include "sounder/common_settings.h"
#include "sounder/flow_id.h"

enum { MEMCAP, DEPTH_TRACKING };

static const struct setting_row rows[] = {
    [MEMCAP] = {"flow.memcap", SETTING_SIZE, "512mb", .help = "Memory for flows, 160 bytes each"},
    [DEPTH_TRACKING] = {"decoder.recursion-level.use-for-tracking", SETTING_BOOL, "no",
                        .help = "Tell flows apart by their depth in tunnels. With "
                                "`suricata-version`, the default is `yes`"},
    {0},
};

const struct setting_table flow_settings = {"", rows};

static bool open_shards(struct steering *steering, struct error *error)
{
    for (unsigned i = 0; i < steering->shard_count; i++)
        if (!flow_table_init(&steering->shards[i].table, &steering->store, error))
            return false;
    return true;
}

struct steering *steering_new(const struct settings *settings, const struct scheduler *scheduler,
                              unsigned shards, struct error *error)
{
    INVARIANT(shards >= 1 && shards <= MAX_SHARDS && !(shards & (shards - 1)));
    struct steering *steering = must_allocate_aligned(1, sizeof *steering);
    steering->scheduler = scheduler;
    steering->shard_count = shards;
    steering->shards = must_allocate_aligned(shards, sizeof *steering->shards);
    const struct setting *root = settings_root(settings);
    steering->follows_ip_tunnels = settings_suricata_version(root) >= 8;
    steering->as_suricata = settings_follow_suricata(root);
    uint64_t memory_cap = 0;
    if (setting_read_number(root, &rows[MEMCAP], &memory_cap, error) &&
        setting_read_contrary_bool(root, &common_rows[COMMON_VLAN_TRACKING], &steering->tenants,
                                   error) &&
        setting_read_contrary_bool(root, &rows[DEPTH_TRACKING], &steering->tracks_depth, error) &&
        tunnel_ports_read(&steering->tunnel_ports, settings, error) &&
        timeouts_read(&steering->timeouts, settings, error) &&
        flow_store_init(&steering->store, memory_cap, shards, error) &&
        open_shards(steering, error))
        steering->sequencer.defrag = defrag_new(settings, error);
    if (steering->sequencer.defrag)
        return steering;
    steering_free(steering);
    return NULL;
}

void steering_free(struct steering *steering)
{
    if (!steering)
        return;
    defrag_free(steering->sequencer.defrag);
    packet_list_free(&steering->sequencer.scratch);
    free(steering->sequencer.horizons.items);
    for (unsigned i = 0; i < steering->shard_count; i++) {
        flow_table_destroy(&steering->shards[i].table);
        visit_queue_free(&steering->shards[i].young);
        visit_queue_free(&steering->shards[i].established);
        free(steering->shards[i].negotiations);
    }
    flow_store_destroy(&steering->store);
    free(steering->shards);
    free(steering);
}

const struct flow *steering_find_flow(const struct steering *steering, uint64_t flow_id)
{
    for (unsigned i = 0; i < steering->shard_count; i++) {
        const struct flow_table *table = &steering->shards[i].table;
        for (size_t at = 0; at <= table->mask; at++) {
            const struct flow *flow = &table->flows[table->slots[at].flow];
            if (table->slots[at].flow &&
                flow_id_from(&flow->key, flow->track.totals.start) == flow_id)
                return flow;
        }
    }
    return NULL;
}

void steering_reserve_more(struct steering *steering)
{
    flow_store_reserve(&steering->store,
                       (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
    for (unsigned i = 0; i < steering->shard_count; i++) {
        steering->shards[i].table.flows = steering->store.flows;
        steering->shards[i].table.limit = steering->store.first_limit;
    }
}

struct memory_use steering_flow_memory(const struct steering *steering)
{
    return (struct memory_use){(uint64_t)steering->store.count * BYTES_PER_FLOW,
                               steering->store.memory_cap};
}

bool steering_limit_flows(struct steering *steering, uint64_t memory_cap, struct error *error)
{
    return flow_store_limit(&steering->store, memory_cap) ||
           error_set(error, "the flows' memory is reserved at the start; to allow more, raise "
                            "flow.memcap and restart");
}

struct budget *steering_fragment_budget(struct steering *steering)
{
    return defrag_budget(steering->sequencer.defrag);
}

unsigned steering_shard_of(const struct flow_key *key)
{
    return shard_of(key);
}

const uint64_t *steering_hash_seeds(const struct steering *steering)
{
    return steering->store.seeds;
}

const struct tunnel_ports *steering_tunnel_ports(const struct steering *steering)
{
    return &steering->tunnel_ports;
}
