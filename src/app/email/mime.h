/*
 * One mail, a line at a time. Nesting is a stack of boundaries, so nothing recurses. As in
 * Suricata, the parts that have a name are files, and the others are left to the raw rules.
 */
#pragma once

#include "../tls/digest.h"
#include "numbers/email.h"
#include "sounder/file.h"
#include "urls.h"
#include "wire/transfer_encoding.h"

enum { MIME_MAX_DEPTH = 32 };

struct mime {
    struct file_owner owner;
    struct bytes headers; /* the mail's own, as lines of name:value */
    bool past_headers;
    bool complete; /* its outermost multipart has been closed */
    struct urls urls;
    struct md5 body_digest;
    uint8_t body_md5[MD5_TEXT_SIZE];
    bool digests_body, has_body_md5;
    struct file *whole;       /* the mail as one file, in place of its attachments */
    struct bytes attachments; /* a line for each name */
    uint32_t attachment_count;

    struct bytes boundaries; /* of the open multiparts, end to end */
    uint16_t boundary_ends[MIME_MAX_DEPTH + 1];
    uint8_t depth;
    bool long_line, long_encoded_line;

    /* The current part. */
    bool in_body, is_message, named_by_disposition, is_opaque;
    struct bytes header; /* unfolded so far */
    struct bytes name, boundary;
    struct transfer_decoder decoder;
    struct file *file;
};

/* NULL at the memory cap. `owner` begins each message about the mail. */
struct mime *mime_new(struct proto_context *context, struct file_owner owner);
/* Takes off the dot that protects a line. False for the lone dot that ends the mail. `mime` may be
 * NULL. */
bool mime_unstuff(struct mime *mime, struct line *line);
void mime_line(struct mime *mime, struct proto_context *context, struct line line);
void mime_gap(struct mime *mime, struct proto_context *context, uint64_t length);
void mime_end(struct mime *mime, struct proto_context *context, bool whole);
/* Adds the mail's headers and summary to a message, as known. */
void mime_add_known(const struct mime *mime, struct proto_context *context, bool ended);
void mime_free(struct mime *mime, struct pool *pool);

/* Appends a line to a list of recipients or attachments. */
void mail_list_add(struct bytes *list, struct proto_context *context, struct slice item);
/* Takes the value of the next header of this name from lines of name:value. */
bool mail_next_header(struct slice *headers, const char *name, struct slice *value);

#define EMAIL_DESCRIBED                                                                            \
    (BUFFER_BIT(BUFFER_EMAIL_HEADERS) | BUFFER_BIT(BUFFER_EMAIL_SUMMARY) |                         \
     BUFFER_BIT(BUFFER_EMAIL_URL))

/* Writes EVE's `email` member, if the message has a mail. */
void email_describe(const struct message *message, const struct proto_config *config,
                    struct text *json);
