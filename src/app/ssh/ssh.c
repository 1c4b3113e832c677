/* SSH, while it is in the clear: the banners, and the algorithm lists that HASSH is made from. */
#include "numbers/ssh.h"
#include "../tls/digest.h"
#include "wire/framing.h"
#include "wire/options.h"

enum { SSH_PORT = 22, MAX_BANNER = 256, MAX_OFFER_SIZE = 64 << 10, COOKIE_SIZE = 16 };
/* A header is the packet's length, the padding's length and the message's code. */
enum { HEADER_SIZE = 6, COUNTED_IN_HEADER = 2, CODE_OFFER = 20, CODE_NEW_KEYS = 21 };

enum ssh_phase { PHASE_BANNER, PHASE_LONG_LINE, PHASE_PACKETS, PHASE_ENCRYPTED, PHASE_LOST };

struct ssh_sender {
    struct bytes held, banner, algorithms;
    uint32_t offer_size; /* of the KEXINIT being gathered, or 0 */
    uint32_t to_skip;
    uint8_t phase;
    bool finished;
};

struct ssh_session {
    struct ssh_sender senders[2];
    bool logged;
};

enum { SSH_HANDLING, SSH_HASSH };

static const struct setting_row settings[] = {
    [SSH_HANDLING] =
        {"encryption-handling", SETTING_CHOICE, "default",
         "With `full`, raw rules go on after the key exchange. `default` does as TLS does",
         .choices = options_handlings},
    [SSH_HASSH] = {"hassh", SETTING_SWITCH, "auto",
                   "With `no`, events leave HASSH out. Rules still see it",
                   .choices = options_automatic},
    {0},
};

static bool ssh_configure(struct proto_config *config, const struct setting *node,
                          struct error *error)
{
    unsigned handling = 0, hassh = 0;
    bool read = setting_read_choice(node, &settings[SSH_HANDLING], &handling, error) &&
                setting_read_choice(node, &settings[SSH_HASSH], &hassh, error);
    config->own[APP_SSH][SSH_HANDLING] = handling;
    config->bypass_encrypted |= handling == HANDLING_BYPASS ? APP_BIT(APP_SSH) : 0;
    config->own[APP_SSH][SSH_HASSH] = hassh == SWITCH_NO; /* zeros leave it on */
    return read;
}

/* The buffers of HASSH, by direction. */
static const enum buffer hash_buffers[] = {BUFFER_SSH_HASSH, BUFFER_SSH_HASSH_SERVER};
static const enum buffer string_buffers[] = {BUFFER_SSH_HASSH_STRING,
                                             BUFFER_SSH_HASSH_SERVER_STRING};

static enum probe_result ssh_probe(const struct probe_input *input)
{
    if (slice_starts_with(input->data, SLICE("SSH-")))
        return PROBE_EITHER;
    return slice_starts_with(SLICE("SSH-"), input->data) ? PROBE_MORE : PROBE_NO;
}

/* SSH-version-software comments */
static bool split_banner(struct slice line, struct slice *version, struct slice *software)
{
    if (!slice_starts_with(line, SLICE("SSH-")))
        return false;
    line = slice_from(line, 4);
    if (slice_find_byte(line, '-') == SLICE_NOT_FOUND)
        return false;
    *version = slice_split(&line, '-');
    line = slice_split(&line, '\r');
    *software = slice_split(&line, ' ');
    return true;
}

static void add_described(const struct ssh_session *session, struct proto_context *context)
{
    for (size_t i = 0; i < COUNT_OF(session->senders); i++) {
        const struct ssh_sender *sender = &session->senders[i];
        message_add_known(context, BUFFER_SSH_BANNERS,
                          sender->banner.length ? bytes_slice(&sender->banner) : SLICE(""));
        message_add_known(context, BUFFER_SSH_ALGORITHMS,
                          sender->algorithms.length ? bytes_slice(&sender->algorithms) : SLICE(""));
    }
}

/* The banner is fresh until there are algorithms. */
static void announce(const struct ssh_session *session, struct proto_context *context)
{
    const struct ssh_sender *sender = &session->senders[context->direction];
    struct slice algorithms = bytes_slice(&sender->algorithms), version, software;
    uint8_t hash[MD5_TEXT_SIZE];
    message_begin(context, context->direction, 0);
    if (split_banner(bytes_slice(&sender->banner), &version, &software)) {
        (algorithms.length ? message_add_known : message_add)(context, BUFFER_SSH_PROTO, version);
        (algorithms.length ? message_add_known : message_add)(context, BUFFER_SSH_SOFTWARE,
                                                              software);
    }
    if (algorithms.length)
        message_add(context, string_buffers[context->direction], algorithms);
    if (algorithms.length && proto_wants(context, hash_buffers[context->direction])) {
        digest_md5_text(algorithms, hash);
        message_add(context, hash_buffers[context->direction], slice_of(hash, sizeof hash));
    }
    add_described(session, context);
    message_send(context, 0);
}

static void send_log(struct ssh_session *session, struct proto_context *context)
{
    if (session->logged || (session->senders[TO_SERVER].phase == PHASE_BANNER &&
                            session->senders[TO_CLIENT].phase == PHASE_BANNER))
        return;
    session->logged = true;
    proto_flush_anomalies(context);
    message_begin(context, TO_SERVER, 0);
    add_described(session, context);
    message_send(context, MESSAGE_LOG);
}

static bool append(struct ssh_sender *sender, struct proto_context *context, struct bytes *bytes,
                   struct slice more)
{
    if (framing_keep(bytes, context, more))
        return true;
    bytes->length = 0;
    sender->phase = PHASE_LOST;
    return false;
}

/* Takes the rest of a line, or as much of it as has come. True at its end. */
static bool take_line(struct slice *data, struct slice *piece)
{
    size_t end = slice_find_byte(*data, '\n');
    *piece = slice_split(data, '\n');
    return end != SLICE_NOT_FOUND;
}

static void parse_banner(struct ssh_session *session, struct proto_context *context,
                         struct slice *data)
{
    struct ssh_sender *sender = &session->senders[context->direction];
    struct slice piece, version, software;
    bool ended = take_line(data, &piece);
    if (!append(sender, context, &sender->banner,
                slice_head(piece, MAX_BANNER - sender->banner.length)))
        return;
    bool full = sender->banner.length == MAX_BANNER;
    if (!ended && !full)
        return;
    if (split_banner(bytes_slice(&sender->banner), &version, &software)) {
        if (full)
            proto_anomaly(context, COUNTER_SSH_LONG_BANNER);
        sender->phase = ended ? PHASE_PACKETS : PHASE_LONG_LINE;
        context->boundary = true;
        announce(session, context);
    } else if (ended) {
        /* A server may send other lines before its banner. */
        proto_anomaly(context, COUNTER_SSH_INVALID_BANNER);
        sender->banner.length = 0;
    }
}

/* HASSH joins the key exchanges and the sender's own ciphers, MACs and compressions. */
static void read_offer(struct ssh_session *session, struct proto_context *context,
                       struct slice offer)
{
    struct ssh_sender *sender = &session->senders[context->direction];
    struct slice lists[8];
    offer = slice_from(offer, COOKIE_SIZE);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        uint32_t length = 0;
        if (!cursor_be32(&offer, &length) || !cursor_take(&offer, length, &lists[i])) {
            proto_anomaly(context, COUNTER_SSH_INVALID_RECORD);
            return;
        }
    }
    bool joined = append(sender, context, &sender->algorithms, lists[0]);
    for (size_t i = 2 + context->direction; joined && i < COUNT_OF(lists); i += 2)
        joined = append(sender, context, &sender->algorithms, SLICE(";")) &&
                 append(sender, context, &sender->algorithms, lists[i]);
    if (joined)
        announce(session, context);
}

static bool wants_offer(const struct proto_context *context)
{
    return proto_wants(context, hash_buffers[context->direction]) ||
           proto_wants(context, string_buffers[context->direction]) ||
           proto_wants(context, BUFFER_SSH_ALGORITHMS);
}

static void read_header(struct ssh_session *session, struct proto_context *context,
                        struct slice header)
{
    struct ssh_sender *sender = &session->senders[context->direction];
    uint32_t length = load_be32(header.data);
    uint8_t code = header.data[HEADER_SIZE - 1];
    if (length < COUNTED_IN_HEADER) {
        proto_anomaly(context, COUNTER_SSH_INVALID_RECORD);
        sender->phase = PHASE_LOST;
    } else if (code == CODE_NEW_KEYS) {
        sender->phase = PHASE_ENCRYPTED;
    } else if (code != CODE_OFFER || sender->algorithms.length || !wants_offer(context)) {
        sender->to_skip = length - COUNTED_IN_HEADER;
    } else if (length > MAX_OFFER_SIZE) {
        proto_anomaly(context, COUNTER_SSH_LONG_KEX_RECORD);
        sender->to_skip = length - COUNTED_IN_HEADER;
    } else {
        sender->offer_size = length - COUNTED_IN_HEADER;
    }
}

static void parse_packet(struct ssh_session *session, struct proto_context *context,
                         struct slice *data)
{
    struct ssh_sender *sender = &session->senders[context->direction];
    struct slice unit;
    record_skip(data, &sender->to_skip);
    size_t size = sender->offer_size ? sender->offer_size : HEADER_SIZE;
    enum peek_result result = record_take(&sender->held, context, data, size, &unit);
    if (result == PEEK_FAILED) {
        sender->phase = PHASE_LOST;
    } else if (result == PEEK_READY && sender->offer_size) {
        sender->offer_size = 0;
        read_offer(session, context, unit);
    } else if (result == PEEK_READY) {
        read_header(session, context, unit);
    }
}

static void ssh_parse(void *state, struct proto_context *context, struct slice data)
{
    struct ssh_session *session = state;
    struct ssh_sender *sender = &session->senders[context->direction];
    for (struct slice skipped; data.length && sender->phase < PHASE_ENCRYPTED;) {
        if (sender->phase == PHASE_BANNER)
            parse_banner(session, context, &data);
        else if (sender->phase == PHASE_PACKETS)
            parse_packet(session, context, &data);
        else if (take_line(&data, &skipped))
            sender->phase = PHASE_PACKETS;
    }
    if (sender->phase == PHASE_LOST)
        counter_add(context->counters, COUNTER_SSH_LOST_BYTES, data.length);
    if (session->senders[TO_SERVER].phase == PHASE_ENCRYPTED &&
        session->senders[TO_CLIENT].phase == PHASE_ENCRYPTED) {
        send_log(session, context);
        uint64_t handling = context->config->own[APP_SSH][SSH_HANDLING];
        context->encrypted = handling == HANDLING_DEFAULT ? !context->config->inspect_encrypted
                                                          : handling != HANDLING_FULL;
    }
}

/* Packets have no mark to find them by, so only a gap inside a skipped one is survived. */
static void ssh_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct ssh_sender *sender = &((struct ssh_session *)state)->senders[context->direction];
    if (sender->offer_size) {
        sender->to_skip = sender->offer_size - sender->held.length;
        sender->offer_size = sender->held.length = 0;
    }
    if (length <= sender->to_skip)
        sender->to_skip -= (uint32_t)length;
    else if (sender->phase == PHASE_BANNER)
        sender->banner.length = 0;
    else if (sender->phase != PHASE_ENCRYPTED)
        sender->phase = PHASE_LOST;
}

static void ssh_finish(void *state, struct proto_context *context)
{
    struct ssh_session *session = state;
    session->senders[context->direction].finished = true;
    if (session->senders[direction_opposite(context->direction)].finished)
        send_log(session, context);
}

static void *ssh_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct ssh_session));
}

static void ssh_close(void *state, struct pool *pool)
{
    struct ssh_session *session = state;
    for (size_t i = 0; i < COUNT_OF(session->senders); i++) {
        bytes_free(&session->senders[i].held, pool);
        bytes_free(&session->senders[i].banner, pool);
        bytes_free(&session->senders[i].algorithms, pool);
    }
    pool_give(pool, session, sizeof *session);
}

static void ssh_describe(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    static const char *const senders[] = {"client", "server"};
    const struct field *banner = NULL, *algorithms = NULL;
    if (!message_find(message, BUFFER_SSH_BANNERS))
        return;
    json_open_object(json, "ssh");
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        struct slice version, software;
        banner = message_next(message, BUFFER_SSH_BANNERS, banner);
        algorithms = message_next(message, BUFFER_SSH_ALGORITHMS, algorithms);
        if (!banner || !split_banner(banner->value, &version, &software))
            continue;
        json_open_object(json, senders[i]);
        json_bytes(json, "proto_version", version);
        if (software.length)
            json_bytes(json, "software_version", software);
        if (algorithms && algorithms->value.length && !config->own[APP_SSH][SSH_HASSH])
            json_md5_object(json, "hassh", algorithms->value);
        json_close_object(json);
    }
    json_close_object(json);
}

const struct protocol protocol_ssh = {
    .name = "ssh",
    .passed_over = COUNTER_SSH_LOST_BYTES,
    .help = "SSH, up to the end of its key exchange",
    .setting = "ssh",
    .settings = settings,
    .configure = ssh_configure,
    .over_tcp = true,
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_PROBES_BOTH_SIDES,
    .usual_port = SSH_PORT,
    .first_bytes = BYTE_RANGES("SS"),
    .probe = ssh_probe,
    .signs = {.client = SIGNS("SSH-"), .server = SIGNS("SSH-")},
    .open = ssh_open,
    .parse = ssh_parse,
    .gap = ssh_gap,
    .finish = ssh_finish,
    .close = ssh_close,
    .described = BUFFER_BIT(BUFFER_SSH_BANNERS),
    .logged = BUFFER_BIT(BUFFER_SSH_ALGORITHMS),
    .describe = ssh_describe,
};
