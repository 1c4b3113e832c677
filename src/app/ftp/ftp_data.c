/* FTP's data connection: one file, in whichever direction bytes first travel. */
#include "numbers/ftp.h"
#include "sounder/file.h"

struct transfer {
    struct expectation expectation;
    struct file *file;
    uint8_t direction;
    bool begun;
};

static void begin_toward(const struct transfer *transfer, struct proto_context *context,
                         enum direction direction)
{
    const struct expectation *expectation = &transfer->expectation;
    message_begin(context, direction, 0);
    (transfer->begun ? message_add_known
                     : message_add)(context, BUFFER_FTP_DATA_COMMAND,
                                    slice_of(expectation->command, expectation->command_length));
    message_add_known(context, BUFFER_FTP_DATA_NAME,
                      slice_of(expectation->name, expectation->name_length));
}

static void begin_message(void *owner, struct proto_context *context)
{
    const struct transfer *transfer = owner;
    begin_toward(transfer, context, transfer->direction);
}

static struct file_owner owner_of(struct transfer *transfer)
{
    return (struct file_owner){begin_message, transfer};
}

/* False for the direction that does not carry the file. */
static bool carries_file(struct transfer *transfer, struct proto_context *context)
{
    if (!transfer->begun) {
        transfer->direction = (uint8_t)context->direction;
        /* For rules, RETR is to the client and STOR to the server, whoever connected. */
        begin_toward(transfer, context, transfer->expectation.direction);
        message_send(context, 0);
        transfer->begun = true;
        struct slice name = slice_of(transfer->expectation.name, transfer->expectation.name_length);
        transfer->file =
            file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA), name, 0);
    }
    return context->direction == transfer->direction;
}

static void transfer_parse(void *state, struct proto_context *context, struct slice data)
{
    struct transfer *transfer = state;
    if (carries_file(transfer, context))
        file_add(transfer->file, context, owner_of(transfer), data);
}

static void transfer_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct transfer *transfer = state;
    if (carries_file(transfer, context))
        file_gap(transfer->file, context, owner_of(transfer), length);
}

static void transfer_finish(void *state, struct proto_context *context)
{
    struct transfer *transfer = state;
    if (!transfer->begun || context->direction != transfer->direction)
        return;
    file_close(transfer->file, context, owner_of(transfer), !context->cut_off);
    transfer->file = NULL;
    begin_message(transfer, context);
    message_send(context, MESSAGE_LOG);
}

static void *transfer_open(struct proto_context *context)
{
    struct transfer *transfer = pool_zeroed(context->pool, sizeof *transfer);
    if (transfer && context->expectation)
        transfer->expectation = *context->expectation;
    return transfer;
}

static void transfer_close(void *state, struct pool *pool)
{
    struct transfer *transfer = state;
    file_free(transfer->file, pool);
    pool_give(pool, transfer, sizeof *transfer);
}

static void transfer_describe(const struct message *message, const struct proto_config *config,
                              struct text *json)
{
    (void)config;
    json_open_object(json, "ftp_data");
    json_field(json, "filename", message, BUFFER_FTP_DATA_NAME);
    json_field(json, "command", message, BUFFER_FTP_DATA_COMMAND);
    json_close_object(json);
}

const struct protocol protocol_ftp_data = {
    .name = "ftp-data",
    .help = "FTP's data connections, as files",
    .setting = "ftp",
    .services = "ftp",
    .log_names = "ftp ftp-data",
    .event_type = "ftp_data",
    .traits = TRAIT_ANNOUNCED,
    .over_tcp = true,
    .usual_port = 20,
    .open = transfer_open,
    .parse = transfer_parse,
    .gap = transfer_gap,
    .finish = transfer_finish,
    .close = transfer_close,
    .described = BUFFER_BIT(BUFFER_FTP_DATA_COMMAND) | BUFFER_BIT(BUFFER_FTP_DATA_NAME) |
                 BUFFER_BIT(BUFFER_FILE_NAME),
    .describe = transfer_describe,
};
