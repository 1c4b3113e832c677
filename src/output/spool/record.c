#include "record.h"

#include <endian.h>
#include <xxhash.h>

/* UTF-8 has no such bytes, so no event can pose as a record. */
#define MARK SLICE("\xff\xfeS1")
#define TITLE "sounder spool "

enum { CHECKSUM_AT = 4, LENGTH_AT = 12, RUN_AT = 16, SEQUENCE_AT = 24 };
enum { DELIVERED_AT = 16, ADDED_AT = 24, STATE_CHECKSUM_AT = 32 };

static void store(uint8_t *at, uint64_t number, size_t size)
{
    number = htole64(number);
    memcpy(at, &number, size);
}

static uint64_t checksum_of(const uint8_t *header, size_t line_length)
{
    return XXH3_64bits(header + LENGTH_AT, SPOOL_RECORD_HEADER - LENGTH_AT + line_length);
}

void spool_record_write(const struct spool_record *record, struct text *out)
{
    size_t length = record->line.length;
    uint8_t *at = (uint8_t *)text_reserve(out, SPOOL_RECORD_HEADER + length);
    memcpy(at, MARK.data, MARK.length);
    store(at + LENGTH_AT, length, sizeof(uint32_t));
    store(at + RUN_AT, record->run, sizeof(uint64_t));
    store(at + SEQUENCE_AT, record->sequence, sizeof(uint64_t));
    memcpy(at + SPOOL_RECORD_HEADER, record->line.data, length);
    store(at + CHECKSUM_AT, checksum_of(at, length), sizeof(uint64_t));
    out->length += SPOOL_RECORD_HEADER + length;
}

static bool take_record(struct slice *bytes, struct spool_record *record)
{
    struct slice rest = *bytes, header;
    if (!cursor_take(&rest, SPOOL_RECORD_HEADER, &header) || !slice_starts_with(header, MARK) ||
        !cursor_take(&rest, load_le32(header.data + LENGTH_AT), &record->line))
        return false;
    record->run = load_le64(header.data + RUN_AT);
    record->sequence = load_le64(header.data + SEQUENCE_AT);
    if (!record->line.length || record->sequence >= SPOOL_SEQUENCE_LIMIT ||
        slice_find_byte(record->line, '\n') != record->line.length - 1 ||
        load_le64(header.data + CHECKSUM_AT) != checksum_of(header.data, record->line.length))
        return false;
    *bytes = rest;
    return true;
}

bool spool_record_find(struct slice *bytes, struct spool_record *record)
{
    while (bytes->length) {
        if (take_record(bytes, record))
            return true;
        *bytes = slice_from(*bytes, 1);
        *bytes = slice_from(*bytes, slice_find_byte(*bytes, MARK.data[0]));
    }
    return false;
}

void spool_state_write(struct spool_state state, uint8_t bytes[SPOOL_STATE_SIZE])
{
    struct slice title = SLICE(TITLE "1\n");
    memcpy(bytes, title.data, title.length);
    store(bytes + DELIVERED_AT, state.delivered, sizeof(uint64_t));
    store(bytes + ADDED_AT, state.added, sizeof(uint64_t));
    store(bytes + STATE_CHECKSUM_AT, XXH3_64bits(bytes, STATE_CHECKSUM_AT), sizeof(uint64_t));
}

bool spool_state_read(struct slice bytes, struct spool_state *state)
{
    if (bytes.length != SPOOL_STATE_SIZE ||
        load_le64(bytes.data + STATE_CHECKSUM_AT) != XXH3_64bits(bytes.data, STATE_CHECKSUM_AT))
        return false;
    *state = (struct spool_state){load_le64(bytes.data + DELIVERED_AT),
                                  load_le64(bytes.data + ADDED_AT)};
    return state->delivered <= state->added && state->added < SPOOL_SEQUENCE_LIMIT;
}

uint64_t spool_state_version(struct slice bytes)
{
    uint64_t version = 0;
    struct slice rest = slice_from(bytes, SLICE(TITLE).length);
    return slice_starts_with(bytes, SLICE(TITLE)) &&
                   slice_to_number(slice_split(&rest, '\n'), 10, &version)
               ? version
               : 0;
}
