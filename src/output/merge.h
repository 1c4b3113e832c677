/* What the passive merge and the inline one share. */
#pragma once

#include "events.h"

static inline struct page page_of(struct outputs *outputs, struct output *output)
{
    return (struct page){&output->pending, &outputs->calendar};
}

/* In the packet's own direction, so its sender is end 0. */
struct flow_key key_of_packet(const struct packet *packet);
/* The first match of a pass rule, or NULL. */
const struct event *find_pass(const struct queued_event *events, size_t count);
/* The pass rule that silences a match of `rule` on the same packet, or NULL. */
const struct rule *merge_silencer(const struct outputs *outputs, const struct event *pass,
                                  const struct rule *rule);
/* Applies the state that spans flows. `alerts` counts those of the match's packet. */
struct judgement merge_match(struct outputs *outputs, const struct event *event,
                             const struct event *pass, uint64_t *alerts);
/* `match` is the event's, or a copy that has more to tell. */
void write_event(struct outputs *outputs, const struct event *event, const struct match *match);

/* inline/merge.c. Says whether the item raised an alert. */
bool merge_inline(struct outputs *outputs, struct packet_run packets, size_t order,
                  const struct queued_event *events, size_t count);
