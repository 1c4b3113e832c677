#include "zstd_frame.h"

#include <zstd.h>

#include "sounder/check.h"

#define MAGIC "\x28\xb5\x2f\xfd"
#define SKIPPABLE_MAGIC_END "\x2a\x4d\x18"

enum { MAGIC_SIZE = 4, SKIPPABLE_HEADER = 8, FLAGS_AT = 4, WINDOW_AT = 5 };
enum { HAS_CHECKSUM = 1 << 2, SINGLE_SEGMENT = 1 << 5 };
/* HTTP allows windows of 8 MB (RFC 9659). */
enum { LEAST_WINDOW_LOG = 10, MOST_WINDOW_LOG = 23 };

static bool is_skippable(struct slice start)
{
    return (start.data[0] & 0xf0) == 0x50 &&
           slice_starts_with(SLICE(SKIPPABLE_MAGIC_END),
                             slice_from(slice_head(start, MAGIC_SIZE), 1));
}

static size_t content_size_width(unsigned flags)
{
    return flags >> 6 || flags & SINGLE_SEGMENT ? (size_t)1 << (flags >> 6) : 0;
}

size_t zstd_frame_header_size(struct slice start)
{
    if (start.length && is_skippable(start))
        return SKIPPABLE_HEADER;
    if (!slice_starts_with(SLICE(MAGIC), slice_head(start, MAGIC_SIZE)))
        return 0;
    if (start.length <= FLAGS_AT)
        return FLAGS_AT + 1;
    unsigned flags = start.data[FLAGS_AT];
    size_t window_width = flags & SINGLE_SEGMENT ? 0 : 1, dictionary_width = 1U << (flags & 3) >> 1;
    return WINDOW_AT + window_width + dictionary_width + content_size_width(flags);
}

/* A single segment's window is its content. */
static uint64_t declared_window(struct slice header)
{
    unsigned flags = header.data[FLAGS_AT];
    if (!(flags & SINGLE_SEGMENT)) {
        uint64_t base = UINT64_C(1) << (LEAST_WINDOW_LOG + (header.data[WINDOW_AT] >> 3));
        return base + base / 8 * (header.data[WINDOW_AT] & 7U);
    }
    size_t width = content_size_width(flags);
    uint64_t size = 0;
    for (size_t i = 1; i <= width; i++)
        size = size << 8 | header.data[header.length - i];
    return width == 2 ? size + 256 : size;
}

struct zstd_frame zstd_frame_read(struct slice header, uint64_t wanted)
{
    if (is_skippable(header))
        return (struct zstd_frame){.skippable = true,
                                   .skipped = load_le32(header.data + MAGIC_SIZE)};
    uint64_t declared = declared_window(header);
    /* No block may be larger than the window. */
    uint64_t needed = wanted ? MIN_OF(declared, MAX_OF(wanted, ZSTD_BLOCKSIZE_MAX)) : declared;
    unsigned log = LEAST_WINDOW_LOG;
    while (log < MOST_WINDOW_LOG && UINT64_C(1) << log < needed)
        log++;
    uint64_t window = UINT64_C(1) << log;
    struct zstd_frame frame = {
        .has_checksum = header.data[FLAGS_AT] & HAS_CHECKSUM,
        .room = window < declared ? window : UINT64_MAX,
        .header = MAGIC,
    };
    frame.header[WINDOW_AT] = (uint8_t)((log - LEAST_WINDOW_LOG) << 3);
    return frame;
}
