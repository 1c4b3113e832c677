/*
 * One mail, a line at a time. Nesting is a stack of boundaries, so nothing recurses. As in
 * Suricata, the parts that have a name are files, and the others are left to the raw rules.
 */
#pragma once

#include "sounder/file.h"
#include "wire/transfer_encoding.h"

enum { MIME_MAX_DEPTH = 32 };

enum mail_header { MAIL_FROM, MAIL_TO, MAIL_SUBJECT, MAIL_CC, MAIL_HEADERS };

struct mime {
    struct file_owner owner;
    struct bytes headers[MAIL_HEADERS]; /* the mail's own */
    uint8_t headers_seen;               /* a bit for each */
    bool past_headers;
    struct bytes attachments; /* a line for each name */
    uint32_t attachment_count;

    struct bytes boundaries; /* of the open multiparts, end to end */
    uint16_t boundary_ends[MIME_MAX_DEPTH + 1];
    uint8_t depth;
    bool long_line;

    /* The current part. */
    bool in_body, is_message, named_by_disposition;
    struct bytes header; /* unfolded so far */
    struct bytes name, boundary;
    struct transfer_decoder decoder;
    struct file *file;
};

/* NULL at the memory cap. `owner` begins each message about the mail. */
struct mime *mime_new(struct proto_context *context, struct file_owner owner);
void mime_line(struct mime *mime, struct proto_context *context, struct line line);
void mime_gap(struct mime *mime, struct proto_context *context, uint64_t length);
void mime_end(struct mime *mime, struct proto_context *context, bool whole);
/* Adds the mail's headers and summary to a message, as known. */
void mime_add_known(const struct mime *mime, struct proto_context *context, bool ended);
void mime_free(struct mime *mime, struct pool *pool);

/* Appends a line to a list of recipients or attachments. */
void mail_list_add(struct bytes *list, struct proto_context *context, struct slice item);
/* Writes EVE's `email` member, if the message has a mail. */
void email_describe(const struct message *message, struct text *json);
