/* LDAP's StartTLS operation (RFC 4511, 4.14). */
#include "sounder/ber.h"
#include "sounder/preamble.h"

/* The operation's name, with its tag and length. */
#define REQUEST_NAME SLICE("\200\0261.3.6.1.4.1.1466.20037")

enum { EXTENDED_RESPONSE = 0x78, LONGEST_MESSAGE = 256 };

static struct slice last_message(struct slice bytes)
{
    return slice_from(bytes, bytes.length - MIN_OF(bytes.length, LONGEST_MESSAGE));
}

/* Whether `bytes` are exactly one extended response, whose result is success. */
static bool is_success(struct slice bytes)
{
    struct ber_header header;
    return ber_take_header(&bytes, &header) && header.identifier == EXTENDED_RESPONSE &&
           header.length == bytes.length && slice_starts_with(bytes, SLICE("\x0a\x01\x00"));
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
