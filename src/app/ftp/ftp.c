/* The lines of the control connection, and the transfers that they announce. */
#include "ftp.h"
#include "numbers/ftp.h"
#include "numbers/tls.h"

enum { FTP_PORT = 21 };
enum {
    REPLY_FIRST_FINAL = 200,
    REPLY_GREETING = 220,
    REPLY_PASSIVE = 227,
    REPLY_EXTENDED_PASSIVE = 229,
    REPLY_TLS_READY = 234,
};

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

static void announce_transfer(struct ftp *ftp, struct proto_context *context, struct slice verb,
                              struct slice name)
{
    static const struct transfer {
        char verb[5];
        uint8_t direction;
    } transfers[] = {
        {"RETR", TO_CLIENT}, {"STOR", TO_SERVER}, {"APPE", TO_SERVER}, {"STOU", TO_SERVER},
        {"LIST", TO_CLIENT}, {"NLST", TO_CLIENT}, {"MLSD", TO_CLIENT},
    };
    bool needs_name = slice_equal(verb, SLICE("RETR")) || slice_equal(verb, SLICE("STOR"));
    if (needs_name && !ftp->data_port)
        proto_anomaly(context, COUNTER_FTP_FILE_BEFORE_PORT);
    else if (needs_name && !name.length)
        proto_anomaly(context, COUNTER_FTP_FILE_WITHOUT_NAME);
    for (size_t i = 0; ftp->data_port && i < COUNT_OF(transfers); i++) {
        if (!slice_equal(verb, slice_of_string(transfers[i].verb)))
            continue;
        struct expectation expectation = {
            .port = ftp->data_port,
            .app = APP_FTP_DATA,
            .direction = transfers[i].direction,
            .command_length = (uint8_t)verb.length,
            .name_length = (uint8_t)MIN_OF(name.length, sizeof expectation.name),
        };
        if (name.length > expectation.name_length)
            counter_bump(context->counters, COUNTER_FTP_LONG_FILE_NAME);
        memcpy(expectation.command, verb.data, verb.length);
        if (name.length)
            memcpy(expectation.name, name.data, expectation.name_length);
        context->expect(context, &expectation);
    }
}

static void read_command(struct ftp *ftp, struct proto_context *context, struct slice text,
                         bool cut)
{
    /* ABOR may come after Telnet's interrupt and synchronise sequences. */
    while (text.length && text.data[0] >= 0xf0)
        text = slice_from(text, 1);
    text = slice_trim(text);
    struct slice verb = slice_head(slice_split(&text, ' '), FTP_MAX_VERB);
    struct ftp_command *command = verb.length ? ftp_command_begin(ftp, context, false) : NULL;
    if (cut)
        proto_anomaly(context, COUNTER_FTP_LONG_COMMAND);
    if (!command)
        return;
    for (size_t i = 0; i < verb.length; i++) {
        uint8_t lower = ascii_lower(verb.data[i]);
        command->verb[command->verb_length++] =
            lower >= 'a' && lower <= 'z' ? lower - ('a' - 'A') : lower;
    }
    verb = ftp_verb(command);
    command->truncated[TO_SERVER] = cut;
    command->port = port_of_command(verb, text);
    if (command->port)
        ftp->data_port = command->port;
    ftp->asked_for_tls |= slice_equal(verb, SLICE("AUTH"));
    announce_transfer(ftp, context, verb, text);
    ftp_command_send(command, context, text);
}

static void read_reply(struct ftp *ftp, struct proto_context *context, struct slice text, bool cut)
{
    unsigned code = line_reply_code(text);
    /* A hasty client's first command may come before the greeting. */
    bool unasked = !ftp->first || (!ftp->greeted && code == REPLY_GREETING);
    ftp->greeted = true;
    if (cut)
        proto_anomaly(context, COUNTER_FTP_LONG_REPLY);
    struct ftp_command *command = unasked ? ftp_command_begin(ftp, context, true) : ftp->first;
    if (!command)
        return;
    command->truncated[TO_CLIENT] |= cut;
    while (text.length && ascii_is_space(text.data[text.length - 1]))
        text.length--;
    ftp_command_reply(ftp, context, text);
    if (ftp->open_code && code != ftp->open_code)
        return;
    ftp->open_code = slice_starts_with(slice_from(text, 3), SLICE("-")) ? (uint16_t)code : 0;
    uint16_t port = port_of_reply(text);
    if (port) {
        ftp->data_port = command->port = port;
        command->passive = true;
    }
    if (ftp->open_code || (code && code < REPLY_FIRST_FINAL))
        return;
    ftp_command_end(ftp, context);
    if (code == REPLY_TLS_READY && ftp->asked_for_tls) {
        ftp->asked_for_tls = false;
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
    }
}

/* Joins the pieces of a long line, and reads it when it ends or reaches the limit. */
static void read_piece(struct ftp *ftp, struct proto_context *context, struct line line)
{
    struct ftp_side *side = &ftp->sides[context->direction];
    uint64_t setting = context->config->own[APP_FTP][FTP_LONGEST_LINE];
    size_t longest = setting ? setting : LINE_PIECE;
    if (line.continued && side->cut)
        return;
    if (!line.continued)
        side->long_line.length = 0;
    if (line.continued || !line.ending) {
        framing_keep(&side->long_line, context, line.text);
        line.text = bytes_slice(&side->long_line);
    }
    side->cut = line.text.length >= longest;
    if (side->cut || line.ending)
        (context->direction == TO_SERVER ? read_command : read_reply)(
            ftp, context, slice_head(line.text, longest), side->cut);
}

static void ftp_parse(void *state, struct proto_context *context, struct slice data)
{
    struct ftp *ftp = state;
    struct line line;
    while (!context->switched &&
           line_next(&ftp->sides[context->direction].reader, context, &data, &line))
        read_piece(ftp, context, line);
    if (context->switched)
        context->unread = data;
}

static void ftp_gap(void *state, struct proto_context *context, uint64_t length)
{
    (void)length;
    struct ftp *ftp = state;
    struct line line;
    line_rest(&ftp->sides[context->direction].reader, &line);
    ftp->open_code = 0;
    /* Their replies may be lost, and then later ones would go to the wrong commands. */
    while (context->direction == TO_CLIENT && ftp->command_count > 1)
        ftp_command_end(ftp, context);
}

static void ftp_finish(void *state, struct proto_context *context)
{
    struct ftp *ftp = state;
    ftp->server_finished |= context->direction == TO_CLIENT;
    while (ftp->server_finished && ftp->first)
        ftp_command_end(ftp, context);
}

static void *ftp_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct ftp));
}

static void ftp_close(void *state, struct pool *pool)
{
    struct ftp *ftp = state;
    for (size_t i = 0; i < COUNT_OF(ftp->sides); i++) {
        bytes_free(&ftp->sides[i].reader.held, pool);
        bytes_free(&ftp->sides[i].long_line, pool);
    }
    while (ftp->first)
        ftp_command_drop(ftp, pool);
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

static const struct setting_row settings[] = {
    [FTP_MOST_COMMANDS] = {"max-tx", SETTING_NUMBER, "1024", "Commands that may wait for a reply",
                           .least = 1, .most = 32768},
    [FTP_LONGEST_LINE] = {"max-line-length", SETTING_SIZE, "4kb",
                          "A longer command or line of a reply is cut", .least = 32,
                          .most = 1 << 20},
    {0},
};

static bool ftp_configure(struct proto_config *config, const struct setting *node,
                          struct error *error)
{
    for (size_t i = 0; settings[i].key; i++)
        if (!setting_read_number(node, &settings[i], &config->own[APP_FTP][i], error))
            return false;
    return true;
}

const struct protocol protocol_ftp = {
    .name = "ftp",
    .help = "FTP's control connection",
    .setting = "ftp",
    .over_tcp = true,
    .traits = TRAIT_GUIDES_TRACKING,
    .usual_port = FTP_PORT,
    .settings = settings,
    .configure = ftp_configure,
    .probe = ftp_probe,
    .signs = {.client = SIGNS("USER |FEAT|AUTH TLS"), .server = SIGNS("220 (")},
    .search = ftp_search,
    .open = ftp_open,
    .parse = ftp_parse,
    .gap = ftp_gap,
    .finish = ftp_finish,
    .close = ftp_close,
    .described = BUFFER_BIT(BUFFER_FTP_COMMAND) | BUFFER_BIT(BUFFER_FTP_COMMAND_DATA) |
                 BUFFER_BIT(BUFFER_FTP_COMPLETION_CODE) | BUFFER_BIT(BUFFER_FTP_REPLY) |
                 BUFFER_BIT(BUFFER_FTP_DYNAMIC_PORT) | BUFFER_BIT(BUFFER_FTP_MODE) |
                 BUFFER_BIT(BUFFER_FTP_TRUNCATED),
    .describe = ftp_describe,
};
