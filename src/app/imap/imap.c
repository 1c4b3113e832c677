/* IMAP is recognised, and followed only as far as STARTTLS (RFC 9051, 6.2.1). */
#include "numbers/imap.h"
#include "numbers/tls.h"
#include "sounder/preamble.h"
#include "wire/framing.h"

enum { IMAP_PORT = 143, LONGEST_OPENING = 8 << 10 };

/* STARTTLS comes before the login, so only the start of a connection is kept. */
struct imap {
    struct bytes sent[2];
    bool past_opening;
};

static bool imap_agreed(struct slice client, struct slice server)
{
    struct slice command = line_last(client), reply = line_last(server);
    struct slice tag = slice_split(&command, ' ');
    return slice_equal_nocase(command, SLICE("starttls")) &&
           slice_equal(slice_split(&reply, ' '), tag) &&
           slice_equal_nocase(slice_split(&reply, ' '), SLICE("ok"));
}

const struct upgrade upgrade_imap = {imap_agreed};

static void forget_opening(struct imap *imap, struct pool *pool)
{
    bytes_free(&imap->sent[TO_SERVER], pool);
    bytes_free(&imap->sent[TO_CLIENT], pool);
    imap->past_opening = true;
}

static void imap_parse(void *state, struct proto_context *context, struct slice data)
{
    struct imap *imap = state;
    struct bytes *sent = &imap->sent[context->direction];
    while (data.length && !imap->past_opening && !context->switched) {
        size_t end = slice_find_byte(data, '\n');
        struct slice line = slice_head(data, end == SLICE_NOT_FOUND ? data.length : end + 1);
        data = slice_from(data, line.length);
        if (sent->length + line.length > LONGEST_OPENING || !framing_keep(sent, context, line)) {
            forget_opening(imap, context->pool);
        } else if (context->direction == TO_CLIENT &&
                   imap_agreed(bytes_slice(&imap->sent[TO_SERVER]), bytes_slice(sent))) {
            context->switched = context->tentative = true;
            context->next_app = APP_TLS;
            context->unread = data;
        }
    }
}

static void *imap_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct imap));
}

static void imap_close(void *state, struct pool *pool)
{
    forget_opening(state, pool);
    pool_give(pool, state, sizeof(struct imap));
}

static enum probe_result imap_probe(const struct probe_input *input)
{
    static const char *const greetings[] = {"* ok ", "* preauth ", "* capability "};
    return probe_words(input, TO_CLIENT, greetings, COUNT_OF(greetings));
}

const struct protocol protocol_imap = {
    .name = "imap",
    .help = "IMAP, which is only recognised",
    .setting = "imap",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_KNOWN_BY_GREETING,
    .over_tcp = true,
    .usual_port = IMAP_PORT,
    .first_bytes = BYTE_RANGES("**"),
    .probe = imap_probe,
    .open = imap_open,
    .parse = imap_parse,
    .close = imap_close,
};
