/* The start of a socket's filter, which discards what surely belongs to other shards. */
#pragma once

#include "assembler.h"
#include "sounder/shard.h"
#include "sounder/tunnel_ports.h"

/* Its frames begin with Ethernet, or else with IP. Those that it keeps go on to the code after it.
 */
void shard_filter_write(bpf_code *code, const struct sensor_shard *shard, bool ethernet,
                        const struct tunnel_ports *ports);
