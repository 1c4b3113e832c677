/* The settings of tracking. */
#include <stdlib.h>

#include "sounder/common_settings.h"
#include "tracker.h"

enum { MIDSTREAM, ONE_SIDED, BYPASS, DEPTH, MEMCAP, VALIDATION, STRICT, LOOK_BACK };

static const struct setting_row rows[] = {
    [MIDSTREAM] = {"stream.midstream", SETTING_BOOL, "yes",
                   .help = "Reassemble flows whose start was not seen"},
    [ONE_SIDED] = {"stream.async-oneside", SETTING_BOOL, "yes",
                   .help = "Reassemble what a client sends after a SYN even if the server is not "
                           "seen. With `suricata-version`, and inline, the default is `no`"},
    [BYPASS] = {"stream.bypass", SETTING_BOOL, "no",
                .help =
                    "Inspect no more of a flow's payload once either direction reaches the depth"},
    [DEPTH] = {"stream.reassembly.depth", SETTING_SIZE, "1mb",
               .help = "Bytes reassembled in each direction; 0 for no limit. Later packets are "
                       "inspected one by one. SMB, PostgreSQL, DNP3, EtherNet/IP and Modbus have "
                       "no limit"},
    [MEMCAP] = {"stream.reassembly.memcap", SETTING_SIZE, "1gb",
                .help = "Memory for streams, parsers, and what rules remember of a flow"},
    [VALIDATION] =
        {"stream.checksum-validation", SETTING_BOOL, "yes",
         .help = "Count wrong checksums. The packets are still inspected. `-k none` turns it off"},
    [STRICT] = {"stream.checksum-strict", SETTING_BOOL, "no",
                .help = "Keep such packets out of streams and parsers, as `-k all` does"},
    [LOOK_BACK] =
        {"detect.look-back", SETTING_SIZE, "2560",
         .help =
             "Acknowledged bytes of a stream that long rules still see, up to 64 MB. More finds "
             "matches that Suricata does not, and costs that much memory for each stream"},
    {0},
};

const struct setting_table tracking_settings = {"", rows};

enum overlap_policy tracking_policy_for(const struct tracking *tracking, struct address receiver,
                                        unsigned ip_version)
{
    if (tracking->in_line)
        return OVERLAP_FIRST; /* a later copy that differs is dropped */
    const struct host_system *system =
        host_policies_find(&tracking->host_policies, receiver, ip_version);
    return system ? system->segments : OVERLAP_BSD;
}

struct tracking *tracking_new(const struct settings *settings, const struct proto_config *protocols,
                              struct error *error)
{
    struct tracking *tracking = must_allocate_aligned(1, sizeof *tracking);
    tracking->protocols = protocols;
    pthread_mutex_init(&tracking->announcements_lock, NULL);
    const struct setting *root = settings_root(settings);
    uint64_t depth = 0, memory_cap = 0, lookback = 0;
    bool validate = false, strict = false;
    if (!setting_read_number(root, &rows[DEPTH], &depth, error) ||
        !setting_read_number(root, &rows[MEMCAP], &memory_cap, error) ||
        !setting_read_number(root, &rows[LOOK_BACK], &lookback, error) ||
        !setting_read_bool(root, &rows[MIDSTREAM], &tracking->midstream, error) ||
        !setting_read_contrary_bool(root, &rows[ONE_SIDED], &tracking->one_sided, error) ||
        !setting_read_bool(root, &rows[BYPASS], &tracking->bypasses, error) ||
        !setting_read_bool(root, &rows[VALIDATION], &validate, error) ||
        !setting_read_bool(root, &rows[STRICT], &strict, error) ||
        !host_policies_read(&tracking->host_policies, settings, error)) {
        tracking_free(tracking);
        return NULL;
    }
    tracking->as_suricata = settings_follow_suricata(root);
    tracking->in_line = protocols->in_line;
    tracking->one_sided &= !tracking->in_line || setting_is_given(root, &rows[ONE_SIDED]);
    tracking->depth = depth ? depth : UINT64_MAX;
    tracking->lookback = (uint32_t)MIN_OF(MAX_OF(lookback, STREAM_LOOKBACK), MOST_REACH);
    tracking->budget.limit = memory_cap ? memory_cap : NO_BUDGET_LIMIT;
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

size_t tracking_session_size(void)
{
    return TCP_SESSION_SIZE;
}
