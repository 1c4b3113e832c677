/* Finding HTTP/2's frames among other bytes. They have no mark, so it goes by what is usual. */
#pragma once

#include "sounder/proto.h"

bool http2_header_is_usual(const uint8_t *header);
/* Whether a frame with headers or data begins here. */
enum probe_result http2_frame_begins(struct slice data);
enum probe_result http2_search(const struct probe_input *input);
