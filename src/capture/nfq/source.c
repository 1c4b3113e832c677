/* Binds the queues, and reads their packets. */
#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnetfilter_queue/libnetfilter_queue.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <unistd.h>

#include "queues.h"
#include "sounder/clock.h"
#include "sounder/ways_in.h"

enum { USUAL_MTU = 1500 }; /* a queue does not tell the size of merged segments */
#define DRAIN_TIME (200 * MILLISECONDS)

static uint32_t number_in(const struct nlattr *attribute)
{
    return attribute ? ntohl(mnl_attr_get_u32(attribute)) : 0;
}

/*
 * A queue shows 65,531 bytes at most, and loopback's segments are longer. Dropping one would stall
 * its connection, so it is shortened to what was shown, and TCP sends the rest again.
 */
static bool trim(struct transit *transit, struct frame *frame, uint8_t *bytes)
{
    enum { IPV6_HEADER = 40 };
    struct splitter *splitter = &transit->live.splitter;
    struct decoder decoder = {.counters = &splitter->unread, .ports = &splitter->ports};
    struct packet packet;
    packet_decode(&decoder, frame, &packet);
    if (!packet_is(&packet, IP_TCP) ||
        frame->checksum != FRAME_CHECKSUM_UNFINISHED) /* a wrong checksum must not be mended */
        return false;
    if (packet.ip_version == 4)
        store_be16(bytes + 2, frame->length);
    else
        store_be16(bytes + 4, frame->length - IPV6_HEADER);
    bytes[packet.transport + 13] &= (uint8_t)~TCP_FIN;
    packet_write_checksums(&packet, bytes);
    counter_bump(splitter->counters, COUNTER_NFQ_TRIMMED);
    return true;
}

static void note_id(struct queues *queues, struct queue *queue, uint32_t id)
{
    uint32_t missed = id - queue->last_id - 1;
    queue->last_id = id;
    if (queues->config.fail_open)
        counter_add(&queues->transit.live.capture.counters, COUNTER_NFQ_FAILED_OPEN, missed);
    else
        queue->new_drops += missed;
}

static bool needs_no_verdict(struct queues *queues, struct slice packet, uint32_t mark)
{
    const struct nfq_config *config = &queues->config;
    bool repeated = config->mode == NFQ_REPEAT && nfq_mark_apply(config->repeat, mark) == mark;
    counter_add(&queues->transit.live.capture.counters, COUNTER_NFQ_REPEATED, repeated);
    return repeated || injector_has_sent(&queues->injector, packet);
}

static void take_packet(struct queues *queues, struct transit_block *block, uint8_t port,
                        struct nlattr *const *attributes)
{
    const struct nlattr *payload = attributes[NFQA_PAYLOAD];
    uint32_t length = payload ? mnl_attr_get_payload_len(payload) : 0;
    uint8_t *bytes =
        arena_copy(&block->copies, payload ? mnl_attr_get_payload(payload) : "", length);
    uint32_t id = number_in(attributes[NFQA_PACKET_HDR]), mark = number_in(attributes[NFQA_MARK]);
    uint32_t offloads = number_in(attributes[NFQA_SKB_INFO]);
    struct frame frame = {.data = bytes,
                          .time = queues->received_at,
                          .length = length,
                          .wire_length = length,
                          .link = LINK_RAW_IP,
                          .interface = port,
                          .checksum = offloads & (NFQA_SKB_CSUMNOTREADY | NFQA_SKB_GSO)
                                          ? FRAME_CHECKSUM_UNFINISHED
                                          : FRAME_CHECKSUM_UNKNOWN};
    enum passage_kind kind = PASSAGE_PLAIN;
    if (needs_no_verdict(queues, slice_of(bytes, length), mark))
        kind = PASSAGE_OWN;
    else if (number_in(attributes[NFQA_CAP_LEN]) > length)
        kind = trim(&queues->transit, &frame, bytes) ? PASSAGE_TRIMMED : PASSAGE_CUT;
    struct passage *passage =
        transit_add(&queues->transit, block, frame, kind, offloads & NFQA_SKB_GSO ? USUAL_MTU : 0);
    passage->id = id;
    passage->mark = mark;
    note_id(queues, &queues->queues[port], id);
}

/* The kernel sends each message by itself. Any but a packet is its complaint about a verdict. */
static void take_message(struct queues *queues, struct transit_block *block,
                         const struct nlmsghdr *message)
{
    struct nlattr *attributes[NFQA_MAX + 1] = {0};
    if (message->nlmsg_type == (NFNL_SUBSYS_QUEUE << 8 | NFQNL_MSG_PACKET) &&
        nfq_nlmsg_parse(message, attributes) >= 0 && attributes[NFQA_PACKET_HDR]) {
        const struct nfgenmsg *header = mnl_nlmsg_get_payload(message);
        for (size_t port = 0; port < queues->transit.live.port_count; port++)
            if (queues->queues[port].number == ntohs(header->res_id))
                take_packet(queues, block, (uint8_t)port, attributes);
    } else {
        queues->errors++;
    }
}

static unsigned socket_percent(int socket)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    (void)getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory});
    uint64_t used = memory[SK_MEMINFO_RMEM_ALLOC];
    return (unsigned)MIN_OF(used * 100 / MAX_OF(memory[SK_MEMINFO_RCVBUF], 1), 100);
}

static bool receive(struct queues *queues, uint64_t stop_time)
{
    queues->received_at = clock_wall();
    if (stop_time && queues->received_at - stop_time > DRAIN_TIME)
        return false;
    int count =
        recvmmsg(queues->socket, queues->messages, NFQ_MESSAGES_AT_ONCE, MSG_DONTWAIT, NULL);
    queues->used = 0;
    queues->received = (unsigned)MAX_OF(count, 0);
    queues->percent = count == NFQ_MESSAGES_AT_ONCE ? socket_percent(queues->socket) : 0;
    return count > 0;
}

static void fill(struct transit *transit, struct transit_block *block, uint64_t stop_time)
{
    struct queues *queues = (struct queues *)transit;
    while (transit_has_room(block)) {
        if (queues->used == queues->received) {
            bool drained = block->passage_count && queues->received < NFQ_MESSAGES_AT_ONCE;
            if (drained || !receive(queues, stop_time))
                return;
        }
        take_message(queues, block, (void *)queues->inbox[queues->used++]);
    }
}

static enum capture_status queues_reserve(struct capture *capture, bool wait,
                                          struct capture_block **block, struct error *error)
{
    return transit_reserve((struct transit *)capture, fill, wait, block, error);
}

static uint64_t queue_new_drops(struct port *port)
{
    struct queues *queues = port->shared;
    counter_add(port->counters, COUNTER_NFQ_ERRORS, atomic_exchange(&queues->errors, 0));
    uint64_t drops = queues->queues[port->number].new_drops;
    queues->queues[port->number].new_drops = 0;
    return drops;
}

static unsigned queue_percent(const struct port *port)
{
    return ((const struct queues *)port->shared)->percent;
}

static const struct live_driver driver = {.new_drops = queue_new_drops,
                                          .ring_percent = queue_percent};

/* Until it is told what to copy, a queue sends no packet, so the next message is the answer. */
static bool bind_queue(struct queues *queues, uint16_t number, struct error *error)
{
    const struct nfq_config *config = &queues->config;
    struct nlmsghdr *request = nfq_nlmsg_put(queues->outgoing, NFQNL_MSG_CONFIG, number);
    request->nlmsg_flags |= NLM_F_ACK;
    nfq_nlmsg_cfg_put_cmd(request, AF_UNSPEC, NFQNL_CFG_CMD_BIND);
    /* A packet beyond this length would get no number, so only the socket's memory limits it. */
    nfq_nlmsg_cfg_put_qmaxlen(request, UINT32_MAX);
    mnl_attr_put_u32(request, NFQA_CFG_MASK, htonl(NFQA_CFG_F_FAIL_OPEN | NFQA_CFG_F_GSO));
    mnl_attr_put_u32(request, NFQA_CFG_FLAGS,
                     htonl((config->fail_open ? NFQA_CFG_F_FAIL_OPEN : 0U) |
                           (config->merged_packets ? NFQA_CFG_F_GSO : 0U)));
    ssize_t length = send(queues->socket, request, request->nlmsg_len, 0);
    if (length > 0)
        length = recv(queues->socket, queues->inbox[0], NFQ_MESSAGE_BYTES, 0);
    if (length > 0 && mnl_cb_run(queues->inbox[0], (size_t)length, 0, 0, NULL, NULL) >= 0)
        return true;
    return error_set(error, "cannot take queue %u: %s", number,
                     errno == EPERM ? "another program has it, or this one lacks CAP_NET_ADMIN"
                                    : strerror(errno));
}

static bool start_queue(struct queues *queues, uint16_t number, struct error *error)
{
    struct nlmsghdr *request = nfq_nlmsg_put(queues->outgoing, NFQNL_MSG_CONFIG, number);
    nfq_nlmsg_cfg_put_params(request, NFQNL_COPY_PACKET, UINT16_MAX);
    return send(queues->socket, request, request->nlmsg_len, 0) > 0 ||
           error_set(error, "cannot start queue %u: %s", number, strerror(errno));
}

static bool open_socket(struct queues *queues, struct error *error)
{
    int own = queues->socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (own < 0 || setsockopt(own, SOL_NETLINK, NETLINK_NO_ENOBUFS, &(int){1}, sizeof(int)) ||
        setsockopt(own, SOL_NETLINK, NETLINK_CAP_ACK, &(int){1}, sizeof(int)))
        return error_set(error, "cannot open a queue: %s", strerror(errno));
    transit_size_queue(own, queues->config.buffer_bytes);
    return true;
}

static bool add_queue(struct queues *queues, const char *name, const char *filter,
                      struct error *error)
{
    struct live *live = &queues->transit.live;
    uint16_t number = (uint16_t)strtoul(name + strlen(QUEUE_NAME_PREFIX), NULL, 10);
    if (queues->config.mode == NFQ_ROUTE && queues->config.route_queue == number)
        return error_set(error, "nfq.route-queue is %u, which this sensor reads itself", number);
    queues->queues[live->port_count].number = number;
    struct port *port = live_add_port(live, &driver, queues);
    port->name = must_copy_string(name);
    port->filter = filter && filter[0] ? must_copy_string(filter) : NULL;
    port->descriptor = queues->socket;
    port->up = port->carrier = true;
    return bind_queue(queues, number, error);
}

static void queues_close(struct capture *capture)
{
    struct queues *queues = (struct queues *)capture;
    if (queues->socket >= 0)
        close(queues->socket);
    injector_close(&queues->injector);
    transit_close(capture);
}

static struct capture *queues_open(const struct capture_options *options, struct error *error)
{
    struct queues *queues = must_allocate(1, sizeof *queues);
    struct live *live = &queues->transit.live;
    queues->socket = -1;
    injector_open(&queues->injector);
    for (size_t i = 0; i < NFQ_MESSAGES_AT_ONCE; i++) {
        queues->parts[i] = (struct iovec){queues->inbox[i], NFQ_MESSAGE_BYTES};
        queues->messages[i].msg_hdr =
            (struct msghdr){.msg_iov = &queues->parts[i], .msg_iovlen = 1};
    }
    bool opened = live_init(live, &capture_queues, options, error) &&
                  nfq_config_read(&queues->config, options->settings, error) &&
                  open_socket(queues, error);
    for (size_t i = 0; opened && i < options->input_count; i++)
        opened = add_queue(queues, options->inputs[i], options->filter, error);
    opened = opened && transit_prepare_filters(&queues->transit, LINK_RAW_IP, error);
    for (size_t i = 0; opened && i < options->input_count; i++)
        opened = start_queue(queues, queues->queues[i].number, error);
    if (opened)
        return &live->capture;
    queues_close(&live->capture);
    return NULL;
}

const struct capture_source capture_queues = {
    .name = "nfq",
    .help = "Netfilter's queues",
    .live = true,
    .open = queues_open,
    .reserve = queues_reserve,
    .forward = queues_forward,
    .release = transit_release,
    .close = queues_close,
};
