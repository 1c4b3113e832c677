/* Session descriptions (RFC 8866), as the bodies of other protocols' messages. */
#pragma once

#include "numbers/sdp.h"
#include "sounder/proto.h"

/* Adds its buffers to the message, if `body` is one. */
void sdp_add(struct proto_context *context, struct slice body);
/* Writes the member `sdp`, if the message has one. */
void sdp_describe(const struct message *message, struct text *json);
