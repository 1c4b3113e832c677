/*
 * The device's own state, and what all kernels share. OpenCL 1.2 has no order of memory between
 * groups of work items, so there are no locks. Within a kernel, items meet only in atomic words.
 * Whatever else they read was written by an earlier kernel.
 */

#define NONE 0xffffffffU
#define FROM_FLOW 0xfffffffeU /* a segment's `previous`: it goes on from an earlier batch */

enum { FIN = 1, SYN = 2, RST = 4, ACK = 16 };

/* As struct flow_key: end 0 is the lesser. */
struct key {
    ulong high[2], low[2];
    ulong rest;
};

enum segment_flag {
    IS_TCP = 1 << 0,
    IS_IPV4 = 1 << 1,
    HAS_KEY = 1 << 2,
    HAS_WAITED = 1 << 3, /* it is of the batch before */
};

/* A packet on its way through the kernels. */
struct segment {
    struct key key;
    uint hash, at, length, sequence; /* of its payload */
    uint flow, next, previous;
    uint state, capitals; /* of the automaton at its start, if it `resumes` */
    uint rank;            /* among those of its group and class of length */
    ushort group;
    uchar flags, side, tcp_flags, sign_app, sign_kinds, to_client;
    uchar leads, in_order, is_late, is_last, resumes, is_searched;
    uchar context_length, context[CONTEXT_BYTES];
};

/* One direction of a flow. */
struct side {
    uint first_sequence, expected;
    uint state, capitals, edition; /* of the automaton of `group` after the tail */
    /* Of the batch at hand, as by `earliest` and `latest`. */
    uint first_data, last_data, last_syn, first_sign, first_ciphertext;
    ushort group; /* 0 if that state is of no use */
    uchar is_known, is_stalled, has_skipped, has_spoken;
    uchar tail_length, tail[CONTEXT_BYTES];
};

struct flow {
    struct key key;
    uint claim;  /* one more than the item that took the empty slot in this batch */
    uint leader; /* as by `earliest`: the item that acts for the flow in this batch */
    uint recognised_at, sealed_after; /* items of this batch */
    uchar is_live, is_marked, is_midstream, client, app;
    struct side sides[2];
};

/* Segments ahead of a hole: `most_frames` of them follow this, and then their bytes. */
struct waiting {
    uint count, bytes, unused[2];
};

#define FITS(type, size) typedef char fits_##size[sizeof(type) == size ? 1 : -1]
FITS(struct segment, SEGMENT_SIZE);
FITS(struct flow, FLOW_SLOT_SIZE);
FITS(struct waiting, WAITING_HEAD_SIZE);

struct batch {
    struct batch_facts facts;
    __global const struct book *book;
    __global const uchar *input;
    __global struct batch_results *results;
    __global struct flow *flows;
    __global struct segment *segments;
    __global const struct waiting *waited;
    __global struct waiting *waiting;
    __global uint *starts; /* a hash table of one more than the items, by flow and sequence */
    __global uint *order;  /* how many items are searched, and then those */
    __global uint *bins;   /* for each group: its items, and those of each class of length */
};

/* Every kernel has the same arguments. `count` of its work items have something to do. */
#define STEP(name, count)                                                                          \
    static void name##_item(const struct batch *batch, uint item);                                 \
    __kernel void name(__global const struct book *book, __global const uchar *input,              \
                       __global struct batch_results *results, __global struct flow *flows,        \
                       __global struct segment *segments, __global const struct waiting *waited,   \
                       __global struct waiting *waiting, __global uint *starts,                    \
                       __global uint *order, __global uint *bins)                                  \
    {                                                                                              \
        const struct batch_facts facts = *(__global const struct batch_facts *)input;              \
        const struct batch batch = {facts,  book,    input,  results, flows, segments,             \
                                    waited, waiting, starts, order,   bins};                       \
        if (get_global_id(0) < (count))                                                            \
            name##_item(&batch, get_global_id(0));                                                 \
    }                                                                                              \
    static void name##_item(const struct batch *batch, uint item)

/* The frames, and then the segments that have waited. */
#define ALL_ITEMS (facts.frame_count + min(waited->count, facts.most_frames))

#define IN_BOOK(batch, type, place)                                                                \
    ((__global const type *)((__global const uint *)(batch)->book + (place)))

/* A word that starts as 0 keeps the least item, or the greatest. Reading either gives NONE for 0. */
static void note_earliest(__global uint *word, uint item)
{
    atomic_max(word, ~item);
}

static uint earliest(uint word)
{
    return ~word;
}

static void note_latest(__global uint *word, uint item)
{
    atomic_max(word, item + 1);
}

static uint latest(uint word)
{
    return word - 1;
}

static void tally(const struct batch *batch, enum device_tally which)
{
    atomic_inc(&batch->results->tallies[which]);
}

static ulong hash_mix(ulong a, ulong b)
{
    return a * b ^ mul_hi(a, b);
}

static __global struct digest *digest_of(const struct batch *batch, uint frame)
{
    return (__global struct digest *)(batch->results + 1) + frame;
}

static __global const uchar *payload_of(const struct batch *batch,
                                        __global const struct segment *segment)
{
    return (segment->flags & HAS_WAITED ? (__global const uchar *)batch->waited : batch->input) +
           segment->at;
}

/* Little-endian, and zero past the end. Every buffer has room to be read past its last byte. */
static ulong load_up_to_eight(__global const uchar *bytes, uint length)
{
    ulong loaded = as_ulong(vload8(0, bytes));
    return length >= 8 ? loaded : loaded & ((1UL << 8 * length) - 1);
}

static bool joins_stream(__global const struct segment *segment)
{
    return segment->flow != NONE && segment->flags & IS_TCP && segment->length &&
           !(segment->tcp_flags & RST);
}

