/* A head's headers in one buffer, for outputs. Each is two lengths, a name and a value. */
#pragma once

#include "headers.h"
#include "sounder/text.h"

size_t header_list_size(const struct headers *headers);
/* With `joined`, a repeated name is listed once with all its values. */
struct slice header_list_write(const struct headers *headers, bool joined, uint8_t *out);
/* An array of all headers, or else of those among http_custom_headers that `custom` has bits for.
 */
void header_list_describe(struct text *json, const char *key, struct slice list, bool all,
                          uint64_t custom);
