#include "ike.h"
#include "wire/framing.h"

enum { PAYLOAD_HEADER_SIZE = 4, ENCRYPTED_FLAG = 1, INITIATOR_FLAG = 8, SHORT_ATTRIBUTE = 0x8000 };

bool ike_read(struct slice wire, struct ike_message *message)
{
    if (wire.length < IKE_HEADER_SIZE)
        return false;
    const uint8_t *header = wire.data;
    uint8_t major = header[17] >> 4;
    *message = (struct ike_message){
        .initiator_spi = slice_of(header, IKE_SPI_SIZE),
        .responder_spi = slice_of(header + IKE_SPI_SIZE, IKE_SPI_SIZE),
        .major = major,
        .minor = header[17] & 15,
        .exchange = header[18],
        .encrypted = major == 1 && header[19] & ENCRYPTED_FLAG,
        .from_initiator = header[19] & INITIATOR_FLAG,
        .id = load_be32(header + 20),
        .length = load_be32(header + 24),
        .payloads = {slice_from(wire, IKE_HEADER_SIZE), header[16]},
    };
    return major == 1 || major == 2;
}

bool ike_next_payload(struct ike_chain *chain, uint8_t *type, struct slice *body)
{
    struct slice rest = chain->rest;
    if (chain->next == IKE_NONE || rest.length < PAYLOAD_HEADER_SIZE ||
        load_be16(rest.data + 2) < PAYLOAD_HEADER_SIZE ||
        !cursor_take(&chain->rest, load_be16(rest.data + 2), body))
        return false;
    *type = chain->next;
    *body = slice_from(*body, PAYLOAD_HEADER_SIZE);
    /* An encrypted payload is the last, and names the first one inside it. */
    chain->next = *type == IKE2_ENCRYPTED || *type == IKE2_FRAGMENT ? IKE_NONE : rest.data[0];
    return true;
}

struct ike_payloads ike_read_payloads(const struct ike_message *message)
{
    enum { GROUP_SIZE = 4 };
    struct ike_payloads found = {0};
    if (message->encrypted)
        return found;
    bool first = message->major == 1;
    struct ike_chain chain = message->payloads;
    uint8_t type;
    for (struct slice body; ike_next_payload(&chain, &type, &body);) {
        if (type == (first ? IKE1_SA : IKE2_SA) && !found.association.data)
            found.association = body;
        else if (type == (first ? IKE1_KEY : IKE2_KEY) && !found.key.data)
            found.key = slice_from(body, first ? 0 : GROUP_SIZE);
        else if (type == (first ? IKE1_NONCE : IKE2_NONCE) && !found.nonce.data)
            found.nonce = body;
    }
    found.cut = chain.next != IKE_NONE;
    found.extra = !found.cut && chain.rest.length;
    return found;
}

bool ike_next_vendor(struct ike_chain *chain, struct slice *vendor)
{
    for (uint8_t type; ike_next_payload(chain, &type, vendor);)
        if (type == IKE1_VENDOR || type == IKE2_VENDOR)
            return true;
    return false;
}

struct ike_chain ike_proposals(unsigned major, struct slice association)
{
    enum { DOMAIN_AND_SITUATION = 8 };
    return (struct ike_chain){slice_from(association, major == 1 ? DOMAIN_AND_SITUATION : 0),
                              IKE1_PROPOSAL};
}

bool ike_next_proposal(struct ike_chain *proposals, struct ike_proposal *proposal)
{
    uint8_t type;
    struct slice body, head;
    if (!ike_next_payload(proposals, &type, &body) || !cursor_take(&body, 4, &head) ||
        !cursor_skip(&body, head.data[2])) /* its SPI */
        return false;
    *proposal = (struct ike_proposal){head.data[1], {body, IKE1_TRANSFORM}};
    return true;
}

bool ike_next_transform(struct ike_proposal *proposal, struct slice *attributes)
{
    uint8_t type;
    return ike_next_payload(&proposal->transforms, &type, attributes) && cursor_skip(attributes, 4);
}

bool ike_next_attribute(struct slice *attributes, struct ike_attribute *attribute)
{
    uint16_t type, length = 2;
    if (!cursor_be16(attributes, &type) ||
        (!(type & SHORT_ATTRIBUTE) && !cursor_be16(attributes, &length)))
        return false;
    attribute->type = type & (SHORT_ATTRIBUTE - 1);
    return cursor_take(attributes, length, &attribute->value);
}

bool ike_attribute_number(struct slice value, uint64_t *number)
{
    *number = load_be(slice_head(value, sizeof *number));
    return value.length <= sizeof *number;
}

bool ike_find_attribute(struct slice attributes, uint16_t type, uint64_t *number)
{
    for (struct ike_attribute attribute; ike_next_attribute(&attributes, &attribute);)
        if (attribute.type == type)
            return ike_attribute_number(attribute.value, number);
    return false;
}
