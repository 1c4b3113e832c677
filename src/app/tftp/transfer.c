#include "transfer.h"

enum { USUAL_BLOCK_SIZE = 512, SMALLEST_BLOCK = 8, LARGEST_BLOCK = 65464 };

static void begin_message(void *owner, struct proto_context *context)
{
    const struct tftp_transfer *transfer = owner;
    message_begin(context, transfer->direction, transfer->transaction);
}

/* Opens the file when it is first needed, so that a refused request makes none. */
static struct file_owner owner_of(struct tftp_transfer *transfer, struct proto_context *context)
{
    if (!transfer->begun)
        transfer->file = file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                                   slice_of(transfer->name, transfer->name_length), 0);
    transfer->begun = true;
    return (struct file_owner){begin_message, transfer};
}

void tftp_transfer_begin(struct tftp_transfer *transfer, uint64_t transaction,
                         enum direction direction, struct slice name)
{
    *transfer = (struct tftp_transfer){
        .transaction = transaction,
        .block_size = USUAL_BLOCK_SIZE,
        .next_block = 1,
        .direction = (uint8_t)direction,
        .name_length = (uint8_t)MIN_OF(name.length, sizeof transfer->name),
        .active = true,
    };
    memcpy(transfer->name, name.data, transfer->name_length);
}

void tftp_transfer_end(struct tftp_transfer *transfer, struct proto_context *context, bool whole)
{
    if (transfer->file)
        file_close(transfer->file, context, owner_of(transfer, context), whole);
    transfer->file = NULL;
    transfer->active = false;
}

/* Block numbers wrap around. */
static int16_t blocks_ahead(const struct tftp_transfer *transfer, uint16_t block)
{
    return (int16_t)(uint16_t)(block - transfer->next_block);
}

/* The receiver drops a block that is early, and it is sent again. */
static void take_block(struct tftp_transfer *transfer, struct proto_context *context,
                       uint16_t block, struct slice data)
{
    int16_t ahead = blocks_ahead(transfer, block);
    counter_add(context->counters, COUNTER_TFTP_EARLY_BLOCKS, ahead > 0);
    if (ahead)
        return;
    struct file_owner owner = owner_of(transfer, context);
    if (data.length)
        file_add(transfer->file, context, owner, data);
    transfer->next_block++;
    if (data.length < transfer->block_size)
        tftp_transfer_end(transfer, context, true);
}

/* Only the receiver's word shows that blocks were missed here. */
static void take_ack(struct tftp_transfer *transfer, struct proto_context *context, uint16_t block)
{
    int16_t ahead = blocks_ahead(transfer, block);
    if (ahead < 0)
        return;
    struct file_owner owner = owner_of(transfer, context);
    file_gap(transfer->file, context, owner, ((uint64_t)ahead + 1) * transfer->block_size);
    transfer->next_block = (uint16_t)(block + 1);
}

/* RFC 2348. */
static void take_options(struct tftp_transfer *transfer, struct slice options)
{
    uint64_t size;
    for (struct slice name, value;
         tftp_take_string(&options, &name) && tftp_take_string(&options, &value);)
        if (slice_equal_nocase(name, SLICE("blksize")) && slice_to_number(value, 10, &size) &&
            size >= SMALLEST_BLOCK && size <= LARGEST_BLOCK)
            transfer->block_size = (uint32_t)size;
}

bool tftp_transfer_take(struct tftp_transfer *transfer, struct proto_context *context,
                        struct slice datagram)
{
    uint16_t opcode, number = 0;
    if (!cursor_be16(&datagram, &opcode) || opcode < TFTP_DATA || opcode > TFTP_OPTIONS ||
        (opcode != TFTP_OPTIONS && !cursor_be16(&datagram, &number)))
        return false;
    if (!transfer->active)
        return true;
    bool from_sender = context->direction == transfer->direction;
    if (opcode == TFTP_DATA && from_sender)
        take_block(transfer, context, number, datagram);
    else if (opcode == TFTP_ACK && !from_sender)
        take_ack(transfer, context, number);
    else if (opcode == TFTP_OPTIONS && !transfer->begun)
        take_options(transfer, datagram);
    /* An error ends nothing here, or a false one would hide the blocks after it. */
    return true;
}
