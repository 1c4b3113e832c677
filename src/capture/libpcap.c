/* Live capture through libpcap. It lends a packet only for a call, so each is copied once. */
#include <linux/if_ether.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "buffer.h"
#include "filter.h"
#include "live.h"
#include "sounder/clock.h"
#include "sounder/offloads.h"

enum { TIMEOUT_MILLISECONDS = 20 };

struct session {
    pcap_t *handle; /* NULL until the interface is up */
    unsigned kernel_index, drops_seen;
    int ring_bytes;
    bool promiscuous, failed, merges;
    uint8_t link, own_address[ETH_ALEN];
    uint64_t filtered_from; /* what came before has not met the filter; 0 once that is past */
    uint64_t tick;          /* of the time stamps, in nanoseconds */
    struct read_buffers buffers;
};

static void end_session(struct port *port)
{
    struct session *session = port->state;
    if (session->handle)
        pcap_close(session->handle);
    session->handle = NULL;
    session->failed = false;
    session->drops_seen = 0;
    port->descriptor = -1;
}

static bool activate(const struct session *session, struct error *error)
{
    pcap_t *handle = session->handle;
    pcap_set_snaplen(handle, SNAP_LENGTH);
    pcap_set_promisc(handle, session->promiscuous);
    pcap_set_timeout(handle, TIMEOUT_MILLISECONDS);
    pcap_set_buffer_size(handle, session->ring_bytes);
    pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO);
    int status = pcap_activate(handle);
    if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
        return port_refuse_permission(error);
    if (status < 0)
        return error_set(error, "%s",
                         pcap_geterr(handle)[0] ? pcap_geterr(handle) : pcap_statustostr(status));
    char why[PCAP_ERRBUF_SIZE];
    return pcap_setnonblock(handle, true, why) == 0 || error_set(error, "%s", why);
}

static bool set_filter(const struct port *port, struct error *error)
{
    struct session *session = port->state;
    pcap_t *handle = session->handle;
    /* libpcap would run our program itself at first, and cannot. */
    if (session->link == LINK_ETHERNET) {
        bool attached = port_attach_filter(port, LINK_ETHERNET, pcap_fileno(handle), error);
        session->filtered_from = clock_wall();
        return attached;
    }
    if (!port->filter)
        return true;
    struct bpf_program program;
    if (!filter_compile(handle, port->filter, &program, error))
        return false;
    bool set = pcap_setfilter(handle, &program) == 0 || error_set(error, "%s", pcap_geterr(handle));
    pcap_freecode(&program);
    return set;
}

static bool begin_session(struct port *port, struct error *error)
{
    struct session *session = port->state;
    char why[PCAP_ERRBUF_SIZE];
    pcap_t *handle = session->handle = pcap_create(port->name, why);
    if (!handle)
        return error_set(error, "%s", why);
    if (!activate(session, error))
        return false;
    uint32_t link = (uint32_t)pcap_datalink(handle);
    if (!link_from_number(link, &session->link))
        return link_refuse(link, error);
    session->tick = pcap_get_tstamp_precision(handle) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    session->kernel_index = port->kernel_index;
    port->descriptor = pcap_get_selectable_fd(handle);
    session->merges = offloads_merge(port->name);
    struct ifreq request = {0};
    if (interface_ask(port->name, SIOCGIFHWADDR, &request))
        memcpy(session->own_address, request.ifr_hwaddr.sa_data, ETH_ALEN);
    return (!port->filter && port->shard.count < 2) || set_filter(port, error);
}

/* libpcap outlasts an interface that goes down. One that was made anew needs privilege again. */
static bool libpcap_resume(struct port *port, struct error *error)
{
    const struct session *session = port->state;
    if (session->handle && !session->failed && session->kernel_index == port->kernel_index)
        return true;
    end_session(port);
    if (begin_session(port, error))
        return true;
    end_session(port);
    return false;
}

enum { BUFFER_SIZE, PROMISC };

static const struct setting_row rows[] = {
    [BUFFER_SIZE] = {"buffer-size", SETTING_SIZE, "64mb", .help = "The size of libpcap's ring"},
    [PROMISC] = {"promisc", SETTING_BOOL, "yes", .help = "Turn promiscuous mode on"},
    {0},
};

const struct setting_table libpcap_settings = {"pcap.*", rows};

static bool libpcap_open(struct port *port, const struct port_settings *settings,
                         struct error *error)
{
    struct session *session = port->state = must_allocate(1, sizeof *session);
    session->buffers.capacity = BLOCK_BYTES + SNAP_LENGTH;
    port->max_wait = max_wait_for(TIMEOUT_MILLISECONDS);
    uint64_t ring_bytes = 0;
    if (!port_read_number(settings, &rows[BUFFER_SIZE], &ring_bytes, error) ||
        !port_read_bool(settings, &rows[PROMISC], &session->promiscuous, error))
        return false;
    session->ring_bytes = (int)MIN_OF(ring_bytes, INT32_MAX / 2);
    if (port->fanout_group)
        return error_set(error, "libpcap has no fan-out; use --capture afpacket");
    struct filter filter = {.expression = port->filter};
    bool sound = !port->filter || port->up || filter_check(&filter, error);
    filter_free(&filter);
    return sound;
}

static bool libpcap_interrupted(struct port *port)
{
    const struct session *session = port->state;
    return session->failed;
}

struct copying {
    struct port_batch *into;
    size_t bytes;
};

/*
 * libpcap hides what the kernel says of a checksum. Anybody can send one that looks unfinished, so
 * it is believed only where offloads are at work: on an interface that merges, or from this host.
 */
static uint8_t checksum_status(const struct session *session, struct slice frame)
{
    bool sent =
        session->link == LINK_ETHERNET &&
        slice_starts_with(slice_from(frame, ETH_ALEN), slice_of(session->own_address, ETH_ALEN));
    return session->merges || sent ? FRAME_CHECKSUM_IN_DOUBT : FRAME_CHECKSUM_UNKNOWN;
}

static void copy_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *data)
{
    struct copying *copying = (void *)context;
    struct port_batch *batch = copying->into;
    struct session *session = batch->port->state;
    uint64_t time =
        (uint64_t)header->ts.tv_sec * NANOSECONDS + (uint64_t)header->ts.tv_usec * session->tick;
    if (UNLIKELY(session->filtered_from - time < NANOSECONDS))
        return;
    session->filtered_from = 0;
    uint32_t length = MIN_OF(header->caplen, SNAP_LENGTH);
    batch->batch.frames[batch->batch.count++] = (struct frame){
        .data = memcpy(batch->copies->data + copying->bytes, data, length),
        .time = time,
        .length = length,
        .wire_length = header->len,
        .link = session->link,
        .interface = batch->port->number,
        .checksum = checksum_status(session, slice_of(data, length)),
    };
    copying->bytes += length;
}

static void libpcap_give_back(struct port *port, struct port_batch *batch)
{
    struct session *session = port->state;
    read_buffer_drop(&session->buffers, batch->copies);
}

static bool libpcap_take(struct port *port, struct port_batch *batch)
{
    struct session *session = port->state;
    if (!session->handle || session->failed)
        return false;
    batch->copies = read_buffer_take(&session->buffers, 0);
    struct copying copying = {.into = batch};
    int result = 1;
    while (result > 0 && copying.bytes < BLOCK_BYTES && batch->batch.count < BLOCK_MAX_FRAMES)
        result = pcap_dispatch(session->handle, 1, copy_packet, (u_char *)&copying);
    session->failed = result < 0;
    if (!batch->batch.count)
        libpcap_give_back(port, batch);
    return batch->batch.count > 0;
}

static uint64_t libpcap_new_drops(struct port *port)
{
    struct session *session = port->state;
    struct pcap_stat statistics;
    if (!session->handle || pcap_stats(session->handle, &statistics) != 0)
        return 0;
    unsigned drops = statistics.ps_drop - session->drops_seen;
    session->drops_seen = statistics.ps_drop;
    return drops;
}

static void libpcap_close(struct port *port)
{
    struct session *session = port->state;
    end_session(port);
    read_buffers_free(&session->buffers);
    free(session);
}

static const struct live_driver driver = {
    .section = "pcap",
    .open = libpcap_open,
    .resume = libpcap_resume,
    .interrupted = libpcap_interrupted,
    .take = libpcap_take,
    .give_back = libpcap_give_back,
    .new_drops = libpcap_new_drops,
    .close = libpcap_close,
};

static struct capture *open_source(const struct capture_options *options, struct error *error)
{
    return live_open(&capture_libpcap, &driver, NULL, options, error);
}

const struct capture_source capture_libpcap = {
    .name = "pcap",
    .help = "libpcap, which copies each packet",
    .live = true,
    .open = open_source,
    .next = live_next,
    .release = live_release,
    .close = live_close,
};
