/* The first header of a frame, which its link type names: often one that the capturing host adds.
 */
#include "layers.h"

static uint32_t pass_loopback(struct decoding decoding, struct slice *rest)
{
    uint32_t family;
    if (!cursor_le32(rest, &family))
        return decoding_dead_end(decoding, COUNTER_LTNULL_PKT_TOO_SMALL);
    /* The family is in the capturing host's byte order, and each system numbers IPv6 its own way.
     */
    switch (family > UINT16_MAX ? __builtin_bswap32(family) : family) {
    case 2:
        return ETHER_IPV4;
    case 10:
    case 23:
    case 24:
    case 26:
    case 28:
    case 30:
        return ETHER_IPV6;
    default:
        return decoding_dead_end(decoding, COUNTER_LTNULL_UNSUPPORTED_TYPE);
    }
}

/* These leave `rest` at what the header carries, or say what is wrong with it. */
static enum counter read_nflog(struct slice *rest)
{
    enum { NFLOG_HEADER = 4, ATTRIBUTE_HEADER = 4, KIND_MASK = 0x3fff, KIND_PAYLOAD = 9 };
    if (rest->length < NFLOG_HEADER + ATTRIBUTE_HEADER)
        return COUNTER_NFLOG_HEADER_TOO_SMALL;
    if (rest->data[1])
        return COUNTER_NFLOG_UNSUPPORTED_VERSION;
    *rest = slice_from(*rest, NFLOG_HEADER);
    /* Attributes are in the capturing host's byte order, which their small numbers give away. */
    bool big_endian = (load_le16(rest->data + 2) & KIND_MASK) > UINT8_MAX;
    uint16_t (*load)(const uint8_t *) = big_endian ? load_be16 : load_le16;
    for (struct slice header; cursor_take(rest, ATTRIBUTE_HEADER, &header);) {
        size_t length = load(header.data);
        if (length < ATTRIBUTE_HEADER)
            return COUNTER_NFLOG_BAD_ATTRIBUTE_LENGTH;
        length -= ATTRIBUTE_HEADER;
        if ((load(header.data + 2) & KIND_MASK) == KIND_PAYLOAD) {
            *rest = slice_head(*rest, length);
            return COUNTER_NONE;
        }
        if (length > rest->length)
            return COUNTER_NFLOG_BAD_ATTRIBUTE_LENGTH;
        *rest = slice_from(*rest, length + -length % 4);
    }
    return COUNTER_NFLOG_NO_PAYLOAD;
}

static enum counter read_pflog(struct slice *rest)
{
    size_t length = rest->length ? rest->data[0] : 0;
    return length >= 4 && cursor_skip(rest, length + -length % 4) ? COUNTER_NONE
                                                                  : COUNTER_PFLOG_HEADER_TOO_SMALL;
}

static enum counter read_ppi_fields(struct slice fields, bool aligned, struct radio *radio)
{
    enum { WIFI_COMMON = 2, FLAGS_AT = 8, HAS_FCS = 1, BAD_FCS = 4 };
    for (struct slice header, value; cursor_take(&fields, 4, &header);) {
        if (!cursor_take(&fields, load_le16(header.data + 2), &value))
            return COUNTER_PPI_BAD_HEADER_LENGTH;
        if (load_le16(header.data) == WIFI_COMMON && value.length > FLAGS_AT)
            *radio = (struct radio){.has_fcs = value.data[FLAGS_AT] & HAS_FCS,
                                    .damaged = value.data[FLAGS_AT] & BAD_FCS};
        if (aligned)
            fields = slice_from(fields, -value.length % 4);
    }
    return COUNTER_NONE;
}

static enum counter read_ppi(struct slice *rest, uint8_t *link, struct radio *radio)
{
    enum { PPI_HEADER = 8, ALIGNED = 1 };
    if (rest->length < PPI_HEADER)
        return COUNTER_PPI_HEADER_TOO_SMALL;
    if (rest->data[0])
        return COUNTER_PPI_UNSUPPORTED_VERSION;
    struct slice header;
    if (!cursor_take(rest, load_le16(rest->data + 2), &header) || header.length < PPI_HEADER)
        return COUNTER_PPI_BAD_HEADER_LENGTH;
    uint8_t carried = LINK_PPI;
    if (!link_from_number(load_le32(header.data + 4), &carried) || carried == LINK_PPI)
        return COUNTER_DECODER_UNKNOWN_LINK_TYPE;
    *link = carried;
    return read_ppi_fields(slice_from(header, PPI_HEADER), header.data[1] & ALIGNED, radio);
}

static uint32_t pass_raw_ip(struct decoding decoding, struct slice rest)
{
    uint32_t type = link_type_of_ip(rest);
    return type ? type : decoding_dead_end(decoding, COUNTER_IPRAW_INVALID_IP_VERSION);
}

/* Link type 50 is for PPP and for Cisco's HDLC, whose addresses are no PPP protocol. */
static uint32_t type_of_serial(struct slice rest)
{
    return rest.length && (rest.data[0] & 0x7f) == 0x0f ? ETHER_HDLC : ETHER_PPP;
}

static uint32_t pass_preamble(struct decoding decoding, uint8_t link, struct slice *rest)
{
    enum counter fault = COUNTER_NONE;
    switch (link) {
    case LINK_ETHERNET:
        return ETHER_ETHERNET;
    case LINK_PPP:
        return type_of_serial(*rest);
    case LINK_LOOPBACK:
        return pass_loopback(decoding, rest);
    case LINK_COOKED:
        return link_pass_fixed(decoding, rest, 16, 14, COUNTER_SLL_PKT_TOO_SMALL);
    case LINK_COOKED2:
        return link_pass_fixed(decoding, rest, 20, 0, COUNTER_SLL_PKT_TOO_SMALL);
    case LINK_HDLC:
        return ETHER_HDLC;
    case LINK_WIFI:
        return ETHER_WIFI;
    case LINK_RADIOTAP:
        return ETHER_RADIOTAP;
    case LINK_NFLOG:
        fault = read_nflog(rest);
        break;
    case LINK_PFLOG:
        fault = read_pflog(rest);
        break;
    default:
        break;
    }
    return fault ? decoding_give_up(decoding, fault) : pass_raw_ip(decoding, *rest);
}

static uint32_t pass_ppi(struct decoding decoding, struct slice *rest)
{
    uint8_t link = LINK_PPI;
    struct radio radio = {0};
    enum counter fault = read_ppi(rest, &link, &radio);
    if (fault)
        return decoding_give_up(decoding, fault);
    return link == LINK_WIFI ? wifi_pass_checksum(decoding, rest, radio)
                             : pass_preamble(decoding, link, rest);
}

void link_decode_frame(struct decoding decoding)
{
    struct slice rest = slice_of(decoding.packet->frame, decoding.packet->frame_length);
    uint8_t link = decoding.packet->link;
    uint32_t type = LIKELY(link == LINK_ETHERNET) ? ETHER_ETHERNET
                    : link == LINK_PPI            ? pass_ppi(decoding, &rest)
                                                  : pass_preamble(decoding, link, &rest);
    link_decode(decoding, type, rest);
}

uint8_t link_skip_preamble(uint8_t link, struct slice *bytes)
{
    enum { LOOPBACK_HEADER = 4 };
    enum counter fault =
        link == LINK_PPI ? read_ppi(bytes, &link, &(struct radio){0}) : COUNTER_NONE;
    if (link == LINK_LOOPBACK)
        *bytes = slice_from(*bytes, LOOPBACK_HEADER);
    else if (link == LINK_NFLOG)
        fault = read_nflog(bytes);
    else if (link == LINK_PFLOG)
        fault = read_pflog(bytes);
    if (fault)
        bytes->length = 0;
    return link;
}
