/*
 * FTP's control connection. A transaction is a command and its replies. Clients wait for each
 * answer, so replies are given to the latest command.
 */
#include "numbers/ftp.h"
#include "numbers/tls.h"
#include "wire/framing.h"

enum { MAX_VERB = 8, MAX_REPLIES = 8 << 10, FTP_PORT = 21 };
enum {
    REPLY_FIRST_FINAL = 200,
    REPLY_PASSIVE = 227,
    REPLY_EXTENDED_PASSIVE = 229,
    REPLY_TLS_READY = 234,
};

struct ftp {
    struct line_reader lines[2];
    struct bytes argument, replies;
    uint64_t transaction;
    uint16_t data_port; /* for the next transfer, or 0 */
    uint16_t open_code; /* of a reply of several lines that has not ended, or 0 */
    uint8_t verb[MAX_VERB], verb_length;
    bool asked_for_tls;
};

static struct slice verb_of(const struct ftp *ftp)
{
    return slice_of(ftp->verb, ftp->verb_length);
}

static void end_transaction(struct ftp *ftp, struct proto_context *context)
{
    if (!ftp->verb_length && !ftp->replies.length)
        return;
    message_begin(context, TO_CLIENT, ftp->transaction++);
    if (ftp->verb_length)
        message_add_known(context, BUFFER_FTP_COMMAND, verb_of(ftp));
    if (ftp->argument.length)
        message_add_known(context, BUFFER_FTP_COMMAND_DATA, bytes_slice(&ftp->argument));
    if (ftp->replies.length)
        message_add_known(context, BUFFER_FTP_REPLIES, bytes_slice(&ftp->replies));
    message_send(context, MESSAGE_LOG);
    ftp->verb_length = 0;
    ftp->argument.length = ftp->replies.length = 0;
}

static struct slice next_digits(struct slice *rest)
{
    while (rest->length && !ascii_is_digit(rest->data[0]))
        *rest = slice_from(*rest, 1);
    size_t length = 0;
    while (length < rest->length && ascii_is_digit(rest->data[length]))
        length++;
    struct slice digits = slice_head(*rest, length);
    *rest = slice_from(*rest, length);
    return digits;
}

/* The port in "h1,h2,h3,h4,p1,p2", or 0. */
static uint16_t read_host_and_port(struct slice text)
{
    uint64_t bytes[6];
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        if (!slice_to_number(next_digits(&text), 10, &bytes[i]) || bytes[i] > UINT8_MAX)
            return 0;
    return (uint16_t)(bytes[4] << 8 | bytes[5]);
}

/* The port in "|family|address|port|", where any byte may stand for the bar; or 0. */
static uint16_t read_extended_port(struct slice text)
{
    uint8_t bar;
    uint64_t port;
    if (!cursor_u8(&text, &bar))
        return 0;
    slice_split(&text, bar);
    slice_split(&text, bar);
    bool valid = slice_to_number(slice_split(&text, bar), 10, &port) && port <= UINT16_MAX;
    return valid ? (uint16_t)port : 0;
}

/* The port that a command offers, or 0. */
static uint16_t port_of_command(struct slice verb, struct slice argument)
{
    if (slice_equal(verb, SLICE("PORT")))
        return read_host_and_port(argument);
    return slice_equal(verb, SLICE("EPRT")) ? read_extended_port(argument) : 0;
}

static uint16_t port_of_reply(struct slice text)
{
    unsigned code = line_reply_code(text);
    if (code == REPLY_PASSIVE)
        return read_host_and_port(slice_from(text, 3));
    slice_split(&text, '(');
    return code == REPLY_EXTENDED_PASSIVE ? read_extended_port(text) : 0;
}

static void announce_transfer(struct ftp *ftp, struct proto_context *context, struct slice name)
{
    static const struct transfer {
        char verb[5];
        uint8_t direction;
    } transfers[] = {
        {"RETR", TO_CLIENT}, {"STOR", TO_SERVER}, {"APPE", TO_SERVER}, {"STOU", TO_SERVER},
        {"LIST", TO_CLIENT}, {"NLST", TO_CLIENT}, {"MLSD", TO_CLIENT},
    };
    for (size_t i = 0; ftp->data_port && i < COUNT_OF(transfers); i++) {
        if (!slice_equal(verb_of(ftp), slice_of_string(transfers[i].verb)))
            continue;
        struct expectation expectation = {
            .port = ftp->data_port,
            .app = APP_FTP_DATA,
            .direction = transfers[i].direction,
            .command_length = ftp->verb_length,
            .name_length = (uint8_t)MIN_OF(name.length, sizeof expectation.name),
        };
        if (name.length > expectation.name_length)
            counter_bump(context->counters, COUNTER_FTP_LONG_FILE_NAME);
        memcpy(expectation.command, ftp->verb, ftp->verb_length);
        if (name.length)
            memcpy(expectation.name, name.data, expectation.name_length);
        context->expect(context, &expectation);
    }
}

static void read_command(struct ftp *ftp, struct proto_context *context, struct slice text)
{
    /* ABOR may come after Telnet's interrupt and synchronise sequences. */
    while (text.length && text.data[0] >= 0xf0)
        text = slice_from(text, 1);
    text = slice_trim(text);
    struct slice verb = slice_head(slice_split(&text, ' '), MAX_VERB);
    if (!verb.length)
        return;
    end_transaction(ftp, context);
    for (size_t i = 0; i < verb.length; i++) {
        uint8_t lower = ascii_lower(verb.data[i]);
        ftp->verb[ftp->verb_length++] = lower >= 'a' && lower <= 'z' ? lower - ('a' - 'A') : lower;
    }
    if (context->logged & APP_BIT(APP_FTP))
        framing_replace(&ftp->argument, context, text);
    message_begin(context, TO_SERVER, ftp->transaction);
    message_add(context, BUFFER_FTP_COMMAND, verb_of(ftp));
    if (text.length)
        message_add(context, BUFFER_FTP_COMMAND_DATA, text);
    message_send(context, 0);

    ftp->asked_for_tls |= slice_equal(verb_of(ftp), SLICE("AUTH"));
    uint16_t port = port_of_command(verb_of(ftp), text);
    if (port)
        ftp->data_port = port;
    announce_transfer(ftp, context, text);
}

static void keep_reply(struct ftp *ftp, struct proto_context *context, struct slice text)
{
    if (ftp->replies.length + text.length >= MAX_REPLIES)
        counter_bump(context->counters, COUNTER_FTP_REPLIES_NOT_LOGGED);
    else if (framing_keep(&ftp->replies, context, text))
        framing_keep(&ftp->replies, context, SLICE("\n"));
}

static void read_reply(struct ftp *ftp, struct proto_context *context, struct slice text)
{
    if (context->logged & APP_BIT(APP_FTP))
        keep_reply(ftp, context, text);
    unsigned code = line_reply_code(text);
    if (!code || (ftp->open_code && code != ftp->open_code))
        return;
    ftp->open_code = slice_starts_with(slice_from(text, 3), SLICE("-")) ? (uint16_t)code : 0;
    uint16_t port = port_of_reply(text);
    if (port)
        ftp->data_port = port;
    if (ftp->open_code || code < REPLY_FIRST_FINAL)
        return;
    end_transaction(ftp, context);
    if (code == REPLY_TLS_READY && ftp->asked_for_tls) {
        ftp->asked_for_tls = false;
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
    }
}

static void ftp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct ftp *ftp = state;
    bool from_client = context->direction == TO_SERVER;
    struct line line;
    while (!context->switched &&
           line_next(&ftp->lines[context->direction], context, &data, &line)) {
        if (line.continued)
            continue;
        if (!line.ending)
            proto_anomaly(context, from_client ? COUNTER_FTP_LONG_COMMAND : COUNTER_FTP_LONG_REPLY);
        (from_client ? read_command : read_reply)(ftp, context, line.text);
    }
    if (context->switched)
        context->unread = data;
}

static void ftp_gap(void *state, struct proto_context *context, uint64_t length)
{
    (void)length;
    struct ftp *ftp = state;
    struct line line;
    line_rest(&ftp->lines[context->direction], &line);
    ftp->open_code = 0;
}

static void ftp_finish(void *state, struct proto_context *context)
{
    if (context->direction == TO_CLIENT)
        end_transaction(state, context);
}

static void *ftp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct ftp));
}

static void ftp_close(void *state, struct pool *pool)
{
    struct ftp *ftp = state;
    bytes_free(&ftp->lines[TO_SERVER].held, pool);
    bytes_free(&ftp->lines[TO_CLIENT].held, pool);
    bytes_free(&ftp->argument, pool);
    bytes_free(&ftp->replies, pool);
    pool_give(pool, ftp, sizeof *ftp);
}

static enum probe_result ftp_probe(const struct probe_input *input)
{
    static const char *const greetings[] = {"220 ("};
    static const char *const commands[] = {"user ", "pass ",    "port ",
                                           "feat",  "auth tls", "auth ssl"};
    /* Other protocols have these too, so they count only on FTP's own port. */
    static const char *const shared_commands[] = {"auth ", "opts ", "syst", "host ", "clnt "};
    enum probe_result result = probe_words(input, TO_SERVER, commands, COUNT_OF(commands));
    if (result == PROBE_NO && input->destination_port == FTP_PORT)
        result = probe_words(input, TO_SERVER, shared_commands, COUNT_OF(shared_commands));
    if (result == PROBE_NO)
        result = probe_words(input, TO_CLIENT, greetings, COUNT_OF(greetings));
    return result;
}

static enum probe_result ftp_search(const struct probe_input *input)
{
    static const char *const commands[] = {"PASV\r\n",   "EPSV\r\n",   "EPRT |",
                                           "TYPE I\r\n", "TYPE A\r\n", "AUTH TLS\r\n"};
    static const char *const replies[] = {"227 Entering ", "229 Entering "};
    static const char *const shared_commands[] = {"USER ", "PASS ", "PORT ", "RETR ", "STOR ",
                                                  "APPE ", "LIST",  "NLST",  "MLSD",  "CWD ",
                                                  "MKD ",  "PWD\r", "DELE ", "SIZE ", "SITE "};
    enum probe_result result =
        probe_starts(input->data, commands, COUNT_OF(commands), PROBE_CLIENT);
    if (result == PROBE_NO && input->destination_port == FTP_PORT)
        result =
            probe_starts(input->data, shared_commands, COUNT_OF(shared_commands), PROBE_CLIENT);
    if (result == PROBE_NO)
        result = probe_starts(input->data, replies, COUNT_OF(replies), PROBE_SERVER);
    return result;
}

/* Writes the codes and the texts, and gives the port that a reply offers, or 0. */
static uint16_t describe_replies(struct text *json, struct slice replies)
{
    uint16_t port = 0;
    json_open_array(json, "completion_code");
    for (struct slice rest = replies; rest.length;) {
        struct slice text = slice_split(&rest, '\n');
        if (line_reply_code(text) && !slice_starts_with(slice_from(text, 3), SLICE("-")))
            json_bytes(json, NULL, slice_head(text, 3));
        port = port ? port : port_of_reply(text);
    }
    json_close_array(json);
    json_open_array(json, "reply");
    while (replies.length) {
        struct slice text = slice_split(&replies, '\n');
        json_bytes(json, NULL, slice_from(text, line_reply_code(text) ? 4 : 0));
    }
    json_close_array(json);
    return port;
}

static void ftp_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    (void)config;
    const struct field *verb = message_find(message, BUFFER_FTP_COMMAND);
    const struct field *argument = message_find(message, BUFFER_FTP_COMMAND_DATA);
    const struct field *replies = message_find(message, BUFFER_FTP_REPLIES);
    json_open_object(json, "ftp");
    json_field(json, "command", message, BUFFER_FTP_COMMAND);
    json_field(json, "command_data", message, BUFFER_FTP_COMMAND_DATA);
    uint16_t active = verb && argument ? port_of_command(verb->value, argument->value) : 0;
    uint16_t passive = replies ? describe_replies(json, replies->value) : 0;
    if (active || passive) {
        json_number(json, "dynamic_port", active ? active : passive);
        json_string(json, "mode", active ? "active" : "passive");
    }
    json_string(json, "reply_received", replies ? "yes" : "no");
    json_close_object(json);
}

const struct protocol protocol_ftp = {
    .name = "ftp",
    .help = "FTP's control connection",
    .setting = "ftp",
    .over_tcp = true,
    .traits = TRAIT_GUIDES_TRACKING,
    .usual_port = FTP_PORT,
    .probe = ftp_probe,
    .search = ftp_search,
    .open = ftp_open,
    .parse = ftp_parse,
    .gap = ftp_gap,
    .finish = ftp_finish,
    .close = ftp_close,
    .described = BUFFER_BIT(BUFFER_FTP_COMMAND) | BUFFER_BIT(BUFFER_FTP_COMMAND_DATA),
    .logged = BUFFER_BIT(BUFFER_FTP_REPLIES),
    .describe = ftp_describe,
};
