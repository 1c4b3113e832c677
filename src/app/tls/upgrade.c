/* STARTTLS in the protocols that have no parser. */
#include "numbers/tls.h"
#include "sounder/preamble.h"

enum app upgrade_find(struct slice client, struct slice server, struct slice next)
{
    if (!client.length || !server.length ||
        protocol_table[APP_TLS]->probe(&(struct probe_input){.data = next}) == PROBE_NO)
        return APP_UNKNOWN;
    for (const struct upgrade *const *upgrade = upgrade_table; *upgrade; upgrade++)
        if ((*upgrade)->agreed(client, server))
            return APP_TLS;
    return APP_UNKNOWN;
}
