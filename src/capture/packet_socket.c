#include "packet_socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

enum { RING_BYTES_PER_PACKET = 2048 }; /* Suricata's ring-size counts packets */
enum { MAX_RING_PACKETS = 1 << 20 };
enum { RING_SIZE, DISABLE_PROMISC };

static const struct setting_row rows[] = {
    [RING_SIZE] = {"ring-size", SETTING_NUMBER, "32768",
                   "Packets of 2 KB that the ring holds. Under fan-out each worker has such a ring",
                   .least = 1, .most = MAX_RING_PACKETS},
    [DISABLE_PROMISC] = {"disable-promisc", SETTING_BOOL, "no",
                         .help = "Leave promiscuous mode off"},
    {0},
};

const struct setting_table packet_socket_settings = {"af-packet.*", rows};

bool packet_socket_read_settings(const struct port_settings *settings, uint64_t *ring_bytes,
                                 bool *promiscuous, struct error *error)
{
    uint64_t packets = 0;
    bool not_promiscuous = false;
    if (!port_read_number(settings, &rows[RING_SIZE], &packets, error) ||
        !port_read_bool(settings, &rows[DISABLE_PROMISC], &not_promiscuous, error))
        return false;
    *ring_bytes = packets * RING_BYTES_PER_PACKET;
    *promiscuous = !not_promiscuous;
    return true;
}

bool packet_socket_failed_to(const char *what, struct error *error)
{
    return errno == EPERM || errno == EACCES
               ? port_refuse_permission(error)
               : error_set(error, "cannot %s: %s", what, strerror(errno));
}

bool packet_socket_set(int descriptor, int option, int value)
{
    return setsockopt(descriptor, SOL_PACKET, option, &value, sizeof value) == 0;
}

bool packet_socket_is_bound(const struct port *port)
{
    struct sockaddr_ll address = {0};
    socklen_t length = sizeof address;
    return getsockname(port->descriptor, (struct sockaddr *)&address, &length) == 0 &&
           address.sll_ifindex == (int)port->kernel_index;
}

bool packet_socket_bind(const struct port *port, bool promiscuous, struct error *error)
{
    struct packet_mreq membership = {.mr_ifindex = (int)port->kernel_index,
                                     .mr_type = PACKET_MR_PROMISC};
    if (promiscuous && setsockopt(port->descriptor, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &membership,
                                  sizeof membership) != 0)
        return packet_socket_failed_to("make it promiscuous", error);
    struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                  .sll_protocol = htons(ETH_P_ALL),
                                  .sll_ifindex = (int)port->kernel_index};
    return bind(port->descriptor, (struct sockaddr *)&address, sizeof address) == 0 ||
           packet_socket_failed_to("bind to it", error);
}

bool packet_socket_interrupted(struct port *port)
{
    int cause = 0;
    socklen_t length = sizeof cause;
    return getsockopt(port->descriptor, SOL_SOCKET, SO_ERROR, &cause, &length) == 0 && cause;
}

uint64_t packet_socket_new_drops(struct port *port)
{
    struct tpacket_stats statistics = {0};
    socklen_t length = sizeof statistics;
    (void)getsockopt(port->descriptor, SOL_PACKET, PACKET_STATISTICS, &statistics, &length);
    return statistics.tp_drops;
}

void packet_socket_restore_tag(uint32_t status, uint16_t type, uint16_t control, uint8_t *data,
                               struct frame *frame)
{
    const uint16_t tag[] = {htons(status & TP_STATUS_VLAN_TPID_VALID ? type : ETH_P_8021Q),
                            htons(control)};
    uint8_t *start = memmove(data - VLAN_TAG, data, ADDRESS_PAIR);
    memcpy(start + ADDRESS_PAIR, tag, VLAN_TAG);
    frame->data = start;
    frame->length += VLAN_TAG;
    frame->wire_length += VLAN_TAG;
}
