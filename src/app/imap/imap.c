/* IMAP's STARTTLS (RFC 9051, 6.2.1). */
#include "sounder/preamble.h"
#include "wire/framing.h"

static bool imap_agreed(struct slice client, struct slice server)
{
    struct slice command = line_last(client), reply = line_last(server);
    struct slice tag = slice_split(&command, ' ');
    return slice_equal_nocase(command, SLICE("starttls")) &&
           slice_equal(slice_split(&reply, ' '), tag) &&
           slice_equal_nocase(slice_split(&reply, ' '), SLICE("ok"));
}

const struct upgrade upgrade_imap = {imap_agreed};
