/* XMPP's STARTTLS (RFC 6120, 5.4.2). */
#include "sounder/preamble.h"

/* Whether the last tag opens or closes an element of this name. */
static bool ends_with_element(struct slice bytes, struct slice name)
{
    const uint8_t *open = memrchr(bytes.data, '<', bytes.length);
    if (!open)
        return false;
    struct slice tag = slice_trim(slice_from(bytes, (size_t)(open - bytes.data) + 1));
    return slice_starts_with(slice_from(tag, slice_starts_with(tag, SLICE("/"))), name) &&
           tag.data[tag.length - 1] == '>';
}

static bool xmpp_agreed(struct slice client, struct slice server)
{
    return ends_with_element(client, SLICE("starttls")) &&
           ends_with_element(server, SLICE("proceed"));
}

const struct upgrade upgrade_xmpp = {xmpp_agreed};
