/* RDP's log has an event for the server's certificates, which only TLS's parser gets to see. */
#pragma once

#include "numbers/rdp.h"

/* Between TLS's own messages. `list` is that of its Certificate message, without the length. */
void rdp_log_certificates(struct proto_context *context, struct slice list);
