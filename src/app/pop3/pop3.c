/*
 * POP3 (RFC 1939). A transaction is a command with its response. Commands wait in a queue, since
 * a client may send several at once, and the oldest says how to read the response. The greeting
 * is a response for which none waits.
 */
#include "numbers/pop3.h"
#include "email/mime.h"
#include "numbers/tls.h"

enum { POP3_PORT = 110, MOST_WAITING_BYTES = 64 << 10, MOST_LOGGED_BYTES = 64 << 10 };

#define SASL_DATA SLICE("<SASL DATA>")

struct pop3 {
    struct line_reader lines[2];
    struct bytes waiting;  /* commands, a line for each */
    struct bytes response; /* its lines so far */
    uint32_t answered;     /* bytes at the front of `waiting` that no longer wait */
    struct mime *mail;
    uint64_t transaction;
    bool in_list, in_sasl, response_cut, mail_ended;
};

static struct slice oldest_command(const struct pop3 *pop3)
{
    struct slice waiting = slice_from(bytes_slice(&pop3->waiting), pop3->answered);
    return slice_split(&waiting, '\n');
}

/* The queue is moved only when half of it is spent, so that a long one costs no more per command.
 */
static void drop_oldest_command(struct pop3 *pop3)
{
    pop3->answered += (uint32_t)oldest_command(pop3).length + 1;
    if (pop3->answered < pop3->waiting.length / 2)
        return;
    bytes_drop_front(&pop3->waiting, pop3->answered);
    pop3->answered = 0;
}

static bool is_among(struct slice verb, const char *verbs)
{
    for (struct slice rest = slice_of_string(verbs); rest.length;)
        if (slice_equal_nocase(verb, slice_split(&rest, ' ')))
            return true;
    return false;
}

static void begin_message(void *owner, struct proto_context *context)
{
    const struct pop3 *pop3 = owner;
    message_begin(context, TO_CLIENT, pop3->transaction);
    if (pop3->waiting.length)
        message_add_known(context, BUFFER_POP3_REQUEST, oldest_command(pop3));
    if (pop3->response.length)
        message_add_known(context, BUFFER_POP3_RESPONSE, bytes_slice(&pop3->response));
    if (pop3->mail)
        mime_add_known(pop3->mail, context, pop3->mail_ended);
}

static void end_transaction(struct pop3 *pop3, struct proto_context *context, bool whole)
{
    pop3->mail_ended = whole;
    if (pop3->mail)
        mime_end(pop3->mail, context, whole);
    begin_message(pop3, context);
    message_send(context, MESSAGE_LOG);
    mime_free(pop3->mail, context->pool);
    pop3->mail = NULL;
    drop_oldest_command(pop3);
    pop3->response.length = 0;
    pop3->in_list = pop3->response_cut = pop3->mail_ended = false;
    context->boundary = true;
    pop3->transaction++;
}

static void read_command(struct pop3 *pop3, struct proto_context *context, struct slice text)
{
    struct slice rest = text, verb = slice_split(&rest, ' ');
    if (pop3->in_sasl)
        text = SASL_DATA; /* it holds a secret */
    else if (!is_among(verb, "USER PASS APOP AUTH CAPA STLS UTF8 LANG STAT LIST UIDL RETR TOP DELE "
                             "NOOP RSET QUIT"))
        proto_anomaly(context, COUNTER_POP3_UNKNOWN_COMMAND);
    pop3->in_sasl = false;
    while (pop3->waiting.length - pop3->answered > MOST_WAITING_BYTES) {
        proto_anomaly(context, COUNTER_POP3_TOO_MANY_TRANSACTIONS);
        end_transaction(pop3, context, false);
    }
    if (framing_keep(&pop3->waiting, context, text))
        framing_keep(&pop3->waiting, context, SLICE("\n"));
    context->boundary = true;
}

static void keep_line(struct pop3 *pop3, struct proto_context *context, struct line line)
{
    if (!proto_wants(context, BUFFER_POP3_RESPONSE) || pop3->response_cut)
        return;
    pop3->response_cut = pop3->response.length + line.text.length > MOST_LOGGED_BYTES;
    if (pop3->response_cut)
        counter_bump(context->counters, COUNTER_POP3_RESPONSE_TOO_LONG);
    else if (framing_keep(&pop3->response, context, line.text) && line.ending)
        framing_keep(&pop3->response, context, SLICE("\n"));
}

static void read_list_line(struct pop3 *pop3, struct proto_context *context, struct line line)
{
    if (!mime_unstuff(pop3->mail, &line)) {
        end_transaction(pop3, context, true);
        return;
    }
    keep_line(pop3, context, line);
    if (pop3->mail)
        mime_line(pop3->mail, context, line);
}

static void read_status(struct pop3 *pop3, struct proto_context *context, struct line line)
{
    bool accepted = slice_starts_with(line.text, SLICE("+OK"));
    bool challenge = !accepted && slice_starts_with(line.text, SLICE("+"));
    if (!accepted && !challenge && !slice_starts_with(line.text, SLICE("-ERR"))) {
        proto_anomaly(context, COUNTER_POP3_INVALID_RESPONSE);
        return;
    }
    keep_line(pop3, context, line);
    pop3->in_sasl = challenge;
    struct slice argument = oldest_command(pop3);
    struct slice verb = slice_split(&argument, ' ');
    bool is_mail = is_among(verb, "RETR TOP");
    pop3->in_list =
        accepted &&
        (is_mail || (!slice_trim(argument).length && is_among(verb, "CAPA LIST UIDL AUTH LANG")));
    if (accepted && is_mail)
        pop3->mail = mime_new(context, (struct file_owner){begin_message, pop3});
    if (accepted && is_among(verb, "STLS")) {
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
    }
    if (!pop3->in_list)
        end_transaction(pop3, context, true);
}

static void pop3_parse(void *state, struct proto_context *context, struct slice data)
{
    struct pop3 *pop3 = state;
    struct line line;
    while (!context->switched &&
           line_next(&pop3->lines[context->direction], context, &data, &line)) {
        if (context->direction == TO_CLIENT && pop3->in_list)
            read_list_line(pop3, context, line);
        else if (context->direction == TO_CLIENT && !line.continued)
            read_status(pop3, context, line);
        else if (!line.continued && line.text.length)
            read_command(pop3, context, line.text);
    }
    context->unread = data;
}

/* Outside a list, lost bytes hold a response, and it is no longer known which one comes next. */
static void pop3_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct pop3 *pop3 = state;
    struct line line;
    line_rest(&pop3->lines[context->direction], &line);
    if (context->direction == TO_SERVER)
        return;
    if (pop3->mail)
        mime_gap(pop3->mail, context, length);
    while (!pop3->in_list && pop3->waiting.length)
        end_transaction(pop3, context, false);
}

static void pop3_finish(void *state, struct proto_context *context)
{
    struct pop3 *pop3 = state;
    while (context->direction == TO_CLIENT && pop3->waiting.length)
        end_transaction(pop3, context, false);
}

static void *pop3_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct pop3));
}

static void pop3_close(void *state, struct pool *pool)
{
    struct pop3 *pop3 = state;
    bytes_free(&pop3->lines[TO_SERVER].held, pool);
    bytes_free(&pop3->lines[TO_CLIENT].held, pool);
    bytes_free(&pop3->waiting, pool);
    bytes_free(&pop3->response, pool);
    mime_free(pop3->mail, pool);
    pool_give(pool, pop3, sizeof *pop3);
}

/* Redis says a bare +OK too, but only when it is asked. */
static enum probe_result pop3_probe(const struct probe_input *input)
{
    static const char *const greetings[] = {"+ok ", "+ok\r"};
    return probe_words(input, TO_CLIENT, greetings, input->source_port == POP3_PORT ? 2 : 1);
}

static enum probe_result pop3_search(const struct probe_input *input)
{
    return input->source_port == POP3_PORT ? pop3_probe(input) : PROBE_NO;
}

static void describe_request(struct slice line, struct text *json)
{
    json_open_object(json, "request");
    bool is_secret = slice_equal(line, SASL_DATA);
    json_bytes(json, "command", is_secret ? line : slice_split(&line, ' '));
    json_open_array(json, "args");
    while (!is_secret && line.length)
        json_bytes(json, NULL, slice_split(&line, ' '));
    json_close_array(json);
    json_close_object(json);
}

static void describe_response(struct slice lines, struct text *json)
{
    struct slice header = slice_split(&lines, '\n');
    bool success = slice_starts_with(slice_split(&header, ' '), SLICE("+"));
    json_open_object(json, "response");
    json_bool(json, "success", success);
    json_string(json, "status", success ? "OK" : "ERR");
    json_bytes(json, "header", header);
    if (lines.length) {
        json_open_array(json, "data");
        while (lines.length)
            json_bytes(json, NULL, slice_split(&lines, '\n'));
        json_close_array(json);
    }
    json_close_object(json);
}

static void pop3_describe(const struct message *message, const struct proto_config *config,
                          struct text *json)
{
    const struct field *request = message_find(message, BUFFER_POP3_REQUEST);
    const struct field *response = message_find(message, BUFFER_POP3_RESPONSE);
    json_open_object(json, "pop3");
    if (request)
        describe_request(request->value, json);
    if (response)
        describe_response(response->value, json);
    json_close_object(json);
    email_describe(message, config, json);
}

const struct protocol protocol_pop3 = {
    .name = "pop3",
    .help = "POP3, with the attachments of its mail as files",
    .setting = "pop3",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_NO_TX_ID | TRAIT_KNOWN_BY_GREETING,
    .over_tcp = true,
    .usual_port = POP3_PORT,
    .first_bytes = BYTE_RANGES("++"),
    .probe = pop3_probe,
    .search = pop3_search,
    .open = pop3_open,
    .parse = pop3_parse,
    .gap = pop3_gap,
    .finish = pop3_finish,
    .close = pop3_close,
    .described = BUFFER_BIT(BUFFER_POP3_REQUEST) | EMAIL_DESCRIBED,
    .logged = BUFFER_BIT(BUFFER_POP3_RESPONSE),
    .describe = pop3_describe,
};
