/* PostgreSQL's SSLRequest, which the server answers with one letter. */
#include "sounder/preamble.h"

#define SSL_REQUEST SLICE("\x00\x00\x00\x08\x04\xd2\x16\x2f")

static bool postgresql_agreed(struct slice client, struct slice server)
{
    return client.length >= SSL_REQUEST.length &&
           slice_equal(slice_from(client, client.length - SSL_REQUEST.length), SSL_REQUEST) &&
           server.data[server.length - 1] == 'S';
}

const struct upgrade upgrade_postgresql = {postgresql_agreed};
