/* The blocks of one file. They travel on a flow of their own, or on that of the request. */
#pragma once

#include "numbers/tftp.h"
#include "sounder/file.h"

enum tftp_opcode { TFTP_READ = 1, TFTP_WRITE, TFTP_DATA, TFTP_ACK, TFTP_ERROR, TFTP_OPTIONS };

/* Zeroed, it expects nothing. */
struct tftp_transfer {
    struct file *file;
    uint64_t transaction;
    uint32_t block_size;
    uint16_t next_block;
    uint8_t direction, name_length;
    bool active, begun;
    uint8_t name[UINT8_MAX];
};

/* Takes a string and the zero byte that ends it. */
static inline bool tftp_take_string(struct slice *cursor, struct slice *string)
{
    return cursor_take(cursor, slice_find_byte(*cursor, 0), string) && cursor_skip(cursor, 1);
}

void tftp_transfer_begin(struct tftp_transfer *transfer, uint64_t transaction,
                         enum direction direction, struct slice name);
/* Any datagram but a request. False if it is malformed. */
bool tftp_transfer_take(struct tftp_transfer *transfer, struct proto_context *context,
                        struct slice datagram);
void tftp_transfer_end(struct tftp_transfer *transfer, struct proto_context *context, bool whole);
