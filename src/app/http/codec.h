/* Undoes one content encoding. A library's state is large, so it is held only while it is needed.
 */
#pragma once

#include "library_memory.h"
#include "sounder/proto.h"

/* Servers confuse gzip, zlib and raw deflate, so the bytes tell those apart. */
enum encoding { ENCODING_DEFLATE, ENCODING_BROTLI, ENCODING_ZSTD };

enum codec_phase {
    CODEC_NEW,
    CODEC_FRAME_START, /* of a gzip member or a zstd frame, of which a body may have many */
    CODEC_GZIP_HEADER,
    CODEC_INFLATE,
    CODEC_BROTLI,
    CODEC_ZSTD,
    CODEC_COPY, /* the input is not what it should be, and is inspected as it is */
    CODEC_ENDED,
};

enum { CODEC_LONGEST_START = 18 };

/* Start it zeroed, with `encoding` set. It must not move. */
struct codec {
    void *state;
    struct library_memory memory;
    uint64_t wanted;     /* the most bytes that the owner will take, or 0 if it cannot tell */
    uint64_t frame_room; /* bytes that this zstd frame may still make */
    uint32_t skip;       /* bytes of a header or trailer still to pass */
    uint32_t trailing;   /* bytes after the end */
    uint8_t encoding, phase;
    bool has_trailer;   /* this member or frame ends in a checksum */
    uint8_t gzip_flags; /* the optional parts of the header that are still to come */
    uint8_t start_length, start[CODEC_LONGEST_START]; /* of a frame, gathered */
};

/*
 * Advances `input` and gives the number of bytes written. Call it again while there is input or it
 * fills the room. The first input should be as long as possible, since it tells the format.
 */
size_t codec_run(struct codec *codec, struct proto_context *context, struct slice *input,
                 uint8_t *output, size_t room);
void codec_free(struct codec *codec, struct pool *pool);
/* False for first bytes that are too few to tell what they are. */
bool codec_can_take(const struct codec *codec, struct slice input);
