/* Sends frames out of one interface, many to a system call. One thread at a time fills it. */
#pragma once

#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "live.h"
#include "sounder/reject.h"

enum { OUTBOX_FRAMES = 64 };

struct outbox {
    const struct port *port; /* for its name and counters */
    int descriptor;
    bool told_of_size;
    unsigned count;
    struct mmsghdr messages[OUTBOX_FRAMES];
    struct iovec parts[OUTBOX_FRAMES][2];
};

/* Close it also if this fails. */
bool outbox_open(struct outbox *outbox, const struct port *port, struct error *error);
/* To the port's interface as it is now. Another thread may be sending. */
bool outbox_bind(const struct outbox *outbox, struct error *error);
void outbox_close(struct outbox *outbox);

/* Both must stay until the flush. `offloads` is the work that is left to the card, or NULL. */
void outbox_add(struct outbox *outbox, const struct virtio_net_hdr *offloads, struct slice frame);
void outbox_flush(struct outbox *outbox);
/* Sends it at once, behind what was added. */
void outbox_send_reject(struct outbox *outbox, const struct reject *reject);
