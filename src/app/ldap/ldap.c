/* LDAP's StartTLS operation (RFC 4511, 4.14). */
#include "sounder/preamble.h"

/* The operation's name, with its tag and length. */
#define REQUEST_NAME SLICE("\200\0261.3.6.1.4.1.1466.20037")

enum { EXTENDED_RESPONSE = 0x78, LONG_LENGTH = 0x80, LONGEST_MESSAGE = 256 };

static struct slice last_message(struct slice bytes)
{
    return slice_from(bytes, bytes.length - MIN_OF(bytes.length, LONGEST_MESSAGE));
}

/* Whether `bytes` are exactly one extended response, whose result is success. */
static bool is_success(struct slice bytes)
{
    uint8_t tag, first;
    if (!cursor_u8(&bytes, &tag) || tag != EXTENDED_RESPONSE || !cursor_u8(&bytes, &first))
        return false;
    size_t length = first & LONG_LENGTH ? 0 : first;
    for (unsigned left = first & LONG_LENGTH ? first - LONG_LENGTH : 0; left; left--) {
        uint8_t byte;
        if (!cursor_u8(&bytes, &byte))
            return false;
        length = length << 8 | byte;
    }
    return length == bytes.length && slice_starts_with(bytes, SLICE("\x0a\x01\x00"));
}

static bool ldap_agreed(struct slice client, struct slice server)
{
    client = last_message(client);
    if (!memmem(client.data, client.length, REQUEST_NAME.data, REQUEST_NAME.length))
        return false;
    for (server = last_message(server); server.length; server = slice_from(server, 1))
        if (is_success(server))
            return true;
    return false;
}

const struct upgrade upgrade_ldap = {ldap_agreed};
