#include "live.h"

const struct capture_source *const capture_live_sources[] = {
    &capture_afpacket,
    &capture_libpcap,
#ifdef HAVE_XDP
    &capture_xdp,
#endif
    NULL,
};

void capture_add_counters(const struct capture *capture, struct counters *total)
{
    counters_add_all(total, &capture->counters);
    for (size_t i = 0; i < capture->member_count; i++)
        counters_add_all(total, &capture->members[i]->counters);
}
