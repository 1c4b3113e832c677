/* Google's QUIC, from before the standard. Its hello is a list of tagged values, and not TLS. */
#pragma once

#include "sounder/proto.h"

#define QUIC_VERSION_Q050 0x51303530U

/* Such as Q046. */
static inline bool google_is_version(uint32_t version)
{
    return (version >> 24 == 'Q' || version >> 24 == 'T') && (version >> 16 & 0xff) == '0' &&
           ascii_is_digit((uint8_t)(version >> 8)) && ascii_is_digit((uint8_t)version);
}

/* The version in a client's header of the form that was used up to Q043; or 0. */
uint32_t google_old_version(struct slice datagram);

struct google_hello {
    struct slice tags; /* of eight bytes each: a name, and where its value ends */
    struct slice values;
    uint32_t version;
};

/* Looks for a client's hello in the clear bytes of a packet. */
bool google_find_hello(struct slice packet, uint32_t version, struct google_hello *hello);
/* Adds its buffers to the message. */
void google_add_hello(struct proto_context *context, const struct google_hello *hello);
