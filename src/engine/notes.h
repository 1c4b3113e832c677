/* Gathering what a flow's events tell of it besides its packets. Commit does it, in flow order. */
#pragma once

#include "parts.h"
#include "sounder/flow_notes.h"

/* Whether a flow's event may need to know of this packet. Few are, unless every link is kept. */
static inline bool notes_want_packet(const struct outputs_needs *needs, const struct job *job)
{
    const struct packet *packet = job->sighting.packet;
    return job->flags & JOB_PACKET &&
           (needs->links ||
            (job->flags & JOB_FIRST && (packet->vlans[0] || (job->sighting.direction == TO_CLIENT &&
                                                             packet_is_icmp(packet)))));
}

void notes_add_packet(struct worker *worker, struct flow_commit *flow,
                      const struct sighting *sighting);

struct noted_sighting {
    struct sighting sighting;
    struct flow_notes notes;
};

/* The sighting with its flow's notes, in `room` if there are any. `flow` may be NULL. */
const struct sighting *notes_attach(const struct batch *batch, const struct flow_commit *flow,
                                    const struct sighting *sighting, struct noted_sighting *room);

/* After the item has been tracked. */
struct packet_note notes_of_item(struct worker *worker, const struct item *item);
