/* Finding the URLs in a mail's text, which comes decoded and in pieces. */
#pragma once

#include "sounder/proto.h"

/* Start it zeroed. */
struct urls {
    struct bytes found; /* a line for each */
    struct bytes word;  /* the end of the last piece */
    uint32_t count;
};

void urls_add_text(struct urls *urls, struct proto_context *context, struct slice text);
void urls_free(struct urls *urls, struct pool *pool);
