#include "codec.h"
#include "headers.h"

#include <brotli/decode.h>
#include <isa-l/igzip_lib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for a decoder that takes its memory from us */
#include <zstd.h>

#include "numbers/http.h"
#include "wire/framing.h"
#include "zstd_frame.h"

#define GZIP_MAGIC "\x1f\x8b"

enum {
    GZIP_FIXED_HEADER = 10,
    GZIP_FLAGS_AT = 3,
    GZIP_TRAILER = 8,
    ZLIB_HEADER = 2,
    ZSTD_TRAILER = 4,
    LONGEST_TRAILER = 8,
    TEXT_SAMPLE = 32,
};

enum gzip_flag {
    GZIP_CHECKSUM = 1 << 1,
    GZIP_EXTRA = 1 << 2,
    GZIP_NAME = 1 << 3,
    GZIP_COMMENT = 1 << 4,
    GZIP_DEFINED = GZIP_CHECKSUM | GZIP_EXTRA | GZIP_NAME | GZIP_COMMENT,
};

void codec_free(struct codec *codec, struct pool *pool)
{
    codec->memory.pool = pool;
    if (codec->phase == CODEC_BROTLI)
        BrotliDecoderDestroyInstance(codec->state);
    else if (codec->encoding == ENCODING_ZSTD)
        ZSTD_freeDCtx(codec->state);
    else
        pool_give(pool, codec->state, sizeof(struct inflate_state));
    codec->state = NULL;
    codec->phase = CODEC_ENDED;
}

static void fail(struct codec *codec, struct proto_context *context)
{
    if (codec->memory.exhausted)
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
    else if (codec->memory.too_large)
        http_version_anomaly(context, COUNTER_HTTP_COMPRESSION_BOMB,
                             COUNTER_HTTP2_COMPRESSION_BOMB);
    else
        http_version_anomaly(context, COUNTER_HTTP_GZIP_DECOMPRESSION_FAILED,
                             COUNTER_HTTP2_FAILED_DECOMPRESSION);
    codec_free(codec, context->pool);
    codec->phase = CODEC_COPY;
}

static bool is_text(struct slice sample)
{
    for (size_t i = 0; i < sample.length; i++)
        if ((sample.data[i] < ' ' || sample.data[i] > '~') && !ascii_is_space(sample.data[i]))
            return false;
    return true;
}

static bool has_zlib_header(struct slice input)
{
    return input.length >= ZLIB_HEADER && (input.data[0] & 0x8f) == 8 &&
           load_be16(input.data) % 31 == 0;
}

/* Checksums are not tested: a client may have used the bytes before it finds one wrong. */
static void start_inflating(struct codec *codec, struct proto_context *context)
{
    codec->phase = CODEC_INFLATE;
    codec->state = pool_take(context->pool, sizeof(struct inflate_state));
    codec->memory.exhausted = !codec->state;
    if (codec->state)
        isal_inflate_init(codec->state);
    else
        fail(codec, context);
}

static void start_deflate(struct codec *codec, struct proto_context *context, struct slice *input)
{
    if (slice_starts_with(*input, SLICE(GZIP_MAGIC))) {
        codec->phase = CODEC_FRAME_START;
    } else if (is_text(slice_head(*input, TEXT_SAMPLE))) {
        fail(codec, context);
    } else {
        *input = slice_from(*input, has_zlib_header(*input) ? ZLIB_HEADER : 0);
        start_inflating(codec, context);
    }
}

bool codec_can_take(const struct codec *codec, struct slice input)
{
    return codec->phase != CODEC_NEW || codec->encoding != ENCODING_DEFLATE ||
           input.length >= TEXT_SAMPLE || (input.length >= ZLIB_HEADER && !is_text(input));
}

static void start_brotli(struct codec *codec, struct proto_context *context)
{
    codec->state = BrotliDecoderCreateInstance(library_take, library_give, &codec->memory);
    if (codec->state)
        codec->phase = CODEC_BROTLI;
    else
        fail(codec, context);
}

static void count_trailing(struct codec *codec, struct proto_context *context, size_t length)
{
    if (codec->trailing > LONGEST_TRAILER)
        return;
    codec->trailing += (uint32_t)MIN_OF(length, LONGEST_TRAILER + 1);
    if (codec->trailing > LONGEST_TRAILER)
        proto_anomaly(context, COUNTER_HTTP_BYTES_AFTER_COMPRESSED_BODY);
}

/* How long a header that begins with `start` is at least, up to its optional parts; 0 for none. */
static size_t gzip_header_size(struct slice start)
{
    if (!slice_starts_with(SLICE(GZIP_MAGIC), slice_head(start, sizeof GZIP_MAGIC - 1)))
        return 0;
    bool has_extra = start.length > GZIP_FLAGS_AT && (start.data[GZIP_FLAGS_AT] & GZIP_EXTRA);
    return GZIP_FIXED_HEADER + (has_extra ? sizeof(uint16_t) : 0);
}

static void start_gzip_member(struct codec *codec, struct slice header)
{
    codec->phase = CODEC_GZIP_HEADER;
    codec->has_trailer = true;
    codec->gzip_flags = header.data[GZIP_FLAGS_AT] & GZIP_DEFINED;
    if (codec->gzip_flags & GZIP_EXTRA)
        codec->skip = load_le16(header.data + GZIP_FIXED_HEADER);
}

/* Decodes at most one block, and writes nothing. Gives libzstd's result. */
static size_t feed_zstd(struct codec *codec, struct slice *input)
{
    uint8_t nowhere = 0;
    ZSTD_inBuffer in = {input->data, input->length, 0};
    size_t result = ZSTD_decompressStream(codec->state, &(ZSTD_outBuffer){&nowhere, 0, 0}, &in);
    if (!ZSTD_isError(result))
        *input = slice_from(*input, in.pos);
    return result;
}

static void start_zstd_frame(struct codec *codec, struct proto_context *context,
                             struct slice header)
{
    struct zstd_frame frame = zstd_frame_read(header, codec->wanted);
    if (frame.skippable) {
        codec->skip = frame.skipped;
        return;
    }
    codec->phase = CODEC_ZSTD;
    codec->has_trailer = frame.has_checksum;
    codec->frame_room = frame.room;
    if (!codec->state)
        codec->state =
            ZSTD_createDCtx_advanced((ZSTD_customMem){library_take, library_give, &codec->memory});
    header = slice_of(frame.header, sizeof frame.header);
    if (!codec->state || ZSTD_isError(feed_zstd(codec, &header)))
        fail(codec, context);
}

/* What was gathered begins no frame. */
static void reject_start(struct codec *codec, struct proto_context *context)
{
    if (codec->encoding == ENCODING_ZSTD && !codec->state) {
        fail(codec, context);
        return;
    }
    count_trailing(codec, context, SIZE_MAX);
    /* Some readers look for a member after padding. */
    if (codec->start[0])
        codec_free(codec, context->pool);
    codec->start_length = 0;
}

static void find_frame(struct codec *codec, struct proto_context *context, struct slice *input)
{
    bool zstd = codec->encoding == ENCODING_ZSTD;
    while (codec->phase == CODEC_FRAME_START) {
        record_skip(input, &codec->skip);
        if (!cursor_u8(input, &codec->start[codec->start_length]))
            return;
        struct slice start = slice_of(codec->start, ++codec->start_length);
        size_t size = zstd ? zstd_frame_header_size(start) : gzip_header_size(start);
        if (!size) {
            reject_start(codec, context);
        } else if (size == start.length) {
            codec->start_length = 0;
            if (zstd)
                start_zstd_frame(codec, context, start);
            else
                start_gzip_member(codec, start);
        }
    }
}

static void skip_gzip_header(struct codec *codec, struct proto_context *context,
                             struct slice *input)
{
    while (input->length && codec->phase == CODEC_GZIP_HEADER) {
        unsigned strings = codec->gzip_flags & (GZIP_NAME | GZIP_COMMENT);
        if (codec->skip) {
            record_skip(input, &codec->skip);
        } else if (strings) {
            size_t length = input->length;
            if (slice_split(input, 0).length < length)
                codec->gzip_flags ^= strings & GZIP_NAME ? GZIP_NAME : GZIP_COMMENT;
        } else if (codec->gzip_flags & GZIP_CHECKSUM) {
            codec->gzip_flags ^= GZIP_CHECKSUM;
            codec->skip = sizeof(uint16_t);
        } else {
            start_inflating(codec, context);
        }
    }
}

static void end_inflating(struct codec *codec, struct proto_context *context)
{
    /* ISA-L has read up to eight bytes past the last block. */
    uint32_t read_ahead = (uint32_t)((struct inflate_state *)codec->state)->read_in_length / 8;
    codec_free(codec, context->pool);
    if (codec->has_trailer) {
        codec->phase = CODEC_FRAME_START;
        codec->skip = GZIP_TRAILER - MIN_OF(read_ahead, GZIP_TRAILER);
    }
}

static size_t run_inflate(struct codec *codec, struct proto_context *context, struct slice *input,
                          uint8_t *output, size_t room)
{
    struct inflate_state *state = codec->state;
    uint32_t offered = (uint32_t)MIN_OF(input->length, INT32_MAX);
    state->next_in = (uint8_t *)input->data;
    state->avail_in = offered;
    state->next_out = output;
    state->avail_out = (uint32_t)room;
    int result = isal_inflate(state);
    size_t written = room - state->avail_out;
    if (result < 0 && written < room) {
        fail(codec, context);
        return written;
    }
    *input = slice_from(*input, offered - state->avail_in);
    if (state->block_state == ISAL_BLOCK_FINISH)
        end_inflating(codec, context);
    return written;
}

static size_t run_brotli(struct codec *codec, struct proto_context *context, struct slice *input,
                         uint8_t *output, size_t room)
{
    struct slice rest = *input;
    size_t left = room;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(codec->state, &rest.length, &rest.data, &left, &output, NULL);
    if (result == BROTLI_DECODER_RESULT_ERROR)
        fail(codec, context);
    else
        *input = rest;
    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        codec_free(codec, context->pool);
    return room - left;
}

/* Reads and writes in separate calls, since a call that meets damage loses what it wrote. */
static size_t run_zstd(struct codec *codec, struct proto_context *context, struct slice *input,
                       uint8_t *output, size_t room)
{
    ZSTD_outBuffer out = {.size = MIN_OF(room, codec->frame_room)};
    out.dst = output;
    size_t result = feed_zstd(codec, input);
    if (result && !ZSTD_isError(result))
        result = ZSTD_decompressStream(codec->state, &out, &(ZSTD_inBuffer){"", 0, 0});
    codec->frame_room -= out.pos;
    if (!result) {
        codec->phase = CODEC_FRAME_START;
        codec->skip = codec->has_trailer ? ZSTD_TRAILER : 0;
    } else if (ZSTD_isError(result)) {
        fail(codec, context);
    } else if (!codec->frame_room && out.pos < room) {
        codec->memory.too_large = true;
        fail(codec, context);
    }
    return out.pos;
}

static size_t copy(struct slice *input, uint8_t *output, size_t room)
{
    struct slice piece = slice_head(*input, room);
    if (piece.length)
        memcpy(output, piece.data, piece.length);
    *input = slice_from(*input, piece.length);
    return piece.length;
}

/* Gives back what was gathered as a header first. */
static size_t run_copy(struct codec *codec, struct slice *input, uint8_t *output, size_t room)
{
    struct slice gathered = slice_of(codec->start, codec->start_length);
    size_t written = copy(&gathered, output, room);
    codec->start_length = (uint8_t)gathered.length;
    memmove(codec->start, codec->start + written, gathered.length);
    return written + copy(input, output + written, room - written);
}

size_t codec_run(struct codec *codec, struct proto_context *context, struct slice *input,
                 uint8_t *output, size_t room)
{
    codec->memory.pool = context->pool;
    if (codec->phase == CODEC_NEW && codec->encoding == ENCODING_BROTLI)
        start_brotli(codec, context);
    else if (codec->phase == CODEC_NEW && codec->encoding == ENCODING_ZSTD)
        codec->phase = CODEC_FRAME_START;
    else if (codec->phase == CODEC_NEW)
        start_deflate(codec, context, input);
    find_frame(codec, context, input);
    skip_gzip_header(codec, context, input);
    switch (codec->phase) {
    case CODEC_INFLATE:
        return run_inflate(codec, context, input, output, room);
    case CODEC_BROTLI:
        return run_brotli(codec, context, input, output, room);
    case CODEC_ZSTD:
        return run_zstd(codec, context, input, output, room);
    case CODEC_COPY:
        return run_copy(codec, input, output, room);
    default:
        count_trailing(codec, context, input->length);
        *input = slice_from(*input, input->length);
        return 0;
    }
}
