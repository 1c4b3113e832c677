/*
 * Runs in the network driver. It stamps each frame with the time and its flow's hash, drops it if
 * it is another shard's or the flow is leased (see bypass.h), and else hands it to its queue's
 * socket.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "shared.h"
#include "sounder/shard_glance.h"

enum { FIN = 1, SYN = 2, RST = 4, ACK = 16, URG = 32 };
enum {
    MOST_TAGS = 2,
    FRAGMENT_BITS = 0x3fff,
    PADDED_TIMESTAMPS = 0x0101080a,
    TIMESTAMPS_LENGTH = 12,
    PADDED_SACK = 0x01010500,
};

struct {
    __uint(type, BPF_MAP_TYPE_XSKMAP);
    __uint(max_entries, (XDP_MOST_PORTS * XDP_MOST_QUEUES));
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} sockets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, XDP_BUCKETS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct xdp_bucket));
} buckets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct xdp_control));
} controls SEC(".maps");

struct tcp_header {
    __be16 ports[2];
    __be32 sequence, acknowledged;
    __u8 words, flags;
    __be16 window, checksum, urgent;
};

/* Laid out as struct flow_key. */
union key {
    struct {
        __u64 addresses[2][2];
        __u16 ports[2];
        __u8 protocol, ip_version;
        __u16 unused;
        __u64 tenant;
    };
    __u64 words[XDP_KEY_WORDS];
};

struct reading {
    struct xdp_md *context;
    __u32 at, length; /* of the frame */
    __u32 ip_end;     /* where the IP header says that its packet ends */
    bool ip_is_plain;
    __u32 side;
    union key key;
};

static __always_inline bool take(struct reading *reading, void *bytes, __u32 count)
{
    reading->at += count;
    return bpf_xdp_load_bytes(reading->context, reading->at - count, bytes, count) == 0;
}

/* Gives the type of what follows, or 0. */
static __always_inline __u16 read_link(struct reading *reading, bool vlans_in_key)
{
    __be16 type = 0;
    reading->at = 2 * ETH_ALEN;
    if (!take(reading, &type, sizeof type))
        return 0;
    for (int depth = 0; depth < MOST_TAGS; depth++) {
        __be16 tag[2] = {0};
        if (type != bpf_htons(ETH_P_8021Q) && type != bpf_htons(ETH_P_8021AD))
            break;
        if (!take(reading, tag, sizeof tag))
            return 0;
        if (vlans_in_key)
            reading->key.tenant |= (__u64)(bpf_ntohs(tag[0]) & 0xfff) << 16 * depth;
        type = tag[1];
    }
    return bpf_ntohs(type);
}

static __always_inline bool read_ipv4(struct reading *reading)
{
    struct iphdr ip = {0};
    __u32 start = reading->at;
    if (!take(reading, &ip, sizeof ip) || ip.version != 4 || ip.ihl < 5 ||
        bpf_ntohs(ip.frag_off) & FRAGMENT_BITS)
        return false;
    reading->at = start + ip.ihl * 4U;
    reading->ip_end = start + bpf_ntohs(ip.tot_len);
    reading->ip_is_plain = ip.ihl == 5;
    reading->key.addresses[0][1] = bpf_ntohl(ip.saddr);
    reading->key.addresses[1][1] = bpf_ntohl(ip.daddr);
    reading->key.protocol = ip.protocol;
    reading->key.ip_version = 4;
    return true;
}

static __always_inline bool read_ipv6(struct reading *reading)
{
    struct {
        __u8 version, rest[3];
        __be16 length;
        __u8 next, hops;
        __be64 addresses[2][2];
    } ip = {0};
    if (!take(reading, &ip, sizeof ip) || ip.version >> 4 != 6)
        return false;
    reading->ip_end = reading->at + bpf_ntohs(ip.length);
    reading->ip_is_plain = true;
    for (int end = 0; end < 2; end++)
        for (int word = 0; word < 2; word++)
            reading->key.addresses[end][word] = bpf_be64_to_cpu(ip.addresses[end][word]);
    reading->key.protocol = ip.next;
    reading->key.ip_version = 6;
    return true;
}

/* Puts the lesser end first, and gives the sender's side. */
static __always_inline __u32 order_ends(union key *key)
{
    const union key sent = *key;
    const __u64 *source = sent.addresses[0], *destination = sent.addresses[1];
    if (source[0] != destination[0]   ? source[0] < destination[0]
        : source[1] != destination[1] ? source[1] < destination[1]
                                      : sent.ports[0] <= sent.ports[1])
        return 0;
    for (int end = 0; end < 2; end++) {
        key->addresses[end][0] = sent.addresses[!end][0];
        key->addresses[end][1] = sent.addresses[!end][1];
        key->ports[end] = sent.ports[!end];
    }
    return 1;
}

/* Stops at the transport header. */
static __always_inline bool read_key(struct reading *reading, bool vlans_in_key)
{
    __u16 type = read_link(reading, vlans_in_key);
    if (!(type == ETH_P_IP ? read_ipv4(reading) : type == ETH_P_IPV6 && read_ipv6(reading)))
        return false;
    __be16 ports[2] = {0};
    if ((reading->key.protocol != IPPROTO_TCP && reading->key.protocol != IPPROTO_UDP) ||
        bpf_xdp_load_bytes(reading->context, reading->at, ports, sizeof ports) != 0)
        return false;
    reading->key.ports[0] = bpf_ntohs(ports[0]);
    reading->key.ports[1] = bpf_ntohs(ports[1]);
    reading->side = order_ends(&reading->key);
    return true;
}

/* Timestamps, then selective acknowledgements, as stacks send them. Each may be absent. */
static __always_inline bool options_are_plain(const struct reading *reading, __u32 length)
{
    __be32 first = 0;
    __u32 at = reading->at;
    if (length >= TIMESTAMPS_LENGTH &&
        bpf_xdp_load_bytes(reading->context, at, &first, sizeof first) == 0 &&
        first == bpf_htonl(PADDED_TIMESTAMPS)) {
        at += TIMESTAMPS_LENGTH;
        length -= TIMESTAMPS_LENGTH;
    }
    return !length || (length > 4 && length % 8 == 4 &&
                       bpf_xdp_load_bytes(reading->context, at, &first, sizeof first) == 0 &&
                       bpf_ntohl(first) == (PADDED_SACK | (length - 2)));
}

/* Whether it is data or an acknowledgement in which the decoder would find nothing wrong. */
static __always_inline bool read_plain_tcp(struct reading *reading, struct tcp_header *tcp)
{
    if (!reading->ip_is_plain || !take(reading, tcp, sizeof *tcp) ||
        (tcp->flags & (FIN | SYN | RST | ACK | URG)) != ACK || tcp->words >> 4 < 5)
        return false;
    __u32 options = (tcp->words >> 4) * 4U - (__u32)sizeof *tcp;
    if (!options_are_plain(reading, options))
        return false;
    reading->at += options;
    return reading->at <= reading->ip_end && reading->ip_end <= reading->length;
}

static __always_inline struct xdp_flow *find_flow(struct xdp_bucket *bucket, const union key *key,
                                                  __u32 hash)
{
#pragma unroll
    for (int way = 0; way < XDP_WAYS; way++) {
        if (bucket->hashes[way] != hash)
            continue;
        __u64 difference = 0;
        for (int i = 0; i < XDP_KEY_WORDS; i++)
            difference |= bucket->flows[way].key[i] ^ key->words[i];
        if (!difference)
            return &bucket->flows[way];
    }
    return 0;
}

static __always_inline bool tally(struct xdp_flow *flow, __u32 side, const struct reading *reading,
                                  const struct tcp_header *tcp)
{
    __u32 payload = reading->ip_end - reading->at, end = bpf_ntohl(tcp->sequence) + payload;
    __s32 ahead = (__s32)(end - flow->next_sequence[side]);
    if (ahead > XDP_REACH || ahead < -XDP_REACH)
        return false;
    if (ahead > 0 && payload)
        flow->next_sequence[side] = end;
    flow->tcp_flags[side] |= tcp->flags;
    __sync_fetch_and_add(&flow->bytes[side], reading->length);
    __sync_fetch_and_add(&flow->packets[side], 1);
    return true;
}

/* One packet gets through halfway, so that a busy tracker can renew before the lease is over. */
static __always_inline bool reminds(struct xdp_flow *flow, __u64 leased_at, __u64 now)
{
    if (now < leased_at + XDP_LEASE_NANOSECONDS / 2 || flow->reminded_of == leased_at)
        return false;
    flow->reminded_of = leased_at;
    return true;
}

static __always_inline bool drop_if_leased(struct reading *reading, const struct xdp_stamp *stamp,
                                           __u64 revoked_at)
{
    __u32 number = stamp->hash % XDP_BUCKETS;
    struct xdp_bucket *bucket = bpf_map_lookup_elem(&buckets, &number);
    struct tcp_header tcp = {0};
    if (!bucket)
        return false;
    /* Also for a flow without a place: its tracker may be about to grant a lease from before. */
    if (!read_plain_tcp(reading, &tcp)) {
        bucket->disturbed_at = stamp->time;
        return false;
    }
    struct xdp_flow *flow = find_flow(bucket, &reading->key, stamp->hash);
    if (!flow)
        return false;
    __u64 leased_at = *(volatile __u64 *)&flow->leased_at;
    if (leased_at <= bucket->disturbed_at || leased_at <= revoked_at ||
        stamp->time > leased_at + XDP_LEASE_NANOSECONDS || reminds(flow, leased_at, stamp->time) ||
        !(reading->side ? tally(flow, 1, reading, &tcp) : tally(flow, 0, reading, &tcp)))
        return false;
    flow->dropped_at = stamp->time;
    return true;
}

static __always_inline void put_stamp(struct xdp_md *context, const struct xdp_stamp *stamp)
{
    if (bpf_xdp_adjust_meta(context, -(int)sizeof *stamp) != 0)
        return;
    struct xdp_stamp *room = (void *)(long)context->data_meta;
    if ((void *)(room + 1) <= (void *)(long)context->data)
        *room = *stamp;
}

static __always_inline int hand_over(const struct xdp_md *context, struct xdp_control *control)
{
    for (__u32 port = 0; port < XDP_MOST_PORTS; port++) {
        if (control->interfaces[port] != context->ingress_ifindex)
            continue;
        __u32 queue = context->rx_queue_index;
        if (queue < XDP_MOST_QUEUES &&
            bpf_redirect_map(&sockets, port * XDP_MOST_QUEUES + queue, XDP_DROP) == XDP_REDIRECT)
            return XDP_REDIRECT;
        __sync_fetch_and_add(&control->unserved[port], 1);
        break;
    }
    return XDP_DROP;
}

static __always_inline bool read_frame(const void *context, __u32 at, __u8 *bytes, __u32 count)
{
    return bpf_xdp_load_bytes((struct xdp_md *)context, at, bytes, count) == 0;
}

static __always_inline bool is_for_others(struct xdp_md *context, const struct xdp_control *control)
{
    struct glance glance = {.frame = context, .tunnels = control->tunnels};
    return control->shard_count > 1 &&
           glance_at_frame(&glance, read_frame, ETH_P_TEB, control->enters_tunnels) &&
           glance.hash % control->shard_count != control->shard_index;
}

static __always_inline int receive(struct xdp_md *context, bool stamps)
{
    __u32 only = 0;
    struct xdp_control *control = bpf_map_lookup_elem(&controls, &only);
    if (!control)
        return XDP_ABORTED;
    if (is_for_others(context, control))
        return XDP_DROP;
    struct xdp_stamp stamp = {.time = bpf_ktime_get_ns(), .by_program = true};
    struct reading reading = {.context = context, .length = (__u32)bpf_xdp_get_buff_len(context)};
    if (read_key(&reading, control->vlans_in_key)) {
        stamp.hash = xdp_hash(reading.key.words, control->seed);
        if (reading.key.protocol == IPPROTO_TCP &&
            drop_if_leased(&reading, &stamp, control->revoked_at))
            return XDP_DROP;
    }
    if (stamps)
        put_stamp(context, &stamp);
    return hand_over(context, control);
}

int sounder(struct xdp_md *context);
int sounder_bare(struct xdp_md *context);

SEC("xdp.frags") int sounder(struct xdp_md *context)
{
    return receive(context, true);
}

/* For kernels that do not let a program add metadata. */
SEC("xdp.frags") int sounder_bare(struct xdp_md *context)
{
    return receive(context, false);
}
