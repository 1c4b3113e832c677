/* The commands that wait for a reply, their messages, and EVE's ftp object. */
#include "ftp.h"
#include "numbers/ftp.h"

enum { USUAL_COMMANDS = 1024, MAX_REPLY_BYTES = 8 << 10, MAX_REPLY_LINES = 128, CODE_LENGTH = 3 };

struct ftp_command *ftp_command_begin(struct ftp *ftp, struct proto_context *context, bool unasked)
{
    uint64_t most = context->config->own[APP_FTP][FTP_MOST_COMMANDS];
    if (!unasked && ftp->command_count >= (most ? most : USUAL_COMMANDS)) {
        ftp_command_end(ftp, context);
        proto_anomaly(context, COUNTER_FTP_TOO_MANY_COMMANDS);
    }
    struct ftp_command *command = framing_new(context, sizeof *command);
    if (!command)
        return NULL;
    command->transaction = ftp->transactions++;
    struct ftp_command **link = unasked || !ftp->first ? &ftp->first : &ftp->last->next;
    command->next = *link;
    *link = command;
    if (!command->next)
        ftp->last = command;
    ftp->command_count++;
    return command;
}

static void begin_message(const struct ftp_command *command, struct proto_context *context,
                          enum direction direction, struct slice argument)
{
    void (*add)(struct proto_context *, enum buffer, struct slice) =
        direction == TO_SERVER ? message_add : message_add_known;
    message_begin(context, direction, command->transaction);
    if (command->verb_length)
        add(context, BUFFER_FTP_COMMAND, ftp_verb(command));
    if (argument.length)
        add(context, BUFFER_FTP_COMMAND_DATA, argument);
    if (command->port) {
        message_add_number(context, BUFFER_FTP_DYNAMIC_PORT, command->port, true);
        (direction == TO_CLIENT ? message_add : message_add_known)(
            context, BUFFER_FTP_MODE, command->passive ? SLICE("passive") : SLICE("active"));
    }
    message_add_known(context, BUFFER_FTP_TRUNCATED,
                      slice_of(command->truncated, sizeof command->truncated));
}

void ftp_command_send(struct ftp_command *command, struct proto_context *context,
                      struct slice argument)
{
    if (proto_wants(context, BUFFER_FTP_COMMAND_DATA))
        framing_keep(&command->argument, context, argument);
    begin_message(command, context, TO_SERVER, argument);
    message_send(context, 0);
}

static void add_reply(struct proto_context *context, struct slice line)
{
    bool coded = line_reply_code(line);
    if (coded)
        message_add(context, BUFFER_FTP_COMPLETION_CODE, slice_head(line, CODE_LENGTH));
    message_add(context, BUFFER_FTP_REPLY, slice_from(line, coded ? CODE_LENGTH + 1 : 0));
}

void ftp_command_reply(struct ftp *ftp, struct proto_context *context, struct slice line)
{
    if (!ftp->reply_count || (ftp->reply_count < MAX_REPLY_LINES &&
                              ftp->replies.length + line.length < MAX_REPLY_BYTES)) {
        ftp->reply_count++;
        if (framing_keep(&ftp->replies, context, line))
            framing_keep(&ftp->replies, context, SLICE("\n"));
        return;
    }
    counter_bump(context->counters, COUNTER_FTP_REPLIES_NOT_LOGGED);
    begin_message(ftp->first, context, TO_CLIENT, bytes_slice(&ftp->first->argument));
    add_reply(context, line);
    message_add(context, BUFFER_FTP_REPLY_RECEIVED, SLICE("yes"));
    message_send(context, 0);
}

void ftp_command_drop(struct ftp *ftp, struct pool *pool)
{
    struct ftp_command *command = ftp->first;
    ftp->first = command->next;
    ftp->command_count--;
    ftp->replies.length = ftp->reply_count = 0;
    bytes_free(&command->argument, pool);
    pool_give(pool, command, sizeof *command);
}

void ftp_command_end(struct ftp *ftp, struct proto_context *context)
{
    begin_message(ftp->first, context, TO_CLIENT, bytes_slice(&ftp->first->argument));
    for (struct slice rest = bytes_slice(&ftp->replies); rest.length;)
        add_reply(context, slice_split(&rest, '\n'));
    message_add(context, BUFFER_FTP_REPLY_RECEIVED, ftp->reply_count ? SLICE("yes") : SLICE("no"));
    message_send(context, MESSAGE_LOG);
    ftp_command_drop(ftp, context->pool);
}

static void describe_all(struct text *json, const char *key, const struct message *message,
                         enum buffer buffer)
{
    const struct field *field = message_find(message, buffer);
    if (!field)
        return;
    json_open_array(json, key);
    for (; field; field = message_next(message, buffer, field))
        json_bytes(json, NULL, field->value);
    json_close_array(json);
}

void ftp_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    (void)config;
    const struct field *truncated = message_find(message, BUFFER_FTP_TRUNCATED);
    const struct field *port = message_find(message, BUFFER_FTP_DYNAMIC_PORT);
    if (!truncated)
        return; /* the message only carries an anomaly */
    json_open_object(json, "ftp");
    json_field(json, "command", message, BUFFER_FTP_COMMAND);
    json_field(json, "command_data", message, BUFFER_FTP_COMMAND_DATA);
    if (message_find(message, BUFFER_FTP_COMMAND))
        json_bool(json, "command_truncated", truncated->value.data[TO_SERVER]);
    describe_all(json, "completion_code", message, BUFFER_FTP_COMPLETION_CODE);
    describe_all(json, "reply", message, BUFFER_FTP_REPLY);
    if (port)
        json_number(json, "dynamic_port", load_be64(port->value.data));
    json_field(json, "mode", message, BUFFER_FTP_MODE);
    json_string(json, "reply_received", message_find(message, BUFFER_FTP_REPLY) ? "yes" : "no");
    json_bool(json, "reply_truncated", truncated->value.data[TO_CLIENT]);
    json_close_object(json);
}
