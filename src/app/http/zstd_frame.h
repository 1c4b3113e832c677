/*
 * Headers of zstd frames (RFC 8878, section 3.1). libzstd takes a frame's whole window at once,
 * though only the start of most bodies is wanted. So it is given a header with a narrower window,
 * which decodes the same until that many bytes are made.
 */
#pragma once

#include "sounder/slice.h"

enum { ZSTD_FRAME_PLAIN_HEADER = 6 };

struct zstd_frame {
    bool skippable, has_checksum;
    uint32_t skipped; /* the length of a skippable frame's contents */
    uint64_t room;    /* how many bytes can be made with the window in `header` */
    uint8_t header[ZSTD_FRAME_PLAIN_HEADER]; /* without a size, a dictionary or a checksum */
};

/* How long a header that begins with `start` is at least, or 0 if none does. */
size_t zstd_frame_header_size(struct slice start);
/* `header` is whole. `wanted` is the most bytes that will be taken from the frame, or 0. */
struct zstd_frame zstd_frame_read(struct slice header, uint64_t wanted);
