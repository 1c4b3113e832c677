#include "hpack.h"
#include "doh2/doh2.h"

static void *allocate(size_t size, void *memory)
{
    return library_take(memory, size);
}

static void release(void *block, void *memory)
{
    library_give(memory, block);
}

static void *allocate_zeroed(size_t count, size_t size, void *memory)
{
    size_t total = 0;
    void *block = __builtin_mul_overflow(count, size, &total) ? NULL : library_take(memory, total);
    return block ? memset(block, 0, total) : NULL;
}

static void *resize(void *block, size_t size, void *memory)
{
    return library_resize(memory, block, size);
}

/*
 * Fills the table with nameless entries, which stand for those that were not seen. Entries are
 * numbered from the newest, so later ones get their right numbers.
 */
static bool add_stand_ins(struct hpack *hpack)
{
    enum { DEFAULT_TABLE = 4096, EMPTY_ENTRY = 32 };
    static const uint8_t entry[] = {0x40, 0, 0};
    hpack->needs_stand_ins = false;
    for (unsigned i = 0; i < DEFAULT_TABLE / EMPTY_ENTRY; i++) {
        nghttp2_nv header;
        int flags = 0;
        if (nghttp2_hd_inflate_hd2(hpack->inflater, &header, &flags, entry, sizeof entry, true) < 0)
            return false;
    }
    return nghttp2_hd_inflate_end_headers(hpack->inflater) == 0;
}

static bool start(struct hpack *hpack)
{
    hpack->allocator = (nghttp2_mem){&hpack->memory, allocate, release, allocate_zeroed, resize};
    return nghttp2_hd_inflate_new2(&hpack->inflater, &hpack->allocator) == 0 &&
           nghttp2_hd_inflate_change_table_size(hpack->inflater, HPACK_MAX_TABLE) == 0 &&
           (!hpack->needs_stand_ins || add_stand_ins(hpack));
}

void hpack_free(struct hpack *hpack, struct pool *pool)
{
    hpack->memory.pool = pool;
    if (hpack->inflater)
        nghttp2_hd_inflate_del(hpack->inflater);
    hpack->inflater = NULL;
}

void hpack_gap(struct hpack *hpack, struct pool *pool)
{
    hpack_free(hpack, pool);
    hpack->after_gap = hpack->needs_stand_ins = true;
}

static bool has_room(const struct hpack *hpack, const struct headers *headers, size_t length)
{
    return headers->name_bytes + headers->value_bytes + length <= HEAD_MAX_BYTES &&
           hpack->made + length <= HEAD_MAX_BYTES + HPACK_MAX_RATIO * hpack->taken;
}

static bool decode(struct hpack *hpack, struct proto_context *context, struct slice block,
                   struct headers *headers)
{
    for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
        nghttp2_nv header;
        ssize_t used = nghttp2_hd_inflate_hd2(hpack->inflater, &header, &flags, block.data,
                                              block.length, true);
        if (used < 0)
            return false;
        block = slice_from(block, (size_t)used);
        if (!(flags & NGHTTP2_HD_INFLATE_EMIT))
            continue;
        if (hpack->after_gap && !header.namelen) {
            counter_bump(context->counters, COUNTER_HTTP2_HEADERS_AFTER_GAP);
            continue;
        }
        if (!has_room(hpack, headers, header.namelen + header.valuelen)) {
            proto_anomaly(context, COUNTER_HTTP2_REASSEMBLY_LIMIT_REACHED);
            continue;
        }
        hpack->made += header.namelen + header.valuelen;
        headers_add(headers, context,
                    arena_slice(context->scratch, slice_of(header.name, header.namelen)),
                    arena_slice(context->scratch, slice_of(header.value, header.valuelen)));
    }
    return nghttp2_hd_inflate_end_headers(hpack->inflater) == 0;
}

/* RFC 7541, 5.1. What does not fit in 32 bits gives more than UINT32_MAX. */
static uint64_t take_integer(struct slice *block, unsigned prefix_bits)
{
    uint8_t byte = 0, most = (uint8_t)((1U << prefix_bits) - 1);
    cursor_u8(block, &byte);
    uint64_t number = byte & most;
    bool more = number == most;
    for (unsigned shift = 0; more && cursor_u8(block, &byte); shift += 7) {
        if (shift > 28)
            return UINT64_MAX;
        number += (uint64_t)(byte & 0x7f) << shift;
        more = byte & 0x80;
    }
    return number;
}

static bool is_size_update(uint8_t first)
{
    return first >> 5 == 1;
}

/* The library applies them without telling. They may only begin a block. */
static struct slice read_size_updates(struct proto_context *context, struct slice block)
{
    if (!block.length || !is_size_update(block.data[0]))
        return (struct slice){0};
    uint8_t *sizes = arena_take(context->scratch, HPACK_MAX_SIZE_UPDATES * sizeof(uint32_t));
    size_t length = 0;
    for (size_t i = 0; i < HPACK_MAX_SIZE_UPDATES && block.length && is_size_update(block.data[0]);
         i++) {
        uint64_t size = take_integer(&block, 5);
        for (int shift = 24; shift >= 0; shift -= 8)
            sizes[length++] = (uint8_t)(MIN_OF(size, UINT32_MAX) >> shift);
    }
    return slice_of(sizes, length);
}

static bool has_overflow(struct slice block)
{
    while (block.length) {
        uint8_t first = block.data[0];
        bool indexed = first & 0x80, remembered = first & 0x40, update = is_size_update(first);
        unsigned short_prefix = update ? 5 : 4, prefix = remembered ? 6 : short_prefix;
        uint64_t number = take_integer(&block, indexed ? 7 : prefix);
        unsigned strings = indexed || update ? 0 : 1U + !number;
        for (; number <= UINT32_MAX && strings; strings--) {
            number = take_integer(&block, 7);
            block = slice_from(block, number);
        }
        if (number > UINT32_MAX)
            return true;
    }
    return false;
}

static void add_earlier(struct headers *headers, struct proto_context *context, struct slice lines)
{
    while (lines.length) {
        struct slice line = slice_trim(slice_split(&lines, '\n'));
        size_t colon = slice_find_byte(slice_from(line, 1), ':');
        if (colon != SLICE_NOT_FOUND)
            headers_add(headers, context, slice_head(line, colon + 1), slice_from(line, colon + 3));
    }
}

struct head *hpack_read(struct hpack *hpack, struct proto_context *context, struct slice block,
                        const struct head *earlier)
{
    struct headers headers;
    headers_start(&headers);
    hpack->memory = (struct library_memory){.pool = context->pool};
    hpack->taken += block.length;
    headers.size_updates = read_size_updates(context, block);
    if (earlier) {
        hpack->made += earlier->raw.length;
        if (has_room(hpack, &headers, 0))
            add_earlier(&headers, context, earlier->raw);
        else
            proto_anomaly(context, COUNTER_HTTP2_REASSEMBLY_LIMIT_REACHED);
    }
    /* After a failure the table starts anew, so that headers which do not use it are still read. */
    if (block.length &&
        !((hpack->inflater || start(hpack)) && decode(hpack, context, block, &headers))) {
        if (hpack->memory.exhausted)
            counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        else
            proto_anomaly(context, has_overflow(block) ? COUNTER_HTTP2_HEADER_INTEGER_OVERFLOW
                                                       : COUNTER_HTTP2_INVALID_HEADER);
        hpack_free(hpack, context->pool);
    }
    doh2_recognise(&headers, context);
    return headers.count ? head_new(context, &headers, (struct slice){0}, NULL) : NULL;
}
