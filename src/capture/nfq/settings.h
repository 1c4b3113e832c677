/* The `nfq` section. */
#pragma once

#include "sounder/settings.h"

enum nfq_mode { NFQ_ACCEPT, NFQ_REPEAT, NFQ_ROUTE };

struct nfq_mark {
    uint32_t value, mask;
};

struct nfq_config {
    enum nfq_mode mode;
    struct nfq_mark repeat, bypass;
    uint16_t route_queue;
    unsigned batch_count;
    uint64_t buffer_bytes;
    bool fail_open, merged_packets;
};

bool nfq_config_read(struct nfq_config *config, const struct settings *settings,
                     struct error *error);

static inline uint32_t nfq_mark_apply(struct nfq_mark change, uint32_t mark)
{
    return (mark & ~change.mask) | (change.value & change.mask);
}
