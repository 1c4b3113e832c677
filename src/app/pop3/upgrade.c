/* POP3's STLS (RFC 2595), for when the settings turn its parser off. */
#include "sounder/preamble.h"
#include "wire/framing.h"

static bool pop3_agreed(struct slice client, struct slice server)
{
    return slice_equal_nocase(line_last(client), SLICE("stls")) &&
           slice_starts_with(line_last(server), SLICE("+OK"));
}

const struct upgrade upgrade_pop3 = {pop3_agreed};
