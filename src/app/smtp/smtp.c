/*
 * SMTP. A transaction is one mail with its envelope. The client is believed until the server
 * refuses, so pipelining and a missing direction need no special care: replies are only counted, to
 * find those that answer DATA and STARTTLS.
 */
#include "numbers/smtp.h"
#include "config.h"
#include "describe.h"
#include "email/mime.h"
#include "numbers/email.h"
#include "numbers/tls.h"

enum { REPLY_READY = 220, REPLY_SEND_MAIL = 354, REPLY_FIRST_REFUSAL = 400 };
enum { MAX_RECIPIENTS = 256 }; /* each message of a mail repeats them all */

struct smtp {
    struct line_reader lines[2];
    struct line_reader chunk_lines; /* a line may span BDAT chunks */
    struct bytes helo, sender, recipients;
    struct mime *mail;
    uint64_t transaction;
    uint64_t chunk_left, recipient_count;
    uint64_t commands, replies;
    uint64_t data_command, tls_command; /* the numbers of those that await a reply, or 0 */
    uint64_t awaited_go_aheads;         /* for DATA commands that were seen */
    bool has_helo, has_sender;
    bool active; /* the transaction has had a command */
    bool in_data, last_chunk, mail_ended;
    bool greeted, agreed_on_tls;
    bool after_gap; /* the next line lacks its beginning */
};

static void begin_message(void *owner, struct proto_context *context)
{
    const struct smtp *smtp = owner;
    message_begin(context, TO_SERVER, smtp->transaction);
    if (smtp->has_helo)
        message_add_known(context, BUFFER_SMTP_HELO, bytes_slice(&smtp->helo));
    if (smtp->has_sender)
        message_add_known(context, BUFFER_SMTP_MAIL_FROM, bytes_slice(&smtp->sender));
    if (proto_wants(context, BUFFER_SMTP_RCPT_TO))
        for (struct slice rest = bytes_slice(&smtp->recipients); rest.length;)
            message_add_known(context, BUFFER_SMTP_RCPT_TO, slice_split(&rest, '\n'));
    if (smtp->mail)
        mime_add_known(smtp->mail, context, smtp->mail_ended);
}

static void announce(struct smtp *smtp, struct proto_context *context, enum buffer buffer)
{
    if (!proto_wants(context, buffer))
        return;
    begin_message(smtp, context);
    context->message.fresh = context->message.present & BUFFER_BIT(buffer);
    message_send(context, 0);
}

static void begin_mail(struct smtp *smtp, struct proto_context *context)
{
    if (smtp->mail)
        return;
    announce(smtp, context, BUFFER_SMTP_RCPT_TO);
    smtp->mail = mime_new(context, (struct file_owner){begin_message, smtp});
}

static void end_transaction(struct smtp *smtp, struct proto_context *context, bool whole)
{
    if (!smtp->active)
        return;
    struct line line;
    if (line_rest(&smtp->chunk_lines, &line) && smtp->mail)
        mime_line(smtp->mail, context, line);
    smtp->mail_ended = whole;
    if (smtp->mail)
        mime_end(smtp->mail, context, whole);
    else
        announce(smtp, context, BUFFER_SMTP_RCPT_TO);
    begin_message(smtp, context);
    message_send(context, MESSAGE_LOG);
    mime_free(smtp->mail, context->pool);
    smtp->mail = NULL;
    smtp->recipient_count = smtp->recipients.length = 0;
    smtp->active = smtp->has_sender = smtp->in_data = smtp->last_chunk = smtp->mail_ended = false;
    smtp->transaction++;
    context->boundary = true;
}

/* The path after "FROM:" or "TO:", without the parameters that may follow it. */
static struct slice read_path(struct slice argument)
{
    slice_split(&argument, ':');
    argument = slice_trim(argument);
    return slice_split(&argument, ' ');
}

static void read_helo(struct smtp *smtp, struct proto_context *context, struct slice argument)
{
    if (smtp->has_helo) {
        proto_anomaly(context, COUNTER_SMTP_DUPLICATE_FIELDS);
        if (slice_equal(argument, bytes_slice(&smtp->helo)))
            return;
    }
    smtp->has_helo = true;
    framing_replace(&smtp->helo, context, argument);
    announce(smtp, context, BUFFER_SMTP_HELO);
}

static void read_sender(struct smtp *smtp, struct proto_context *context, struct slice argument)
{
    if (smtp->has_sender) {
        proto_anomaly(context, COUNTER_SMTP_DUPLICATE_FIELDS);
        end_transaction(smtp, context, false);
    }
    smtp->active = smtp->has_sender = true;
    framing_replace(&smtp->sender, context, read_path(argument));
    announce(smtp, context, BUFFER_SMTP_MAIL_FROM);
}

static void read_recipient(struct smtp *smtp, struct proto_context *context, struct slice argument)
{
    if (++smtp->recipient_count > MAX_RECIPIENTS)
        counter_bump(context->counters, COUNTER_SMTP_LONG_LIST);
    else
        mail_list_add(&smtp->recipients, context, read_path(argument));
}

static void begin_chunk(struct smtp *smtp, struct proto_context *context, struct slice argument)
{
    if (!slice_to_number(slice_split(&argument, ' '), 10, &smtp->chunk_left)) {
        proto_anomaly(context, COUNTER_SMTP_BAD_CHUNK_LENGTH);
        return;
    }
    begin_mail(smtp, context);
    smtp->last_chunk = slice_equal_nocase(slice_trim(argument), SLICE("last"));
    if (smtp->last_chunk && !smtp->chunk_left)
        end_transaction(smtp, context, true);
}

static void note_length(struct proto_context *context, struct line line, enum counter too_long)
{
    if (!line.ending) {
        proto_anomaly(context, too_long);
        proto_anomaly(context, COUNTER_SMTP_TRUNCATED_LINE);
    }
}

static void read_command(struct smtp *smtp, struct proto_context *context, struct line line)
{
    note_length(context, line, COUNTER_SMTP_LONG_COMMAND);
    smtp->commands++;
    if (!smtp->active && smtp->has_helo)
        announce(smtp, context, BUFFER_SMTP_HELO); /* it belongs to each transaction */
    smtp->active = true;
    struct slice argument = line.ending ? slice_trim(line.text) : line.text;
    struct slice verb = slice_split(&argument, ' ');
    argument = line.ending ? slice_trim(argument) : argument;
    if (slice_equal_nocase(verb, SLICE("rcpt"))) {
        read_recipient(smtp, context, argument);
    } else if (slice_equal_nocase(verb, SLICE("mail"))) {
        read_sender(smtp, context, argument);
    } else if (slice_equal_nocase(verb, SLICE("ehlo")) || slice_equal_nocase(verb, SLICE("helo"))) {
        read_helo(smtp, context, argument);
    } else if (slice_equal_nocase(verb, SLICE("data"))) {
        if (smtp->mail)
            proto_anomaly(context, COUNTER_SMTP_UNPARSABLE);
        smtp->in_data = true;
        smtp->awaited_go_aheads++;
        smtp->data_command = smtp->commands;
    } else if (slice_equal_nocase(verb, SLICE("bdat"))) {
        begin_chunk(smtp, context, argument);
    } else if (slice_equal_nocase(verb, SLICE("starttls"))) {
        smtp->tls_command = smtp->commands;
    } else if (slice_equal_nocase(verb, SLICE("rset"))) {
        end_transaction(smtp, context, false);
    }
}

static void read_data_line(struct smtp *smtp, struct proto_context *context, struct line line)
{
    smtp->active = true;
    begin_mail(smtp, context);
    /* Lines of base64 end on a whole group, so a cut one is put in step from its end. */
    bool out_of_step = smtp->after_gap && smtp->mail &&
                       smtp->mail->decoder.encoding == ENCODING_BASE64 && line.text.length > 1;
    smtp->after_gap = false;
    if (out_of_step)
        line.text = slice_from(line.text, line.text.length % 4);
    if (!mime_unstuff(smtp->mail, &line)) {
        smtp->commands++;
        end_transaction(smtp, context, true);
    } else if (smtp->mail) {
        mime_line(smtp->mail, context, line);
    }
}

/* Accounts for `length` bytes of a chunk, read or lost. */
static void pass_chunk(struct smtp *smtp, struct proto_context *context, uint64_t length)
{
    smtp->chunk_left -= length;
    if (!smtp->chunk_left && smtp->last_chunk)
        end_transaction(smtp, context, true);
}

static void read_chunk(struct smtp *smtp, struct proto_context *context, struct slice *data)
{
    struct slice chunk = slice_head(*data, smtp->chunk_left);
    size_t length = chunk.length;
    *data = slice_from(*data, length);
    for (struct line line; smtp->mail && line_next(&smtp->chunk_lines, context, &chunk, &line);)
        mime_line(smtp->mail, context, line);
    pass_chunk(smtp, context, length);
}

/* A gap may have hidden a mail's end, and then a command follows it. */
static void check_mail_goes_on(struct smtp *smtp, struct proto_context *context, struct slice text)
{
    if (!slice_starts_with_nocase(text, SLICE("mail from:")) &&
        !slice_starts_with_nocase(text, SLICE("rcpt to:")) &&
        !slice_equal_nocase(text, SLICE("data")) && !slice_equal_nocase(text, SLICE("rset")) &&
        !slice_equal_nocase(text, SLICE("quit")))
        return;
    if (smtp->mail)
        end_transaction(smtp, context, false);
    smtp->in_data = smtp->after_gap = false;
}

static void read_client(struct smtp *smtp, struct proto_context *context, struct slice data)
{
    while (data.length) {
        struct line line;
        if (smtp->chunk_left) {
            read_chunk(smtp, context, &data);
        } else if (line_next(&smtp->lines[TO_SERVER], context, &data, &line)) {
            if (UNLIKELY(smtp->after_gap))
                check_mail_goes_on(smtp, context, line.text);
            if (smtp->in_data) {
                read_data_line(smtp, context, line);
            } else if (!line.continued) {
                read_command(smtp, context, line);
                /* A server might take what follows as if it had come over TLS. */
                if (smtp->tls_command == smtp->commands && data.length)
                    proto_anomaly(context, COUNTER_SMTP_BAD_PIPELINING);
            }
        }
    }
}

static void read_reply(struct smtp *smtp, struct proto_context *context, unsigned code)
{
    bool greeting = !smtp->greeted && (code == REPLY_READY || !smtp->commands);
    smtp->greeted = true;
    if (greeting) {
        if (code != REPLY_READY)
            proto_anomaly(context, COUNTER_SMTP_NO_WELCOME);
        return;
    }
    if (smtp->tls_command && code == REPLY_READY) {
        if (smtp->agreed_on_tls)
            proto_anomaly(context, COUNTER_SMTP_FAILED_CHANGE);
        smtp->agreed_on_tls = true;
        end_transaction(smtp, context, false);
        /* Behind a decrypting appliance, the session starts anew in clear text. */
        smtp->has_helo = false;
        smtp->tls_command = 0;
        smtp->replies = smtp->commands;
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
        return;
    }
    if (code == REPLY_SEND_MAIL && smtp->awaited_go_aheads)
        smtp->awaited_go_aheads--;
    else if (code == REPLY_SEND_MAIL && !smtp->in_data)
        smtp->in_data = smtp->after_gap = true; /* DATA was lost */
    if (smtp->replies == smtp->commands) {
        proto_anomaly(context, COUNTER_SMTP_UNMATCHED_REPLY);
        return;
    }
    smtp->replies++;
    if (code < REPLY_FIRST_REFUSAL)
        return;
    if (smtp->replies == smtp->tls_command) {
        smtp->tls_command = 0;
        proto_anomaly(context, COUNTER_SMTP_TLS_REJECTED);
    } else if (smtp->replies == smtp->data_command) {
        proto_anomaly(context, COUNTER_SMTP_DATA_REJECTED);
        smtp->in_data = false;
        smtp->awaited_go_aheads = 0;
        if (smtp->mail)
            end_transaction(smtp, context, false);
    }
}

/* RFC 5321, section 4.2. */
static bool is_reply_code(unsigned code)
{
    return code / 100 >= 2 && code / 100 <= 5 && code / 10 % 10 <= 5;
}

static void read_server(struct smtp *smtp, struct proto_context *context, struct slice data)
{
    struct line line;
    while (!context->switched && line_next(&smtp->lines[TO_CLIENT], context, &data, &line)) {
        if (line.continued)
            continue;
        note_length(context, line, COUNTER_SMTP_LONG_REPLY);
        unsigned code = line_reply_code(line.text);
        if (!is_reply_code(code))
            proto_anomaly(context, COUNTER_SMTP_INVALID_REPLY);
        if (code && !slice_starts_with(slice_from(line.text, 3), SLICE("-")))
            read_reply(smtp, context, code);
    }
    if (context->switched)
        context->unread = data;
}

static void smtp_parse(void *state, struct proto_context *context, struct slice data)
{
    (context->direction == TO_SERVER ? read_client : read_server)(state, context, data);
}

/* Passes on the part of a mail's line that has come. */
static void flush_client(struct smtp *smtp, struct proto_context *context)
{
    struct line line;
    if (line_rest(&smtp->lines[TO_SERVER], &line) && smtp->in_data)
        read_data_line(smtp, context, line);
    if (line_rest(&smtp->chunk_lines, &line) && smtp->mail)
        mime_line(smtp->mail, context, line);
}

static void smtp_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct smtp *smtp = state;
    smtp->data_command = 0; /* the counts no longer say which reply is its */
    if (context->direction == TO_CLIENT) {
        struct line line;
        line_rest(&smtp->lines[TO_CLIENT], &line);
        smtp->replies = smtp->commands;
        return;
    }
    flush_client(smtp, context);
    smtp->after_gap = smtp->in_data;
    if (smtp->mail)
        mime_gap(smtp->mail, context, length);
    if (smtp->chunk_left)
        pass_chunk(smtp, context, MIN_OF(length, smtp->chunk_left));
}

static void smtp_finish(void *state, struct proto_context *context)
{
    if (context->direction == TO_SERVER) {
        flush_client(state, context);
        end_transaction(state, context, false);
    }
}

static void *smtp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct smtp));
}

static void smtp_close(void *state, struct pool *pool)
{
    struct smtp *smtp = state;
    bytes_free(&smtp->lines[TO_SERVER].held, pool);
    bytes_free(&smtp->lines[TO_CLIENT].held, pool);
    bytes_free(&smtp->chunk_lines.held, pool);
    bytes_free(&smtp->helo, pool);
    bytes_free(&smtp->sender, pool);
    bytes_free(&smtp->recipients, pool);
    mime_free(smtp->mail, pool);
    pool_give(pool, smtp, sizeof *smtp);
}

static bool is_smtp_greeting(struct slice data)
{
    struct slice line = slice_split(&data, '\n');
    return (slice_starts_with(line, SLICE("220 ")) || slice_starts_with(line, SLICE("220-"))) &&
           memmem(line.data, line.length, " ESMTP", strlen(" ESMTP"));
}

/* FTP servers greet alike, so the client's first command decides, or a greeting that names SMTP. */
static enum probe_result smtp_probe(const struct probe_input *input)
{
    static const char *const commands[] = {"ehlo", "helo", "quit"};
    if (input->config && input->config->suricata_version >= 8 && is_smtp_greeting(input->data))
        return PROBE_SERVER;
    return probe_words(input, TO_SERVER, commands, COUNT_OF(commands));
}

static enum probe_result smtp_search(const struct probe_input *input)
{
    static const char *const commands[] = {
        "MAIL FROM:", "RCPT TO:", "mail from:", "rcpt to:", "EHLO ", "HELO ", "DATA\r\n"};
    return probe_starts(input->data, commands, COUNT_OF(commands), PROBE_CLIENT);
}

const struct protocol protocol_smtp = {
    .name = "smtp",
    .help = "SMTP, with MIME attachments as files",
    .setting = "smtp",
    .settings = smtp_settings,
    .configure = smtp_configure,
    .log_settings = smtp_log_settings,
    .configure_log = smtp_configure_log,
    .over_tcp = true,
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_CAPITAL_EVENTS | TRAIT_ANOMALIES_AT_ACK,
    .usual_port = 25,
    .probe = smtp_probe,
    .signs = {.client = SIGNS("EHLO|HELO|ehlo|helo")},
    .search = smtp_search,
    .open = smtp_open,
    .parse = smtp_parse,
    .gap = smtp_gap,
    .finish = smtp_finish,
    .close = smtp_close,
    .described = BUFFER_BIT(BUFFER_SMTP_HELO) | BUFFER_BIT(BUFFER_SMTP_MAIL_FROM) |
                 BUFFER_BIT(BUFFER_SMTP_RCPT_TO) | EMAIL_DESCRIBED,
    .describe = mail_describe,
};
