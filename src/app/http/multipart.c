#include "multipart.h"

#include "config.h"
#include "wire/framing.h"
#include "wire/parameter.h"

enum place { IN_CONTENT, IN_BOUNDARY_LINE, IN_HEADERS };

struct multipart {
    struct bytes held; /* a line that is cut, or content that may begin a delimiter */
    struct file *file;
    uint32_t *parts;
    uint32_t searched; /* bytes of `held` that have no line end */
    uint8_t place;
    /* The line end before the content is held too, since it may begin the next delimiter. */
    bool leading_line_end;
    uint8_t delimiter_length;
    uint8_t delimiter[sizeof "\n--" + MULTIPART_MAX_BOUNDARY];
};

struct multipart *multipart_new(struct proto_context *context, struct slice boundary,
                                uint32_t *parts)
{
    struct multipart *multipart = framing_new(context, sizeof *multipart);
    if (!multipart || !framing_keep(&multipart->held, context, SLICE("\n"))) {
        multipart_free(multipart, context->pool);
        return NULL;
    }
    struct slice opening = SLICE("\n--");
    if (boundary.length > MULTIPART_MAX_BOUNDARY)
        proto_anomaly(context, COUNTER_HTTP_MULTIPART_BOUNDARY_TOO_LONG);
    boundary = slice_head(boundary, MULTIPART_MAX_BOUNDARY);
    memcpy(multipart->delimiter, opening.data, opening.length);
    memcpy(multipart->delimiter + opening.length, boundary.data, boundary.length);
    multipart->delimiter_length = (uint8_t)(opening.length + boundary.length);
    multipart->parts = parts;
    return multipart;
}

static struct slice without_leading_line_end(struct multipart *multipart, struct slice content)
{
    if (!multipart->leading_line_end || !content.length)
        return content;
    multipart->leading_line_end = false;
    return slice_from(content, 1);
}

/* Each of these takes from `rest`, and gives false when it needs more. */

static bool read_content(struct multipart *multipart, struct proto_context *context,
                         struct file_owner owner, struct slice *rest)
{
    size_t length = multipart->delimiter_length;
    const uint8_t *found = memmem(rest->data, rest->length, multipart->delimiter, length);
    if (!found) {
        struct slice sure = slice_head(*rest, rest->length - MIN_OF(rest->length, length));
        file_add(multipart->file, context, owner, without_leading_line_end(multipart, sure));
        *rest = slice_from(*rest, sure.length);
        return false;
    }
    struct slice content = slice_head(*rest, (size_t)(found - rest->data));
    *rest = slice_from(*rest, content.length + length);
    if (content.length && content.data[content.length - 1] == '\r')
        content.length--;
    file_close_with(multipart->file, context, owner, without_leading_line_end(multipart, content));
    multipart->file = NULL;
    multipart->place = IN_BOUNDARY_LINE;
    return true;
}

static void read_header(struct multipart *multipart, struct proto_context *context,
                        struct slice line)
{
    /* A folded line has no name, and is searched as if it continued Content-Disposition. */
    if (multipart->file || !(ascii_is_space(line.data[0]) ||
                             slice_starts_with_nocase(line, SLICE("content-disposition:"))))
        return;
    struct slice name = parameter_find(line, SLICE("filename"));
    if (!name.data)
        return;
    if (name.length > FILE_MAX_NAME)
        proto_anomaly(context, COUNTER_HTTP_FILE_NAME_TOO_LONG);
    struct body_limits limits = http_body_limits(context->config, TO_SERVER);
    multipart->file =
        file_open(context, &limits, BUFFER_BIT(BUFFER_FILE_DATA), name, (*multipart->parts)++);
}

static bool read_line(struct multipart *multipart, struct proto_context *context,
                      struct slice *rest)
{
    struct slice allowed = slice_head(*rest, MULTIPART_MAX_LINE);
    size_t end = slice_find_byte(slice_from(allowed, multipart->searched), '\n');
    if (end == SLICE_NOT_FOUND && allowed.length < MULTIPART_MAX_LINE) {
        multipart->searched = (uint32_t)allowed.length;
        return false;
    }
    if (end == SLICE_NOT_FOUND)
        proto_anomaly(context, COUNTER_HTTP_MULTIPART_INVALID_HEADER);
    struct slice line =
        end == SLICE_NOT_FOUND ? allowed : slice_head(*rest, multipart->searched + end);
    multipart->searched = 0;
    *rest = slice_from(*rest, line.length);
    if (multipart->place == IN_HEADERS && !slice_trim(line).length) {
        multipart->place = IN_CONTENT;
        multipart->leading_line_end = true;
        return true;
    }
    if (multipart->place == IN_HEADERS)
        read_header(multipart, context, line);
    multipart->place = IN_HEADERS;
    *rest = slice_from(*rest, 1);
    return true;
}

void multipart_add(struct multipart *multipart, struct proto_context *context,
                   struct file_owner owner, struct slice data)
{
    if (!framing_keep(&multipart->held, context, data))
        return;
    struct slice rest = bytes_slice(&multipart->held);
    while (multipart->place == IN_CONTENT ? read_content(multipart, context, owner, &rest)
                                          : read_line(multipart, context, &rest))
        continue;
    if (rest.length < multipart->held.length)
        bytes_drop_front(&multipart->held, multipart->held.length - rest.length);
}

static void release_held(struct multipart *multipart, struct proto_context *context,
                         struct file_owner owner)
{
    if (multipart->place == IN_CONTENT)
        file_add(multipart->file, context, owner,
                 without_leading_line_end(multipart, bytes_slice(&multipart->held)));
    multipart->held.length = 0;
    multipart->searched = 0;
    multipart->place = IN_CONTENT;
    multipart->leading_line_end = false;
}

void multipart_gap(struct multipart *multipart, struct proto_context *context,
                   struct file_owner owner, uint64_t length)
{
    release_held(multipart, context, owner);
    file_gap(multipart->file, context, owner, length);
}

void multipart_finish(struct multipart *multipart, struct proto_context *context,
                      struct file_owner owner, bool whole)
{
    if (multipart->file && multipart->place == IN_HEADERS)
        proto_anomaly(context, COUNTER_HTTP_MULTIPART_NO_FILEDATA);
    release_held(multipart, context, owner);
    /* Suricata lets the body's end stand for a missing delimiter. */
    file_close(multipart->file, context, owner, whole && context->config->suricata_version);
    multipart->file = NULL;
}

void multipart_free(struct multipart *multipart, struct pool *pool)
{
    if (!multipart)
        return;
    file_free(multipart->file, pool);
    bytes_free(&multipart->held, pool);
    pool_give(pool, multipart, sizeof *multipart);
}
