#include "sockets.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <linux/filter.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum { LANE_BUFFER_BYTES = 4 << 20, LANE_WAIT_MICROSECONDS = 10000 };

union socket_address {
    struct sockaddr any;
    struct sockaddr_in version4;
    struct sockaddr_in6 version6;
};

static union socket_address address_of(const struct endpoint *endpoint)
{
    union socket_address address = {.version6 = {0}};
    if (endpoint->ip_version == 4) {
        address.version4.sin_family = AF_INET;
        address.version4.sin_port = htons(endpoint->port);
        address.version4.sin_addr.s_addr = htonl((uint32_t)endpoint->address.low);
    } else {
        const uint64_t halves[] = {htobe64(endpoint->address.high), htobe64(endpoint->address.low)};
        address.version6.sin6_family = AF_INET6;
        address.version6.sin6_port = htons(endpoint->port);
        memcpy(&address.version6.sin6_addr, halves, sizeof halves);
    }
    return address;
}

void endpoint_name(const struct endpoint *endpoint, char name[ENDPOINT_NAME_SIZE])
{
    union socket_address address = address_of(endpoint);
    bool version4 = endpoint->ip_version == 4;
    char host[INET6_ADDRSTRLEN];
    inet_ntop(address.any.sa_family,
              version4 ? (void *)&address.version4.sin_addr : &address.version6.sin6_addr, host,
              sizeof host);
    (void)snprintf(name, ENDPOINT_NAME_SIZE, version4 ? "%s:%u" : "[%s]:%u", host, endpoint->port);
}

int udp_open(unsigned ip_version)
{
    return socket(ip_version == 4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

static bool set_number(int descriptor, int level, int option, int value)
{
    return setsockopt(descriptor, level, option, &value, sizeof value) == 0;
}

static int close_unless(bool usable, int descriptor)
{
    if (usable || descriptor < 0)
        return descriptor;
    int failure = errno;
    close(descriptor);
    errno = failure;
    return -1;
}

static bool discard_arrivals(int descriptor)
{
    struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog program = {1, &nothing};
    return setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

/* Without RECVERR the kernel hides what a full queue drops, and that a host does not answer. */
static bool set_ip_options(int lane, unsigned ip_version)
{
    if (ip_version == 6)
        return set_number(lane, IPPROTO_IPV6, IPV6_RECVERR, 1);
    return set_number(lane, IPPROTO_IP, IP_RECVERR, 1) &&
           set_number(lane, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT);
}

int udp_open_lane(unsigned ip_version)
{
    const struct timeval wait = {.tv_usec = LANE_WAIT_MICROSECONDS};
    int lane = udp_open(ip_version);
    return close_unless(lane >= 0 && set_ip_options(lane, ip_version) && discard_arrivals(lane) &&
                            (set_number(lane, SOL_SOCKET, SO_SNDBUFFORCE, LANE_BUFFER_BYTES) ||
                             set_number(lane, SOL_SOCKET, SO_SNDBUF, LANE_BUFFER_BYTES)) &&
                            setsockopt(lane, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) == 0,
                        lane);
}

int udp_open_listener(const struct endpoint *place)
{
    union socket_address address = address_of(place);
    int listener = udp_open(place->ip_version);
    return close_unless(listener >= 0 && discard_arrivals(listener) &&
                            bind(listener, &address.any, sizeof address) == 0,
                        listener);
}

bool udp_connect(int descriptor, const struct endpoint *peer)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    union socket_address address = address_of(peer);
    (void)connect(descriptor, &nowhere, sizeof nowhere);
    /* Takes an error of the last connection, which would fail the first send. */
    (void)getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    return connect(descriptor, &address.any, sizeof address) == 0;
}

size_t udp_payload_limit(int descriptor, unsigned ip_version)
{
    enum { HEADERS4 = 20 + 8, HEADERS6 = 40 + 8 };
    bool version4 = ip_version == 4;
    int mtu = 0;
    if (getsockopt(descriptor, version4 ? IPPROTO_IP : IPPROTO_IPV6, version4 ? IP_MTU : IPV6_MTU,
                   &mtu, &(socklen_t){sizeof mtu}))
        return SIZE_MAX;
    return (size_t)mtu - (version4 ? HEADERS4 : HEADERS6);
}

bool udp_send_to(int descriptor, const struct endpoint *place, struct slice payload)
{
    union socket_address address = address_of(place);
    return sendto(descriptor, payload.data, payload.length, MSG_DONTWAIT, &address.any,
                  sizeof address) >= 0;
}

void udp_ask_for_segments(struct msghdr *message, struct segment_request *request, uint16_t size)
{
    *request = (struct segment_request){0};
    message->msg_control = request->bytes;
    message->msg_controllen = sizeof request->bytes;
    const struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof size), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(request->bytes, &header, sizeof header);
    memcpy(request->bytes + CMSG_LEN(0), &size, sizeof size);
}
