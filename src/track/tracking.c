/* The settings of tracking. */
#include <stdlib.h>

#include "tracker.h"

enum { DEFAULT_DEPTH = 1 << 20, DEFAULT_MEMCAP = 1 << 30 };

enum overlap_policy tracking_policy_for(const struct tracking *tracking, struct address receiver,
                                        unsigned ip_version)
{
    const struct host_system *system =
        host_policies_find(&tracking->host_policies, receiver, ip_version);
    return system ? system->segments : OVERLAP_BSD;
}

struct tracking *tracking_new(const struct settings *settings, const struct proto_config *protocols,
                              struct error *error)
{
    struct tracking *tracking = must_allocate_aligned(1, sizeof *tracking);
    tracking->protocols = protocols;
    tracking->midstream = true;
    pthread_mutex_init(&tracking->announcements_lock, NULL);
    const struct setting *root = settings_root(settings), *stream = setting_find(root, "stream");
    uint64_t depth = DEFAULT_DEPTH, memory_cap = DEFAULT_MEMCAP, lookback = STREAM_LOOKBACK;
    bool validate = true, strict = false;
    if (!setting_size(stream, "reassembly.depth", &depth, error) ||
        !setting_size(stream, "reassembly.memcap", &memory_cap, error) ||
        !setting_size(root, "detect.look-back", &lookback, error) ||
        !setting_bool(stream, "midstream", &tracking->midstream, error) ||
        !setting_bool(stream, "checksum-validation", &validate, error) ||
        !setting_bool(stream, "checksum-strict", &strict, error) ||
        !host_policies_read(&tracking->host_policies, settings, error)) {
        tracking_free(tracking);
        return NULL;
    }
    tracking->depth = depth ? depth : UINT64_MAX;
    tracking->lookback = (uint32_t)MIN_OF(MAX_OF(lookback, STREAM_LOOKBACK), MOST_REACH);
    tracking->budget.limit = memory_cap ? memory_cap : SIZE_MAX / 2;
    tracking->checksums = strict     ? CHECKSUMS_STRICT
                          : validate ? CHECKSUMS_COUNTED
                                     : CHECKSUMS_IGNORED;
    return tracking;
}

void tracking_free(struct tracking *tracking)
{
    if (!tracking)
        return;
    pthread_mutex_destroy(&tracking->announcements_lock);
    free(tracking->announcements);
    host_policies_free(&tracking->host_policies);
    free(tracking);
}

struct budget *tracking_budget(struct tracking *tracking)
{
    return &tracking->budget;
}
