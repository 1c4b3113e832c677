/* What the XDP program and Sounder both map into memory. Times are of CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>

enum {
    XDP_MOST_PORTS = 32,
    XDP_MOST_QUEUES = 256,
    XDP_BUCKETS = 1 << 14,
    XDP_WAYS = 8, /* flows in a bucket */
    XDP_KEY_WORDS = 6,
    XDP_REACH = 16 << 20,
    XDP_LEASE_NANOSECONDS = 1000 * 1000 * 1000,
};

/*
 * Lies just before a frame, as its metadata. Where the kernel or the network driver has none,
 * Sounder puts a time there that is surely no later than the frame's arrival.
 */
struct xdp_stamp {
    __u64 time;
    __u32 hash; /* 0 unless it is TCP or UDP directly over IP, and stamped by the program */
    __u32 by_program;
};

/* The same in both directions, as the key is. Never 0. */
static inline __u32 xdp_hash(const __u64 key[XDP_KEY_WORDS], __u64 seed)
{
    __u64 hash = seed;
    for (int i = 0; i < XDP_KEY_WORDS; i++) {
        hash = (hash ^ key[i]) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 32;
    }
    return (__u32)hash | 1U << 31;
}

struct xdp_flow {
    __u64 key[XDP_KEY_WORDS]; /* a struct flow_key */
    __u64 leased_at;          /* Sounder writes up to here, the program the rest */
    __u64 dropped_at;
    __u64 reminded_of;          /* the lease for whose renewal a packet was let through */
    __u64 packets[2], bytes[2]; /* by side; Sounder takes them away */
    __u32 next_sequence[2];     /* Sounder also moves them forward */
    __u8 tcp_flags[2];
} __attribute__((aligned(64)));

/* Most packets touch only its first cache line. */
struct xdp_bucket {
    __u64 disturbed_at;     /* by a TCP packet that is not plain; earlier leases are void */
    __u32 hashes[XDP_WAYS]; /* 0 for a free place */
    struct xdp_flow flows[XDP_WAYS];
};

struct xdp_control {
    __u64 seed, revoked_at;
    __u32 vlans_in_key;
    __u32 shard_index, shard_count, enters_tunnels; /* as in struct sensor_shard */
    __u32 interfaces[XDP_MOST_PORTS];               /* the kernel's indexes, by port */
    __u64 unserved[XDP_MOST_PORTS];                 /* packets lost on queues that have no socket */
    __u8 tunnels[1 << 16];                          /* as in struct tunnel_ports, for a shard */
};
