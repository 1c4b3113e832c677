/* What several schedulers share. */
#pragma once

#include "sounder/sched.h"

/* The least loaded worker for a new or idle flow, unless a move would gain too little. */
uint8_t sched_rebalanced(struct sched_view *view, const struct sched_flow *flow,
                         struct sched_packet packet);
