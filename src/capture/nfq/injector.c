#include "injector.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sounder/hash.h"

enum { IPV4_ADDRESSES = 12, IPV4_DESTINATION = 16, IPV6_ADDRESSES = 8, IPV6_DESTINATION = 24 };

void injector_open(struct injector *injector)
{
    const int raw = SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC;
    injector->senders[0] = socket(AF_INET, raw, IPPROTO_RAW);
    injector->senders[1] = socket(AF_INET6, raw, IPPROTO_RAW);
    injector->prober = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    injector->seed = hash_random_seed();
}

void injector_close(struct injector *injector)
{
    const int sockets[] = {injector->senders[0], injector->senders[1], injector->prober};
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
}

/* Connecting a datagram socket sends nothing, and is refused for a broadcast address. */
bool injector_is_broadcast(const struct injector *injector, const struct packet *packet)
{
    if (packet->ip_version != 4)
        return false;
    struct sockaddr_in address = {.sin_family = AF_INET};
    memcpy(&address.sin_addr, packet->frame + packet->network + IPV4_DESTINATION, 4);
    bool refused =
        connect(injector->prober, (struct sockaddr *)&address, sizeof address) && errno == EACCES;
    (void)connect(injector->prober, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof address);
    return refused;
}

/* From the addresses on, since the kernel may fill in fields before them. */
static uint64_t fingerprint(const struct injector *injector, struct slice packet)
{
    size_t start = packet.data[0] >> 4 == 4 ? IPV4_ADDRESSES : IPV6_ADDRESSES;
    return hash_bytes(slice_from(packet, start), injector->seed);
}

bool injector_send(struct injector *injector, const struct reject *reject)
{
    uint64_t print = fingerprint(injector, slice_of(reject->bytes, reject->length));
    injector->fingerprints[print % INJECTOR_REMEMBERED] = print;
    injector->has_sent = true;
    bool ipv6 = reject->bytes[0] >> 4 == 6;
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } to = {.six.sin6_family = ipv6 ? AF_INET6 : AF_INET};
    if (ipv6)
        memcpy(&to.six.sin6_addr, reject->bytes + IPV6_DESTINATION, sizeof to.six.sin6_addr);
    else
        memcpy(&to.four.sin_addr, reject->bytes + IPV4_DESTINATION, sizeof to.four.sin_addr);
    return sendto(injector->senders[ipv6], reject->bytes, reject->length, 0, &to.any, sizeof to) >
           0;
}

bool injector_has_sent(const struct injector *injector, struct slice packet)
{
    if (!injector->has_sent || !packet.length || packet.length > REJECT_MOST_IP_BYTES)
        return false;
    uint64_t print = fingerprint(injector, packet);
    return injector->fingerprints[print % INJECTOR_REMEMBERED] == print;
}
