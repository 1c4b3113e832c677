/* A request's target: its parts, and its normal form as Suricata's IDS personality gives it. */
#pragma once

#include "sounder/proto.h"

/* A part that is absent has NULL data. */
struct authority {
    struct slice host, port;
};

struct uri {
    struct authority authority;
    struct slice start; /* all that comes before the path */
    struct slice path;
    struct slice rest; /* the query and the fragment, from their first mark */
};

struct uri uri_split(struct slice target);
struct authority uri_split_authority(struct slice text);
/* An empty one is. */
bool uri_port_is_valid(struct slice port);
bool uri_authority_is_valid(struct authority authority);
/* Writes at most the length of the target. */
struct slice uri_normalise(const struct uri *uri, struct proto_context *context, uint8_t *out,
                           struct slice *path);
/* The byte that looks most like a code point, or a question mark. */
uint8_t uri_best_fit(uint32_t code_point);
