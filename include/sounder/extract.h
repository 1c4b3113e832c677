/* Finding one flow among stored packets, by their indexes: see stored_packets.h. */
#pragma once

#include <stdint.h>

#include "sounder/error.h"

struct extraction {
    const char *const *folders; /* each holds the files, or has them up to three folders down */
    size_t folder_count;
    uint64_t flow_id;
    const char *output; /* "-" for standard output */

    /* Results. */
    uint64_t packets;
    uint64_t unreadable; /* packets or files that an index names; each has had a warning */
};

/* Creates no output if the flow is not found. */
bool extract_flow(struct extraction *extraction, struct error *error);
