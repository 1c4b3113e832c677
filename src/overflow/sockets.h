/* The UDP sockets of overflow. What gives a descriptor gives -1 on failure, and sets errno. */
#pragma once

#include <sys/socket.h>

#include "config.h"

void endpoint_name(const struct endpoint *endpoint, char name[ENDPOINT_NAME_SIZE]);

int udp_open(unsigned ip_version);
/* For packets. It fragments what exceeds the MTU, and a send that waits gives up soon. */
int udp_open_lane(unsigned ip_version);
/* It discards all that comes, which is captured instead, and so keeps the host from refusing it. */
int udp_open_listener(const struct endpoint *place);

/* Also again, so that the kernel chooses the source address anew. */
bool udp_connect(int descriptor, const struct endpoint *peer);
/* The largest payload that a connected socket sends without fragments. */
size_t udp_payload_limit(int descriptor, unsigned ip_version);
bool udp_send_to(int descriptor, const struct endpoint *place, struct slice payload);

struct segment_request {
    _Alignas(struct cmsghdr) uint8_t bytes[CMSG_SPACE(sizeof(uint16_t))];
};

/* Has the message sent as datagrams of this size, by UDP's segmentation offload. */
void udp_ask_for_segments(struct msghdr *message, struct segment_request *request, uint16_t size);
