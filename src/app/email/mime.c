#include "mime.h"

#include "options.h"
#include "wire/parameter.h"

enum {
    MAX_HEADER = 16 << 10,
    MAX_HEADERS = 64 << 10,
    MAX_HEADER_NAME = 256,
    MAX_LIST = 16 << 10,
    MAX_NAME = 255,
    MAX_BOUNDARY = 254,
    MAX_PROPER_LINE = 998,
    MAX_ENCODED_LINE = 76,
};

static const struct {
    const char *name;
    enum buffer buffer;
} header_buffers[] = {
    {"from", BUFFER_EMAIL_FROM},         {"to", BUFFER_EMAIL_TO},
    {"subject", BUFFER_EMAIL_SUBJECT},   {"cc", BUFFER_EMAIL_CC},
    {"date", BUFFER_EMAIL_DATE},         {"message-id", BUFFER_EMAIL_MESSAGE_ID},
    {"x-mailer", BUFFER_EMAIL_X_MAILER}, {"received", BUFFER_EMAIL_RECEIVED},
};

struct mime *mime_new(struct proto_context *context, struct file_owner owner)
{
    struct mime *mime = framing_new(context, sizeof *mime);
    if (!mime)
        return NULL;
    mime->owner = owner;
    mime->digests_body = proto_wants(context, BUFFER_EMAIL_BODY_MD5) ||
                         mail_option(context->config, MAIL_DIGESTS_BODY);
    md5_begin(&mime->body_digest);
    if (mail_option(context->config, MAIL_RAW_FILE))
        mime->whole = file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                                SLICE("rawmsg"), 0);
    return mime;
}

void mime_free(struct mime *mime, struct pool *pool)
{
    if (!mime)
        return;
    bytes_free(&mime->headers, pool);
    urls_free(&mime->urls, pool);
    file_free(mime->whole, pool);
    bytes_free(&mime->attachments, pool);
    bytes_free(&mime->boundaries, pool);
    bytes_free(&mime->header, pool);
    bytes_free(&mime->name, pool);
    bytes_free(&mime->boundary, pool);
    file_free(mime->file, pool);
    pool_give(pool, mime, sizeof *mime);
}

void mail_list_add(struct bytes *list, struct proto_context *context, struct slice item)
{
    if (list->length + item.length >= MAX_LIST)
        counter_bump(context->counters, COUNTER_SMTP_LONG_LIST);
    else if (framing_keep(list, context, item))
        framing_keep(list, context, SLICE("\n"));
}

bool mail_next_header(struct slice *headers, const char *name, struct slice *value)
{
    while (headers->length) {
        *value = slice_split(headers, '\n');
        if (slice_equal_nocase(slice_split(value, ':'), slice_of_string(name)))
            return true;
    }
    return false;
}

static struct slice summarise(const struct mime *mime, struct arena *scratch, bool ended)
{
    struct slice status = ended || mime->complete ? SLICE("PARSE_DONE ") : SLICE("BODY_STARTED ");
    struct slice pieces[] = {status,
                             slice_of(mime->body_md5, mime->has_body_md5 ? MD5_TEXT_SIZE : 0),
                             SLICE("\n"), bytes_slice(&mime->attachments)};
    uint8_t *summary = arena_take(scratch, status.length + pieces[1].length + 1 + pieces[3].length);
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        if (pieces[i].length)
            memcpy(summary + length, pieces[i].data, pieces[i].length);
        length += pieces[i].length;
    }
    return slice_of(summary, length);
}

void mime_add_known(const struct mime *mime, struct proto_context *context, bool ended)
{
    for (unsigned i = 0; i < COUNT_OF(header_buffers); i++) {
        enum buffer buffer = header_buffers[i].buffer;
        struct slice rest = proto_wants(context, buffer) ? bytes_slice(&mime->headers) : SLICE("");
        for (struct slice value; mail_next_header(&rest, header_buffers[i].name, &value);) {
            message_add_known(context, buffer, value);
            if (buffer != BUFFER_EMAIL_RECEIVED)
                break;
        }
    }
    if (mime->headers.length)
        message_add_known(context, BUFFER_EMAIL_HEADERS, bytes_slice(&mime->headers));
    /* The last comes first, as in Suricata's events. */
    for (struct slice rest = bytes_slice(&mime->urls.found); rest.length;) {
        struct slice url = line_last(rest);
        message_add_known(context, BUFFER_EMAIL_URL, url);
        rest.length -= MIN_OF(url.length + 1, rest.length);
    }
    if (mime->has_body_md5)
        message_add_known(context, BUFFER_EMAIL_BODY_MD5, slice_of(mime->body_md5, MD5_TEXT_SIZE));
    if (proto_wants(context, BUFFER_EMAIL_SUMMARY))
        message_add_known(context, BUFFER_EMAIL_SUMMARY, summarise(mime, context->scratch, ended));
}

static void announce(struct mime *mime, struct proto_context *context, buffer_set fresh)
{
    mime->owner.begin_message(mime->owner.owner, context);
    context->message.fresh |= context->message.present & fresh;
    message_send(context, 0);
}

static void announce_headers(struct mime *mime, struct proto_context *context)
{
    buffer_set fresh = 0;
    for (unsigned i = 0; i < COUNT_OF(header_buffers); i++)
        fresh |= BUFFER_BIT(header_buffers[i].buffer);
    mime->past_headers = true;
    announce(mime, context, fresh);
}

/* Joins the pieces of RFC 2231 (name*0, name*1), and leaves them encoded. Empty values count as
 * absent, and `target` is then left alone. */
static bool read_parameter(struct slice parameters, struct slice name, struct bytes *target,
                           struct proto_context *context)
{
    bool found = false;
    for (struct slice key, value; parameter_next(&parameters, &key, &value);) {
        if (!value.length || !slice_starts_with_nocase(key, name))
            continue;
        if (key.length == name.length) {
            framing_replace(target, context, value);
            return true;
        }
        if (key.data[name.length] == '*') {
            target->length = found ? target->length : 0;
            framing_keep(target, context, value);
            found = true;
        }
    }
    return found;
}

static void read_content_type(struct mime *mime, struct proto_context *context, struct slice value)
{
    struct slice type = slice_trim(slice_split(&value, ';'));
    mime->is_message = slice_equal_nocase(type, SLICE("message/rfc822")) ||
                       slice_equal_nocase(type, SLICE("message/global"));
    mime->is_opaque = !slice_starts_with_nocase(type, SLICE("text/"));
    if (slice_starts_with_nocase(type, SLICE("multipart/")))
        read_parameter(value, SLICE("boundary"), &mime->boundary, context);
    if (!mime->named_by_disposition)
        read_parameter(value, SLICE("name"), &mime->name, context);
}

static void keep_mail_header(struct mime *mime, struct proto_context *context, struct slice name,
                             struct slice value)
{
    if (mime->headers.length + name.length + value.length >= MAX_HEADERS) {
        counter_bump(context->counters, COUNTER_SMTP_LONG_LIST);
        return;
    }
    const struct slice pieces[] = {name, SLICE(":"), value, SLICE("\n")};
    for (size_t i = 0; name.length && i < COUNT_OF(pieces); i++)
        framing_keep(&mime->headers, context, pieces[i]);
}

static void end_header(struct mime *mime, struct proto_context *context)
{
    struct slice value = bytes_slice(&mime->header);
    struct slice name = slice_trim(slice_split(&value, ':'));
    value = slice_trim(value);
    if (name.length > MAX_HEADER_NAME)
        proto_anomaly(context, COUNTER_SMTP_LONG_HEADER_NAME);
    if (slice_equal_nocase(name, SLICE("content-type"))) {
        read_content_type(mime, context, value);
    } else if (slice_equal_nocase(name, SLICE("content-disposition"))) {
        mime->named_by_disposition |=
            read_parameter(value, SLICE("filename"), &mime->name, context);
    } else if (slice_equal_nocase(name, SLICE("content-transfer-encoding"))) {
        if (slice_starts_with_nocase(value, SLICE("base64")))
            mime->decoder.encoding = ENCODING_BASE64;
        else if (slice_starts_with_nocase(value, SLICE("quoted-printable")))
            mime->decoder.encoding = ENCODING_QUOTED_PRINTABLE;
    } else if (!mime->past_headers) {
        keep_mail_header(mime, context, name, value);
    }
    mime->header.length = 0;
}

static void begin_part(struct mime *mime)
{
    mime->in_body = mime->is_message = mime->named_by_disposition = mime->is_opaque = false;
    mime->name.length = mime->boundary.length = 0;
    mime->decoder = (struct transfer_decoder){0};
}

static void open_multipart(struct mime *mime, struct proto_context *context)
{
    if (mime->boundary.length > MAX_BOUNDARY)
        proto_anomaly(context, COUNTER_SMTP_LONG_BOUNDARY);
    mime->boundaries.length = mime->boundary_ends[mime->depth];
    struct slice boundary = slice_head(slice_trim(bytes_slice(&mime->boundary)), MAX_BOUNDARY);
    if (mime->depth == MIME_MAX_DEPTH)
        counter_bump(context->counters, COUNTER_SMTP_TOO_DEEP);
    else if (framing_keep(&mime->boundaries, context, boundary))
        mime->boundary_ends[++mime->depth] = (uint16_t)mime->boundaries.length;
}

static void open_attachment(struct mime *mime, struct proto_context *context)
{
    if (mime->name.length > MAX_NAME)
        proto_anomaly(context, COUNTER_SMTP_LONG_FILE_NAME);
    struct slice name = slice_head(bytes_slice(&mime->name), MAX_NAME);
    mail_list_add(&mime->attachments, context, name);
    if (!mime->whole)
        mime->file = file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA), name,
                               mime->attachment_count++);
}

static void begin_body(struct mime *mime, struct proto_context *context)
{
    end_header(mime, context);
    if (!mime->past_headers)
        announce_headers(mime, context);
    mime->in_body = true;
    if (mime->boundary.length)
        open_multipart(mime, context);
    else if (mime->is_message && mime->decoder.encoding == ENCODING_NONE)
        begin_part(mime);
    else if (mime->name.length)
        open_attachment(mime, context);
}

static void end_part(struct mime *mime, struct proto_context *context, bool whole)
{
    if (!mime->in_body)
        begin_body(mime, context);
    if (mime->decoder.invalid)
        proto_anomaly(context, mime->decoder.encoding == ENCODING_BASE64
                                   ? COUNTER_SMTP_INVALID_BASE64
                                   : COUNTER_SMTP_INVALID_QUOTED);
    urls_add_text(&mime->urls, context, SLICE(" "));
    file_close(mime->file, context, mime->owner, whole);
    mime->file = NULL;
    begin_part(mime);
}

/* False if the line is no boundary. An outer boundary also ends the multiparts inside it. */
static bool read_boundary(struct mime *mime, struct proto_context *context, struct slice text)
{
    if (!slice_starts_with(text, SLICE("--")))
        return false;
    text = slice_from(slice_trim(text), 2);
    for (uint8_t depth = mime->depth; depth > 0; depth--) {
        struct slice boundary =
            slice_from(slice_head(bytes_slice(&mime->boundaries), mime->boundary_ends[depth]),
                       mime->boundary_ends[depth - 1]);
        if (!slice_starts_with(text, boundary))
            continue;
        struct slice rest = slice_from(text, boundary.length);
        if (boundary.length == MAX_BOUNDARY && rest.length >= 2)
            rest = slice_from(rest, rest.length - 2);
        bool closing = slice_equal(rest, SLICE("--"));
        if (rest.length && !closing && boundary.length < MAX_BOUNDARY)
            continue;
        mime->complete |= closing && depth == 1;
        end_part(mime, context, true);
        mime->depth = (uint8_t)(depth - closing);
        mime->in_body = closing;
        return true;
    }
    return false;
}

static void add_to_header(struct mime *mime, struct proto_context *context, struct slice text)
{
    size_t room = MAX_HEADER - mime->header.length;
    if (room && text.length >= room)
        proto_anomaly(context, COUNTER_SMTP_LONG_HEADER);
    framing_keep(&mime->header, context, slice_head(text, room));
}

/* False if the line is no header, and so the first of the body. */
static bool read_header_line(struct mime *mime, struct proto_context *context, struct line line)
{
    if (line.continued || (line.text.length && ascii_is_space(line.text.data[0]))) {
        add_to_header(mime, context, line.text);
    } else if (!line.text.length) {
        begin_body(mime, context);
    } else if (slice_find_byte(line.text, ':') != SLICE_NOT_FOUND) {
        end_header(mime, context);
        add_to_header(mime, context, line.text);
    } else if (mime->name.length || mime->boundary.length || mime->header.length) {
        proto_anomaly(context, COUNTER_SMTP_MALFORMED_MAIL);
        begin_body(mime, context);
        return false;
    }
    return true;
}

static void read_body_line(struct mime *mime, struct proto_context *context, struct line line)
{
    if (mime->decoder.encoding != ENCODING_NONE && line.text.length > MAX_ENCODED_LINE &&
        !mime->long_encoded_line) {
        mime->long_encoded_line = true;
        proto_anomaly(context, COUNTER_SMTP_LONG_ENCODED_LINE);
    }
    bool has_urls = !mime->is_opaque && !mime->name.length &&
                    proto_wants(context, BUFFER_EMAIL_URL) &&
                    !mail_option(context->config, MAIL_WITHOUT_URLS);
    if (!has_urls && !file_wants_more(mime->file))
        return;
    uint8_t room[DECODED_MAX];
    struct slice decoded = slice_of(room, transfer_decode(&mime->decoder, line, room));
    if (has_urls)
        urls_add_text(&mime->urls, context, decoded);
    else
        file_add(mime->file, context, mime->owner, decoded);
}

static void take_raw_line(struct mime *mime, struct proto_context *context, struct line line)
{
    const struct slice pieces[] = {line.text, slice_from(SLICE("\r\n"), 2U - line.ending)};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        if (mime->digests_body && mime->past_headers && pieces[i].length)
            md5_add(&mime->body_digest, pieces[i]);
        file_add(mime->whole, context, mime->owner, pieces[i]);
    }
}

void mime_line(struct mime *mime, struct proto_context *context, struct line line)
{
    if (line.text.length > MAX_PROPER_LINE && !mime->long_line) {
        mime->long_line = true;
        proto_anomaly(context, COUNTER_SMTP_LONG_LINE);
    }
    if (UNLIKELY(mime->digests_body || mime->whole))
        take_raw_line(mime, context, line);
    if (!line.continued && read_boundary(mime, context, line.text))
        return;
    if (mime->in_body ||
        !(read_header_line(mime, context, line) || read_boundary(mime, context, line.text)))
        read_body_line(mime, context, line);
}

bool mime_unstuff(struct mime *mime, struct line *line)
{
    if (line->continued || !slice_starts_with(line->text, SLICE(".")))
        return true;
    line->text = slice_from(line->text, 1);
    if (!line->text.length && line->ending)
        return false;
    if (mime && mime->digests_body && mime->past_headers)
        md5_add(&mime->body_digest, SLICE("."));
    return true;
}

void mime_gap(struct mime *mime, struct proto_context *context, uint64_t length)
{
    file_gap(mime->file, context, mime->owner, length);
    file_gap(mime->whole, context, mime->owner, length);
    mime->digests_body = false;
    mime->decoder = (struct transfer_decoder){.encoding = mime->decoder.encoding};
}

void mime_end(struct mime *mime, struct proto_context *context, bool whole)
{
    /* The break before the closing dot is no more data than that before a boundary. */
    if (mime->decoder.owed_ending && !whole)
        mime_line(mime, context, (struct line){.continued = true});
    end_part(mime, context, whole);
    file_close(mime->whole, context, mime->owner, whole);
    mime->whole = NULL;
    mime->has_body_md5 = mime->digests_body && whole;
    if (mime->has_body_md5)
        md5_end_as_text(&mime->body_digest, mime->body_md5);
    if (mime->urls.count || mime->has_body_md5)
        announce(mime, context, BUFFER_BIT(BUFFER_EMAIL_URL) | BUFFER_BIT(BUFFER_EMAIL_BODY_MD5));
}
