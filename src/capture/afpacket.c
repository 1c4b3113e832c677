/* Linux's TPACKET_V3 ring. Frames are inspected where the kernel put them. */
#include <endian.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fanout.h"
#include "filter.h"
#include "packet_socket.h"

enum {
    MIN_BLOCK_BYTES = 128 << 10, /* holds a frame that offloads merged */
    MAX_BLOCK_BYTES = 4 << 20,
    MIN_BLOCKS = 4,
    MAX_BLOCK_TIMEOUT_MILLISECONDS = 500,
};

_Static_assert(sizeof(struct tpacket3_hdr) % TPACKET_ALIGNMENT == 0, "the origin follows directly");

struct ring {
    struct tpacket_req3 shape;
    uint8_t *memory; /* NULL while there is no socket */
    bool promiscuous, loopback, in_fanout;
    uint8_t link;
    /* Blocks are counted from the start: released <= read. */
    uint64_t blocks_read, blocks_released;
    size_t batches_out;
    /* Within the block that is being read. */
    uint8_t *next_packet;
    uint32_t packets_left;
};

static size_t ring_bytes(const struct ring *ring)
{
    return (size_t)ring->shape.tp_block_size * ring->shape.tp_block_nr;
}

static struct tpacket_block_desc *block_at(const struct ring *ring, uint64_t number)
{
    return (void *)(ring->memory + number % ring->shape.tp_block_nr * ring->shape.tp_block_size);
}

/* The acquire pairs with the kernel's barrier before it hands a block over. */
static bool block_is_ready(const struct ring *ring, uint64_t number)
{
    return number - ring->blocks_released < ring->shape.tp_block_nr &&
           (__atomic_load_n(&block_at(ring, number)->hdr.bh1.block_status, __ATOMIC_ACQUIRE) &
            TP_STATUS_USER);
}

/* The release ends our reads of a block before the kernel writes it again. */
static void release_blocks(struct ring *ring, uint64_t until)
{
    for (; ring->blocks_released < until; ring->blocks_released++)
        __atomic_store_n(&block_at(ring, ring->blocks_released)->hdr.bh1.block_status,
                         TP_STATUS_KERNEL, __ATOMIC_RELEASE);
}

enum { BLOCK_SIZE_WANTED, BLOCK_TIMEOUT };

static const struct setting_row rows[] = {
    [BLOCK_SIZE_WANTED] = {"block-size", SETTING_SIZE, "256kb",
                           .help = "The bytes of a block, rounded up to a power of two from 128 KB "
                                   "to 4 MB. A pair has no blocks"},
    [BLOCK_TIMEOUT] = {"block-timeout", SETTING_NUMBER, "20",
                       "Milliseconds after which the kernel hands over a block that is not full",
                       .least = 1, .most = MAX_BLOCK_TIMEOUT_MILLISECONDS},
    {0},
};

const struct setting_table afpacket_settings = {"af-packet.*", rows};

static bool read_settings(struct ring *ring, const struct port_settings *settings,
                          struct error *error)
{
    uint64_t bytes = 0, wanted_block = 0, timeout = 0;
    if (!packet_socket_read_settings(settings, &bytes, &ring->promiscuous, error) ||
        !port_read_number(settings, &rows[BLOCK_SIZE_WANTED], &wanted_block, error) ||
        !port_read_number(settings, &rows[BLOCK_TIMEOUT], &timeout, error))
        return false;
    unsigned block = MIN_BLOCK_BYTES; /* the kernel allocates powers of two */
    while (block < wanted_block && block < MAX_BLOCK_BYTES)
        block *= 2;
    unsigned blocks = (unsigned)MAX_OF(bytes / block, MIN_BLOCKS);
    ring->shape = (struct tpacket_req3){.tp_block_size = block,
                                        .tp_block_nr = blocks,
                                        .tp_frame_size = block,
                                        .tp_frame_nr = blocks,
                                        .tp_retire_blk_tov = (unsigned)timeout};
    return true;
}

static bool map_ring(const struct port *port, struct error *error)
{
    struct ring *ring = port->state;
    if (!packet_socket_set(port->descriptor, PACKET_VERSION, TPACKET_V3) ||
        !packet_socket_set(port->descriptor, PACKET_RESERVE, VLAN_TAG))
        return packet_socket_failed_to("use TPACKET_V3 (try --capture pcap)", error);
    if (ring->link == LINK_ETHERNET && !packet_socket_set(port->descriptor, PACKET_VNET_HDR, 1))
        return packet_socket_failed_to("learn of merged segments (try --capture pcap)", error);
    if (setsockopt(port->descriptor, SOL_PACKET, PACKET_RX_RING, &ring->shape,
                   sizeof ring->shape) != 0)
        return packet_socket_failed_to("make the ring (lower af-packet's ring-size)", error);
    void *memory =
        mmap(NULL, ring_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, port->descriptor, 0);
    if (memory == MAP_FAILED)
        return packet_socket_failed_to("map the ring (lower af-packet's ring-size)", error);
    ring->memory = memory;
    return true;
}

/* It captures nothing until it is bound, so no packet gets past the filter. */
static bool make_socket(struct port *port, struct error *error)
{
    struct ring *ring = port->state;
    struct ifreq request = {0};
    if (!interface_ask(port->name, SIOCGIFHWADDR, &request))
        return packet_socket_failed_to("learn its kind", error);
    ring->loopback = request.ifr_hwaddr.sa_family == ARPHRD_LOOPBACK;
    bool ethernet = ring->loopback || request.ifr_hwaddr.sa_family == ARPHRD_ETHER;
    ring->link = ethernet ? LINK_ETHERNET : LINK_RAW_IP;
    port->descriptor = socket(AF_PACKET, (ethernet ? SOCK_RAW : SOCK_DGRAM) | SOCK_CLOEXEC, 0);
    if (port->descriptor < 0)
        return packet_socket_failed_to("open a packet socket", error);
    if (ring->loopback) /* saves room in the ring; `take` copes without it */
        (void)packet_socket_set(port->descriptor, PACKET_IGNORE_OUTGOING, 1);
    return port_attach_filter(port, ring->link, port->descriptor, error) && map_ring(port, error);
}

static void close_socket(struct port *port)
{
    struct ring *ring = port->state;
    if (ring->memory)
        munmap(ring->memory, ring_bytes(ring));
    if (port->descriptor >= 0)
        close(port->descriptor);
    port->descriptor = -1;
    *ring = (struct ring){.shape = ring->shape, .promiscuous = ring->promiscuous};
}

static bool afpacket_open(struct port *port, const struct port_settings *settings,
                          struct error *error)
{
    struct ring *ring = port->state = must_allocate(1, sizeof *ring);
    if (!port->kernel_index)
        return error_set(error, "name each interface with its own -i, or use --capture pcap");
    if (!read_settings(ring, settings, error))
        return false;
    port->max_wait = max_wait_for(ring->shape.tp_retire_blk_tov);
    return make_socket(port, error);
}

static bool join_fanout(const struct port *port, struct error *error)
{
    struct ring *ring = port->state;
    bpf_code code = {0};
    ring->in_fanout =
        fanout_write_program(&code, ring->link == LINK_ETHERNET,
                             port->fanout_enters_tunnels ? port->tunnel_ports : NULL, error) &&
        (packet_socket_set(port->descriptor, PACKET_FANOUT,
                           PACKET_FANOUT_CBPF << 16 | port->fanout_group) ||
         packet_socket_failed_to("join the fan-out group (does another program use it?)", error)) &&
        (code_attach(&code, port->descriptor, SOL_PACKET, PACKET_FANOUT_DATA) ||
         packet_socket_failed_to("hand the fan-out program to the kernel", error));
    free(code.items);
    return ring->in_fanout;
}

/*
 * Binding the old socket to a new interface keeps the ring, and needs no privilege. Only a member
 * of a fan-out group cannot be bound again.
 */
static bool afpacket_resume(struct port *port, struct error *error)
{
    struct ring *ring = port->state;
    if (!ring->memory || (ring->in_fanout && !packet_socket_is_bound(port))) {
        if (ring->packets_left || ring->batches_out)
            return error_set(error, "its earlier packets are still being inspected");
        close_socket(port);
        if (!make_socket(port, error))
            return false;
    }
    return (packet_socket_is_bound(port) || packet_socket_bind(port, ring->promiscuous, error)) &&
           (!port->fanout_group || ring->in_fanout || join_fanout(port, error));
}

/* PACKET_VNET_HDR puts this before the frame, little-endian. Putting a tag back overwrites it. */
static uint16_t merged_segment_size(const uint8_t *frame)
{
    struct virtio_net_hdr offloads;
    memcpy(&offloads, frame - sizeof offloads, sizeof offloads);
    return le16toh(offloads.gso_size);
}

static void read_packets(const struct port *port, struct ring *ring, struct batch *batch)
{
    for (; ring->packets_left && batch->count < BLOCK_MAX_FRAMES; ring->packets_left--) {
        uint8_t *at = ring->next_packet;
        const struct tpacket3_hdr *packet = (void *)at;
        const struct sockaddr_ll *origin = (void *)(packet + 1);
        ring->next_packet += packet->tp_next_offset;
        __builtin_prefetch(ring->next_packet);
        struct frame *frame = &batch->frames[batch->count++];
        *frame = (struct frame){.data = at + packet->tp_mac,
                                .time = packet->tp_sec * NANOSECONDS + packet->tp_nsec,
                                .length = packet->tp_snaplen,
                                .wire_length = packet->tp_len,
                                .link = ring->link,
                                .interface = port->number,
                                .checksum = packet_socket_checksum(packet->tp_status)};
        if (ring->link == LINK_ETHERNET)
            frame->segment_size = merged_segment_size(frame->data);
        if (UNLIKELY(ring->loopback) && origin->sll_pkttype == PACKET_OUTGOING)
            batch->count--;
        else if ((packet->tp_status & TP_STATUS_VLAN_VALID) && ring->link == LINK_ETHERNET &&
                 frame->length >= ADDRESS_PAIR)
            packet_socket_restore_tag(packet->tp_status, packet->hv1.tp_vlan_tpid,
                                      (uint16_t)packet->hv1.tp_vlan_tci, at + packet->tp_mac,
                                      frame);
    }
}

static bool afpacket_take(struct port *port, struct port_batch *batch)
{
    struct ring *ring = port->state;
    while (!batch->batch.count) {
        if (!ring->packets_left) {
            if (!ring->memory || !block_is_ready(ring, ring->blocks_read))
                break;
            struct tpacket_block_desc *block = block_at(ring, ring->blocks_read);
            ring->packets_left = block->hdr.bh1.num_pkts;
            ring->next_packet = (uint8_t *)block + block->hdr.bh1.offset_to_first_pkt;
        }
        read_packets(port, ring, &batch->batch);
        ring->blocks_read += !ring->packets_left;
    }
    batch->blocks_read = ring->blocks_read;
    if (batch->batch.count)
        ring->batches_out++;
    else if (!ring->batches_out)
        release_blocks(ring, ring->blocks_read); /* they held nothing to inspect */
    return batch->batch.count > 0;
}

static bool afpacket_is_ready(const struct port *port)
{
    const struct ring *ring = port->state;
    return ring->packets_left || (ring->memory && block_is_ready(ring, ring->blocks_read));
}

static void afpacket_give_back(struct port *port, struct port_batch *batch)
{
    struct ring *ring = port->state;
    ring->batches_out--;
    release_blocks(ring, batch->blocks_read);
}

/* The kernel fills blocks in order, so the first one that it still owns is found by halving. */
static unsigned afpacket_ring_percent(const struct port *port)
{
    const struct ring *ring = port->state;
    if (!ring->memory)
        return 0;
    uint64_t low = ring->blocks_read;
    uint64_t high = ring->blocks_released + ring->shape.tp_block_nr;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (block_is_ready(ring, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return (unsigned)((low - ring->blocks_released) * 100 / ring->shape.tp_block_nr);
}

static void afpacket_close(struct port *port)
{
    close_socket(port);
    free(port->state);
}

static const struct live_driver driver = {
    .section = "af-packet",
    .open = afpacket_open,
    .resume = afpacket_resume,
    .interrupted = packet_socket_interrupted,
    .take = afpacket_take,
    .is_ready = afpacket_is_ready,
    .give_back = afpacket_give_back,
    .new_drops = packet_socket_new_drops,
    .ring_percent = afpacket_ring_percent,
    .close = afpacket_close,
};

static struct capture *open_source(const struct capture_options *options, struct error *error)
{
    return live_open(&capture_afpacket, &driver, NULL, options, error);
}

const struct capture_source capture_afpacket = {
    .name = "afpacket",
    .help = "Linux's packet ring, inspected in place",
    .live = true,
    .open = open_source,
    .next = live_next,
    .release = live_release,
    .close = live_close,
};
