/* The algorithms that a security association proposes, and which of them are weak (RFC 8247). */
#include "ike.h"

enum { ENCRYPTION = 1, PRF, INTEGRITY, GROUP, SEQUENCE_NUMBERS, LAST_ADDITIONAL_EXCHANGE = 12 };
enum { PROTOCOL_AH = 2, ATTRIBUTE_SIZE = 4 };

#define IDS(first, last) ((2ULL << (last)) - (1ULL << (first)))

static const struct {
    uint64_t ids;
    enum counter anomaly;
} weak[] = {
    [ENCRYPTION] = {IDS(1, 9) | IDS(11, 11), COUNTER_IKE_WEAK_ENCRYPTION},
    [PRF] = {IDS(1, 2), COUNTER_IKE_WEAK_PRF},
    [INTEGRITY] = {IDS(1, 7), COUNTER_IKE_WEAK_INTEGRITY},
    [GROUP] = {IDS(1, 2) | IDS(5, 5) | IDS(22, 22), COUNTER_IKE_WEAK_GROUP},
};

/* CCM, GCM, GMAC, ChaCha20 with Poly1305, and MGM. */
static const uint64_t authenticating_ciphers = IDS(14, 16) | IDS(18, 21) | IDS(25, 35);

static bool is_among(uint64_t ids, unsigned id)
{
    return id < 64 && ids >> id & 1;
}

static void judge_transform(struct proto_context *context, unsigned type, unsigned id)
{
    if (!type || type > LAST_ADDITIONAL_EXCHANGE)
        proto_anomaly(context, COUNTER_IKE_UNKNOWN_PROPOSAL);
    else if (!id && (type == PRF || type == GROUP))
        proto_anomaly(context, COUNTER_IKE_INVALID_PROPOSAL);
    else if (type < COUNT_OF(weak) && is_among(weak[type].ids, id))
        proto_anomaly(context, weak[type].anomaly);
}

/* Gives the first transform of each type as an attribute. */
static struct slice judge_proposal(struct proto_context *context, struct ike_proposal *proposal,
                                   uint8_t attributes[IKE2_ALGORITHMS * ATTRIBUTE_SIZE])
{
    size_t length = 0;
    unsigned seen = 0;
    bool integrity = false;
    uint8_t payload;
    for (struct slice body;
         ike_next_payload(&proposal->transforms, &payload, &body) && body.length >= 4;) {
        unsigned type = body.data[0], id = load_be16(body.data + 2);
        judge_transform(context, type, id);
        integrity |= type == INTEGRITY ? id != 0
                                       : type == ENCRYPTION && is_among(authenticating_ciphers, id);
        if (!type || type > IKE2_ALGORITHMS || seen >> type & 1)
            continue;
        seen |= 1U << type;
        unsigned attribute = ike2_algorithms[type - 1].attribute;
        const uint8_t bytes[ATTRIBUTE_SIZE] = {(uint8_t)(0x80 | attribute >> 8), (uint8_t)attribute,
                                               body.data[2], body.data[3]};
        memcpy(attributes + length, bytes, sizeof bytes);
        length += sizeof bytes;
    }
    if (!(seen >> GROUP & 1))
        proto_anomaly(context, COUNTER_IKE_NO_GROUP);
    if (proposal->protocol == PROTOCOL_AH)
        proto_anomaly(context, COUNTER_IKE_NO_ENCRYPTION);
    if (!integrity)
        proto_anomaly(context, COUNTER_IKE_NO_INTEGRITY);
    return slice_of(attributes, length);
}

struct slice ike_judge_proposals(struct proto_context *context, unsigned major,
                                 struct slice association)
{
    struct slice first = {0}, attributes;
    unsigned choices = 0;
    struct ike_chain proposals = ike_proposals(major, association);
    for (struct ike_proposal proposal; ike_next_proposal(&proposals, &proposal);) {
        if (major == 2) {
            uint8_t room[IKE2_ALGORITHMS * ATTRIBUTE_SIZE];
            attributes = judge_proposal(context, &proposal, room);
            first = choices++ ? first : arena_slice(context->scratch, attributes);
        }
        while (major == 1 && ike_next_transform(&proposal, &attributes))
            first = choices++ ? first : attributes;
    }
    if (choices > 1 && context->direction == TO_CLIENT)
        proto_anomaly(context, COUNTER_IKE_MULTIPLE_CHOICES);
    return first;
}
