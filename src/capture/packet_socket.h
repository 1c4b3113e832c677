/* What the two users of AF_PACKET share: the passive ring, and the pairs that forward. */
#pragma once

#include <linux/if_packet.h>

#include "live.h"

enum { VLAN_TAG = 4, ADDRESS_PAIR = 12 };

/* Reads `ring-size` as bytes, and `disable-promisc`. */
bool packet_socket_read_settings(const struct port_settings *settings, uint64_t *ring_bytes,
                                 bool *promiscuous, struct error *error);
/* Fails with errno's cause. */
bool packet_socket_failed_to(const char *what, struct error *error);
bool packet_socket_set(int descriptor, int option, int value);
bool packet_socket_is_bound(const struct port *port);
bool packet_socket_bind(const struct port *port, bool promiscuous, struct error *error);
bool packet_socket_interrupted(struct port *port);
uint64_t packet_socket_new_drops(struct port *port);
/* The kernel takes the outer tag off a frame. `data` is the frame's, and has room before it. */
void packet_socket_restore_tag(uint32_t status, uint16_t type, uint16_t control, uint8_t *data,
                               struct frame *frame);

/* From a ring header's status. */
static inline uint8_t packet_socket_checksum(uint32_t status)
{
    return status & TP_STATUS_CSUMNOTREADY ? FRAME_CHECKSUM_UNFINISHED
           : status & TP_STATUS_CSUM_VALID ? FRAME_CHECKSUM_VERIFIED
                                           : FRAME_CHECKSUM_UNKNOWN;
}
