#include "mime.h"

#include "numbers/email.h"
#include "wire/parameter.h"

enum {
    MAX_HEADER = 16 << 10,
    MAX_LIST = 16 << 10,
    MAX_NAME = 255,
    MAX_BOUNDARY = 254,
    MAX_PROPER_LINE = 998,
};

static const char *const header_names[MAIL_HEADERS] = {"from", "to", "subject", "cc"};
static const enum buffer header_buffers[MAIL_CC] = {BUFFER_EMAIL_FROM, BUFFER_EMAIL_TO,
                                                    BUFFER_EMAIL_SUBJECT};

struct mime *mime_new(struct proto_context *context, struct file_owner owner)
{
    struct mime *mime = framing_new(context, sizeof *mime);
    if (mime)
        mime->owner = owner;
    return mime;
}

void mime_free(struct mime *mime, struct pool *pool)
{
    if (!mime)
        return;
    for (unsigned i = 0; i < MAIL_HEADERS; i++)
        bytes_free(&mime->headers[i], pool);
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

static struct slice summarise(const struct mime *mime, struct arena *scratch, bool ended)
{
    struct slice status = ended ? SLICE("PARSE_DONE\n") : SLICE("BODY_STARTED\n");
    struct slice pieces[] = {status, bytes_slice(&mime->headers[MAIL_CC]), SLICE("\n"),
                             bytes_slice(&mime->attachments)};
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
    for (unsigned i = 0; i < COUNT_OF(header_buffers); i++)
        if (mime->headers_seen & 1U << i)
            message_add_known(context, header_buffers[i], bytes_slice(&mime->headers[i]));
    if (proto_wants(context, BUFFER_EMAIL_SUMMARY))
        message_add_known(context, BUFFER_EMAIL_SUMMARY, summarise(mime, context->scratch, ended));
}

static void announce_headers(struct mime *mime, struct proto_context *context)
{
    mime->past_headers = true;
    mime->owner.begin_message(mime->owner.owner, context);
    for (unsigned i = 0; i < COUNT_OF(header_buffers); i++)
        context->message.fresh |= context->message.present & BUFFER_BIT(header_buffers[i]);
    message_send(context, 0);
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
    if (slice_starts_with_nocase(type, SLICE("multipart/")))
        read_parameter(value, SLICE("boundary"), &mime->boundary, context);
    if (!mime->named_by_disposition)
        read_parameter(value, SLICE("name"), &mime->name, context);
}

static void keep_mail_header(struct mime *mime, struct proto_context *context, struct slice name,
                             struct slice value)
{
    for (unsigned i = 0; i < MAIL_HEADERS; i++) {
        if (!(mime->headers_seen & 1U << i) &&
            slice_equal_nocase(name, slice_of_string(header_names[i]))) {
            mime->headers_seen |= (uint8_t)(1U << i);
            framing_replace(&mime->headers[i], context, value);
        }
    }
}

static void end_header(struct mime *mime, struct proto_context *context)
{
    struct slice value = bytes_slice(&mime->header);
    struct slice name = slice_trim(slice_split(&value, ':'));
    value = slice_trim(value);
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
    mime->in_body = mime->is_message = mime->named_by_disposition = false;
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

void mime_line(struct mime *mime, struct proto_context *context, struct line line)
{
    if (line.text.length > MAX_PROPER_LINE && !mime->long_line) {
        mime->long_line = true;
        proto_anomaly(context, COUNTER_SMTP_LONG_LINE);
    }
    if (!line.continued && read_boundary(mime, context, line.text))
        return;
    if (!mime->in_body &&
        (read_header_line(mime, context, line) || read_boundary(mime, context, line.text)))
        return;
    if (file_wants_more(mime->file)) {
        uint8_t decoded[DECODED_MAX];
        size_t length = transfer_decode(&mime->decoder, line, decoded);
        file_add(mime->file, context, mime->owner, slice_of(decoded, length));
    }
}

void mime_gap(struct mime *mime, struct proto_context *context, uint64_t length)
{
    file_gap(mime->file, context, mime->owner, length);
    mime->decoder = (struct transfer_decoder){.encoding = mime->decoder.encoding};
}

void mime_end(struct mime *mime, struct proto_context *context, bool whole)
{
    if (mime->decoder.owed_ending)
        mime_line(mime, context, (struct line){.continued = true});
    end_part(mime, context, whole);
}
