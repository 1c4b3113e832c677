/* Decoding and hashing: TCP and UDP, over IPv4 or IPv6, on Ethernet with up to two tags. */

enum { ETHERNET = 14, IPV4 = 20, IPV6 = 40, UDP = 8, TCP = 20 };
enum { PROTOCOL_TCP = 6, PROTOCOL_UDP = 17, PROTOCOL_FRAGMENT = 44 };

/* Headers are not aligned, so they are read as bytes. */
static uint load16(__global const uchar *at)
{
    return at[0] << 8 | at[1];
}

static uint load32(__global const uchar *at)
{
    return as_uint(vload4(0, at).s3210);
}

static ulong load64(__global const uchar *at)
{
    return as_ulong(vload8(0, at).s76543210);
}

struct network {
    ulong high[2], low[2]; /* the sender's first */
    uint version, protocol, transport, end;
    bool is_fragment;
};

static bool decode_network(__global const uchar *frame, uint length, struct network *network)
{
    uint at = ETHERNET;
    if (length < ETHERNET + IPV4 + UDP)
        return false;
    while (at < ETHERNET + 8 &&
           (load16(frame + at - 2) == 0x8100 || load16(frame + at - 2) == 0x88a8))
        at += 4;
    __global const uchar *ip = frame + at;
    network->version = ip[0] >> 4;
    if (load16(ip - 2) == 0x0800 && network->version == 4 && (ip[0] & 15) * 4 >= IPV4) {
        network->protocol = ip[9];
        network->transport = at + (ip[0] & 15) * 4;
        network->end = at + load16(ip + 2);
        network->is_fragment = load16(ip + 6) & 0x3fff;
        for (uint end = 0; end < 2; end++)
            network->low[end] = load32(ip + 12 + 4 * end);
    } else if (load16(ip - 2) == 0x86dd && network->version == 6 && length >= at + IPV6) {
        network->protocol = ip[6];
        network->transport = at + IPV6;
        network->end = at + IPV6 + load16(ip + 4);
        network->is_fragment = ip[6] == PROTOCOL_FRAGMENT;
        for (uint end = 0; end < 2; end++) {
            network->high[end] = load64(ip + 8 + 16 * end);
            network->low[end] = load64(ip + 16 + 16 * end);
        }
    } else {
        return false;
    }
    return !network->is_fragment && network->end <= length &&
           network->transport + UDP <= network->end;
}

/* The length of the TCP or UDP header, or 0. */
static uint transport_length(__global const uchar *header, uint protocol, uint room)
{
    if (protocol == PROTOCOL_UDP)
        return load16(header + 4) == room ? UDP : 0;
    uint length = protocol == PROTOCOL_TCP && room >= TCP ? (header[12] >> 4) * 4 : 0;
    return length >= TCP && length <= room ? length : 0;
}

/* The packets that the host's decoder takes in a straight line. */
static bool is_plain(const struct batch *batch, __global const uchar *frame,
                     const struct digest *digest)
{
    __global const uchar *header = frame + ETHERNET + IPV4, *payload = frame + digest->payload;
    if (load16(frame + ETHERNET - 2) != 0x0800 || frame[ETHERNET] != 0x45)
        return false;
    if (digest->flags & DIGEST_TCP)
        return payload == header + TCP ||
               (payload == header + TCP + 12 && load32(header + TCP) == 0x0101080a);
    bool may_be_teredo = digest->payload_length >= IPV6 &&
                         (payload[0] >> 4 == 6 || (!(payload[0] & ~8) && !payload[1]));
    return !may_be_teredo && !batch->book->tunnel_ports[digest->ports[0]] &&
           !batch->book->tunnel_ports[digest->ports[1]];
}

/* The key and the hash are those of the host's flow table. */
static void make_key(const struct batch *batch, const struct network *ends, const ushort ports[2],
                     struct segment *segment)
{
    uint side = ends->high[0] != ends->high[1] ? ends->high[1] < ends->high[0]
                : ends->low[0] != ends->low[1] ? ends->low[1] < ends->low[0]
                                               : ports[1] < ports[0];
    struct key key = {{ends->high[side], ends->high[!side]},
                      {ends->low[side], ends->low[!side]},
                      ports[side] | (ulong)ports[!side] << 16 | (ulong)ends->protocol << 32 |
                          (ulong)ends->version << 40};
    __global const ulong *seeds = batch->book->seeds;
    ulong mixed = hash_mix(key.low[0] ^ seeds[0], key.low[1] ^ seeds[1]) +
                  hash_mix(key.high[0] ^ seeds[2], key.high[1] ^ seeds[3]);
    segment->hash = hash_mix(mixed ^ seeds[4], key.rest ^ seeds[5]);
    segment->key = key;
    segment->side = side;
}

static void read_signs(const struct batch *batch, struct segment *segment)
{
    const struct run_of run = batch->book->signs;
    ulong bytes = load_up_to_eight(batch->input + segment->at, segment->length);
    for (uint i = 0; i < run.count; i++) {
        const struct book_sign sign = IN_BOOK(batch, struct book_sign, run.at)[i];
        if (segment->length >= sign.length && (bytes & sign.mask) == sign.bytes &&
            (!segment->sign_kinds || segment->sign_app == sign.app)) {
            segment->sign_app = sign.app;
            segment->sign_kinds |= sign.kinds;
        }
    }
}

static void decode_frame(const struct batch *batch, struct frame_place place,
                         struct segment *segment, struct digest *digest)
{
    __global const uchar *frame = batch->input + place.offset;
    struct network network = {{0}};
    uint header_length = decode_network(frame, place.length, &network)
                             ? transport_length(frame + network.transport, network.protocol,
                                                network.end - network.transport)
                             : 0;
    if (!header_length) {
        tally(batch, network.is_fragment ? DEVICE_FRAGMENTS : DEVICE_UNDECODED);
        return;
    }
    __global const uchar *header = frame + network.transport;
    for (uint end = 0; end < 2; end++) {
        digest->ports[end] = load16(header + 2 * end);
        digest->addresses[end] = network.low[end];
    }
    digest->payload = network.transport + header_length;
    digest->payload_length = segment->length = network.end - digest->payload;
    segment->at = place.offset + digest->payload;
    segment->flags = HAS_KEY | (network.version == 4 ? IS_IPV4 : 0);
    make_key(batch, &network, digest->ports, segment);
    digest->hash = segment->hash;
    digest->flags = segment->side ? DIGEST_SIDE : 0;
    if (network.protocol == PROTOCOL_TCP) {
        segment->flags |= IS_TCP;
        digest->flags |= DIGEST_TCP;
        digest->tcp_flags = segment->tcp_flags = header[13];
        segment->sequence = load32(header + 4) + (header[13] & SYN ? 1 : 0);
        read_signs(batch, segment);
        for (uint i = 0; i < min(header_length, (uint)TCP_HEADER_COPY); i++)
            digest->header[i] = header[i];
    }
    digest->flags |= is_plain(batch, frame, digest) ? DIGEST_PLAIN : 0;
}

/* It also clears what the later kernels count in. */
STEP(decode, ALL_ITEMS)
{
    const uint frames = batch->facts.frame_count;
    if (item >= frames) {
        batch->segments[item] = ((__global const struct segment *)(batch->waited + 1))[item - frames];
        return;
    }
    struct segment segment = {.flow = NONE, .next = NONE, .previous = NONE};
    struct digest digest = {{0}};
    __global const struct frame_place *places =
        (__global const struct frame_place *)(batch->input + sizeof(struct batch_facts));
    decode_frame(batch, places[item], &segment, &digest);
    batch->segments[item] = segment;
    *digest_of(batch, item) = digest;

    for (uint at = item; at <= batch->facts.start_mask; at += frames)
        batch->starts[at] = 0;
    for (uint at = item; at < batch->book->groups.count * (1 + LENGTH_CLASSES); at += frames)
        batch->bins[at] = 0;
    if (!item) {
        batch->order[0] = batch->waiting->count = batch->waiting->bytes = 0;
        batch->results->used =
            (sizeof(struct batch_results) + frames * sizeof(struct digest)) / sizeof(uint);
    }
}
