/* Ending a file's digests. */
#pragma once

#include "sounder/file.h"

#define DIGEST_BUFFERS                                                                             \
    (BUFFER_BIT(BUFFER_FILE_MD5) | BUFFER_BIT(BUFFER_FILE_SHA1) | BUFFER_BIT(BUFFER_FILE_SHA256))

enum { MOST_DIGESTS = 3 };

/* Gives the number of fields. Their values are in the arena. */
size_t digests_end(struct digests *digests, struct arena *arena, struct field fields[MOST_DIGESTS]);
/* Ends them, and adds them to the message being built. Rules see only those of a whole file. */
void digests_deliver(struct digests *digests, struct proto_context *context, bool whole);
