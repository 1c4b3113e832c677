/* Writing pcap and pcapng. Numbers are in this host's byte order. */
#include "formats.h"
#include "../format.h"
#include "sounder/stored_packets.h"

enum { BLOCK_INTERFACE = 1, BLOCK_PACKET = 6, OPTION_COMMENT = 1, OPTION_RESOLUTION = 9 };
enum { MOST_COMMENT = 4096 };

static void add_word(struct text *text, uint32_t word)
{
    text_add(text, slice_of(&word, sizeof word));
}

static void add_halves(struct text *text, uint16_t first, uint16_t second)
{
    uint16_t halves[] = {first, second};
    text_add(text, slice_of(halves, sizeof halves));
}

void pcap_add_header(struct text *text, uint16_t link_number)
{
    add_word(text, 0xa1b2c3d4);
    add_halves(text, 2, 4);
    add_word(text, 0); /* two unused words */
    add_word(text, 0);
    add_word(text, MOST_STORED_FRAME);
    add_word(text, link_number);
}

void pcap_add_frame(struct text *text, const struct frame *frame)
{
    struct pcap_record record = {
        (uint32_t)(frame->time / NANOSECONDS), (uint32_t)(frame->time % NANOSECONDS / 1000),
        MIN_OF(frame->length, MOST_STORED_FRAME), MAX_OF(frame->wire_length, frame->length)};
    text_add(text, slice_of(&record, sizeof record));
    text_add(text, slice_of(frame->data, record.length));
}

static void add_padded(struct text *text, struct slice bytes)
{
    text_add(text, bytes);
    text_add(text, slice_head(SLICE("\0\0\0"), -bytes.length % 4));
}

static void add_only_option(struct text *text, uint16_t code, struct slice value)
{
    add_halves(text, code, (uint16_t)value.length);
    add_padded(text, value);
    add_word(text, 0);
}

static size_t begin_block(struct text *text, uint32_t type)
{
    size_t start = text->length;
    add_word(text, type);
    add_word(text, 0);
    return start;
}

static void end_block(struct text *text, size_t start)
{
    uint32_t length = (uint32_t)(text->length + 4 - start);
    add_word(text, length);
    memcpy(text->data + start + 4, &length, sizeof length);
}

void pcapng_add_header(struct text *text)
{
    size_t start = begin_block(text, BLOCK_SECTION);
    add_word(text, BYTE_ORDER_MARK);
    add_halves(text, 1, 0);
    add_word(text, UINT32_MAX); /* its length is unknown */
    add_word(text, UINT32_MAX);
    end_block(text, start);
    for (unsigned link = 0; link < LINK_TYPES; link++) {
        start = begin_block(text, BLOCK_INTERFACE);
        add_halves(text, link_number(link), 0);
        add_word(text, 0);                                       /* no snap length */
        add_only_option(text, OPTION_RESOLUTION, SLICE("\x09")); /* nanoseconds */
        end_block(text, start);
    }
}

void pcapng_add_frame(struct text *text, const struct frame *frame, struct slice comment)
{
    size_t start = begin_block(text, BLOCK_PACKET);
    add_word(text, frame->link);
    add_word(text, (uint32_t)(frame->time >> 32));
    add_word(text, (uint32_t)frame->time);
    add_word(text, frame->length);
    add_word(text, MAX_OF(frame->wire_length, frame->length));
    add_padded(text, slice_of(frame->data, frame->length));
    if (comment.length)
        add_only_option(text, OPTION_COMMENT, slice_head(comment, MOST_COMMENT));
    end_block(text, start);
}
