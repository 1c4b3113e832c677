/* Frames of LZ4 or Zstandard. Readers of both take a row of frames as one stream. */
#include <lz4frame.h>
#include <zstd.h>

#include "sounder/stored_packets.h"

enum { FASTEST_ZSTD = 1 };

struct slice compressor_run(struct compressor *compressor, struct slice plain)
{
    if (compressor->kind == COMPRESSION_NONE)
        return plain;
    const LZ4F_preferences_t choices = {.frameInfo = {.blockSizeID = LZ4F_max1MB,
                                                      .blockMode = LZ4F_blockIndependent,
                                                      .contentChecksumFlag = compressor->checksum},
                                        .compressionLevel = compressor->level};
    bool lz4 = compressor->kind == COMPRESSION_LZ4;
    size_t room =
        lz4 ? LZ4F_compressFrameBound(plain.length, &choices) : ZSTD_compressBound(plain.length);
    char *made = text_reserve(&compressor->made, room);
    size_t length = lz4 ? LZ4F_compressFrame(made, room, plain.data, plain.length, &choices)
                        : ZSTD_compress(made, room, plain.data, plain.length, FASTEST_ZSTD);
    /* With this much room, neither has another reason to fail. */
    if (lz4 ? LZ4F_isError(length) : ZSTD_isError(length))
        out_of_memory();
    return slice_of(made, length);
}

bool compression_undo(enum compression kind, struct slice stored, uint8_t *plain, size_t length)
{
    if (kind == COMPRESSION_ZSTD)
        return ZSTD_decompress(plain, length, stored.data, stored.length) == length;
    LZ4F_dctx *context = NULL;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        out_of_memory();
    size_t made = length;
    size_t lacking = LZ4F_decompress(context, plain, &made, stored.data, &stored.length, NULL);
    LZ4F_freeDecompressionContext(context);
    return !lacking && made == length;
}
