#include "slots.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "packet_socket.h"

enum {
    LEAST_SLOT_BYTES = 2 << 10,
    MOST_SLOT_BYTES = 16 << 10,
    SLOT_OVERHEAD = 128, /* the kernel's headers, Ethernet's, and tags */
    RING_BLOCK_BYTES = 128 << 10,
    MOST_QUEUED_BYTES = 64 << 20,
};

static struct tpacket2_hdr *slot_at(const struct slots *slots, size_t index)
{
    return (void *)(slots->memory +
                    (index < slots->count ? index : index - slots->count) * slots->size);
}

/* The acquire pairs with the kernel's barrier before it hands a slot over. */
static bool is_ready(const struct slots *slots, size_t ahead)
{
    return slots->out + ahead < slots->count &&
           __atomic_load_n(&slot_at(slots, slots->read + ahead)->tp_status, __ATOMIC_ACQUIRE) &
               TP_STATUS_USER;
}

uint64_t slots_next_time(const struct port *port)
{
    const struct slots *slots = port->state;
    if (!is_ready(slots, 0))
        return 0;
    const struct tpacket2_hdr *slot = slot_at(slots, slots->read);
    return MAX_OF(slot->tp_sec * NANOSECONDS + slot->tp_nsec, 1);
}

/* The kernel queues these in the order of their slots. NULL if it had no room to. */
static uint8_t *receive_whole(const struct port *port, const struct tpacket2_hdr *slot,
                              struct arena *arena)
{
    if (!(slot->tp_status & TP_STATUS_COPY))
        return NULL;
    size_t length = sizeof(struct virtio_net_hdr) + slot->tp_len;
    uint8_t *copy = arena_take(arena, length);
    ssize_t received = recv(port->descriptor, copy, length, MSG_DONTWAIT);
    /* That the interface went down is told once, in place of a frame that then still waits. */
    if (received < 0 && errno == ENETDOWN)
        received = recv(port->descriptor, copy, length, MSG_DONTWAIT);
    return received == (ssize_t)length ? copy + sizeof(struct virtio_net_hdr) : NULL;
}

void slots_take(struct port *port, struct transit *transit, struct transit_block *block)
{
    struct slots *slots = port->state;
    struct tpacket2_hdr *slot = slot_at(slots, slots->read);
    uint8_t *data = (uint8_t *)slot + slot->tp_mac;
    slots->read = slots->read + 1 < slots->count ? slots->read + 1 : 0;
    slots->out++;
    __builtin_prefetch(slot_at(slots, slots->read + 1));
    if (slot->tp_snaplen < slot->tp_len)
        data = receive_whole(port, slot, &block->copies);
    if (UNLIKELY(!data)) {
        transit_add(transit, block, (struct frame){.interface = port->number}, PASSAGE_CUT, 0);
        return;
    }
    struct virtio_net_hdr offloads;
    memcpy(&offloads, data - sizeof offloads, sizeof offloads);
    struct frame frame = {.data = data,
                          .time = slot->tp_sec * NANOSECONDS + slot->tp_nsec,
                          .length = slot->tp_len,
                          .wire_length = slot->tp_len,
                          .link = LINK_ETHERNET,
                          .interface = port->number,
                          .checksum = packet_socket_checksum(slot->tp_status),
                          .segment_size = offloads.gso_size};
    if (slot->tp_status & TP_STATUS_VLAN_VALID && frame.length >= ADDRESS_PAIR) {
        packet_socket_restore_tag(slot->tp_status, slot->tp_vlan_tpid, slot->tp_vlan_tci, data,
                                  &frame);
        offloads.csum_start = (uint16_t)(offloads.csum_start + VLAN_TAG);
    }
    offloads.hdr_len = 0; /* the kernel then finds it from the checksum's place */
    transit_add(transit, block, frame, PASSAGE_PLAIN, port->mtu)->offloads = offloads;
}

/* The release ends our reads of a slot before the kernel writes it again. */
void slots_release(struct port *port)
{
    struct slots *slots = port->state;
    struct tpacket2_hdr *slot = slot_at(slots, slots->read + slots->count - slots->out--);
    __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
}

static bool map_ring(const struct port *port, uint64_t bytes, struct error *error)
{
    struct slots *slots = port->state;
    slots->size = LEAST_SLOT_BYTES;
    while (slots->size < port->mtu + SLOT_OVERHEAD && slots->size < MOST_SLOT_BYTES)
        slots->size *= 2;
    size_t blocks = MAX_OF(bytes / RING_BLOCK_BYTES, 1);
    slots->count = blocks * RING_BLOCK_BYTES / slots->size;
    const struct tpacket_req shape = {RING_BLOCK_BYTES, (unsigned)blocks, (unsigned)slots->size,
                                      (unsigned)slots->count};
    if (setsockopt(port->descriptor, SOL_PACKET, PACKET_RX_RING, &shape, sizeof shape) != 0)
        return packet_socket_failed_to("make the ring (lower af-packet's ring-size)", error);
    void *memory = mmap(NULL, slots->count * slots->size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        port->descriptor, 0);
    if (memory == MAP_FAILED)
        return packet_socket_failed_to("map the ring (lower af-packet's ring-size)", error);
    slots->memory = memory;
    return true;
}

static bool slots_open(struct port *port, const struct port_settings *settings, struct error *error)
{
    struct slots *slots = port->state = must_allocate(1, sizeof *slots);
    uint64_t bytes = 0;
    if (!packet_socket_read_settings(settings, &bytes, &slots->promiscuous, error))
        return false;
    struct ifreq request = {0};
    if (!interface_ask(port->name, SIOCGIFHWADDR, &request) ||
        request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return error_set(error, "only Ethernet interfaces can be paired; use a queue, with -q");
    int receiver = port->descriptor = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (receiver < 0 || !packet_socket_set(receiver, PACKET_VERSION, TPACKET_V2) ||
        !packet_socket_set(receiver, PACKET_VNET_HDR, 1) ||
        !packet_socket_set(receiver, PACKET_COPY_THRESH, 1) ||
        !packet_socket_set(receiver, PACKET_IGNORE_OUTGOING, 1))
        return packet_socket_failed_to("open a packet socket", error);
    transit_size_queue(receiver, MIN_OF(bytes, MOST_QUEUED_BYTES));
    return map_ring(port, bytes, error) && outbox_open(&slots->outbox, port, error);
}

static bool slots_resume(struct port *port, struct error *error)
{
    const struct slots *slots = port->state;
    return outbox_bind(&slots->outbox, error) &&
           (packet_socket_is_bound(port) || packet_socket_bind(port, slots->promiscuous, error));
}

/* It is asked for every block, so it looks only as far as the ring is full. */
static unsigned slots_ring_percent(const struct port *port)
{
    const struct slots *slots = port->state;
    size_t percent = 0;
    while (percent < 100 && is_ready(slots, (percent + 1) * slots->count / 100))
        percent++;
    return (unsigned)(percent + slots->out * 100 / slots->count);
}

static void slots_close(struct port *port)
{
    struct slots *slots = port->state;
    outbox_close(&slots->outbox);
    if (slots->memory)
        munmap(slots->memory, slots->count * slots->size);
    if (port->descriptor >= 0)
        close(port->descriptor);
    free(slots);
}

const struct live_driver slots_driver = {
    .section = "af-packet",
    .open = slots_open,
    .resume = slots_resume,
    .interrupted = packet_socket_interrupted,
    .new_drops = packet_socket_new_drops,
    .ring_percent = slots_ring_percent,
    .close = slots_close,
};
