#include "outbox.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <unistd.h>

#include "packet_socket.h"

/* A link that stalls holds up every other for this long, and then loses the batch. */
enum { SEND_PATIENCE_MICROSECONDS = 10000 };
enum { SEND_BUFFER_BYTES = 4 << 20 }; /* the kernel lowers it to net.core.wmem_max */

static const struct virtio_net_hdr no_offloads;

bool outbox_open(struct outbox *outbox, const struct port *port, struct error *error)
{
    outbox->port = port;
    for (size_t i = 0; i < OUTBOX_FRAMES; i++)
        outbox->messages[i].msg_hdr = (struct msghdr){.msg_iov = outbox->parts[i], .msg_iovlen = 2};
    int sender = outbox->descriptor = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    const struct timeval patience = {.tv_usec = SEND_PATIENCE_MICROSECONDS};
    return (sender >= 0 && packet_socket_set(sender, PACKET_VNET_HDR, 1) &&
            !setsockopt(sender, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int)) &&
            !setsockopt(sender, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience)) ||
           packet_socket_failed_to("open a socket to send with", error);
}

/* Without a protocol it receives nothing. */
bool outbox_bind(const struct outbox *outbox, struct error *error)
{
    struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                  .sll_ifindex = (int)outbox->port->kernel_index};
    return bind(outbox->descriptor, (struct sockaddr *)&address, sizeof address) == 0 ||
           packet_socket_failed_to("bind to it", error);
}

void outbox_close(struct outbox *outbox)
{
    if (outbox->port && outbox->descriptor >= 0)
        close(outbox->descriptor);
}

static void fill_parts(struct iovec *parts, const struct virtio_net_hdr *offloads,
                       struct slice frame)
{
    parts[0] = (struct iovec){(void *)(offloads ? offloads : &no_offloads), sizeof *offloads};
    parts[1] = (struct iovec){(void *)frame.data, frame.length};
}

void outbox_add(struct outbox *outbox, const struct virtio_net_hdr *offloads, struct slice frame)
{
    fill_parts(outbox->parts[outbox->count++], offloads, frame);
    if (outbox->count == OUTBOX_FRAMES)
        outbox_flush(outbox);
}

/* Returns how many frames are given up, from the one that failed on. */
static unsigned note_failure(struct outbox *outbox, unsigned failed, int cause)
{
    unsigned lost = cause == EAGAIN ? outbox->count - failed : 1;
    counter_add(outbox->port->counters,
                cause == EMSGSIZE ? COUNTER_FORWARD_TOO_LARGE : COUNTER_FORWARD_SEND_FAILED, lost);
    if (cause == EMSGSIZE && !outbox->told_of_size) {
        outbox->told_of_size = true;
        log_warning("a frame of %zu bytes is too large for %s, and such frames are lost; raise its "
                    "MTU",
                    outbox->parts[failed][1].iov_len, outbox->port->name);
    }
    return lost;
}

void outbox_flush(struct outbox *outbox)
{
    for (unsigned done = 0; done < outbox->count;) {
        int sent = sendmmsg(outbox->descriptor, outbox->messages + done, outbox->count - done, 0);
        if (sent > 0) {
            counter_add(outbox->port->counters, COUNTER_FORWARD_SENT, (unsigned)sent);
            done += (unsigned)sent;
        } else if (errno != EINTR) {
            done += note_failure(outbox, done, errno);
        }
    }
    outbox->count = 0;
}

void outbox_send_reject(struct outbox *outbox, const struct reject *reject)
{
    outbox_flush(outbox);
    fill_parts(outbox->parts[0], NULL, slice_of(reject->bytes, reject->length));
    bool sent = sendmsg(outbox->descriptor, &outbox->messages[0].msg_hdr, 0) > 0;
    counter_bump(outbox->port->counters,
                 sent ? COUNTER_FORWARD_REJECTS : COUNTER_FORWARD_REJECTS_UNSENT);
}
