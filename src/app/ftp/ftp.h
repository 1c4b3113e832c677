/*
 * FTP's control connection. A transaction is a command and its replies. A client may send several
 * commands at once, so replies go to the oldest that has no final one.
 */
#pragma once

#include "wire/framing.h"

enum { FTP_MAX_VERB = 8 };
enum ftp_setting { FTP_MOST_COMMANDS, FTP_LONGEST_LINE };

struct ftp_command {
    struct ftp_command *next;
    struct bytes argument;
    uint64_t transaction;
    uint16_t port; /* that it or its reply offers, or 0 */
    uint8_t verb[FTP_MAX_VERB], verb_length;
    uint8_t truncated[2]; /* by direction */
    bool passive;
};

struct ftp {
    struct ftp_side {
        struct line_reader reader;
        struct bytes long_line; /* while it comes in pieces */
        bool cut;               /* the rest of the line is dropped */
    } sides[2];
    struct ftp_command *first, *last; /* those that wait */
    struct bytes replies;             /* to the first, each ended by a line feed */
    uint64_t transactions;
    uint16_t command_count, reply_count;
    uint16_t data_port; /* for the next transfer, or 0 */
    uint16_t open_code; /* of a reply of several lines that has not ended, or 0 */
    bool asked_for_tls, greeted, server_finished;
};

static inline struct slice ftp_verb(const struct ftp_command *command)
{
    return slice_of(command->verb, command->verb_length);
}

/* Queues a transaction without a verb. One that is `unasked` goes before the others. NULL at the
 * memory cap. */
struct ftp_command *ftp_command_begin(struct ftp *ftp, struct proto_context *context, bool unasked);
void ftp_command_send(struct ftp_command *command, struct proto_context *context,
                      struct slice argument);
/* These three work on the first. */
void ftp_command_reply(struct ftp *ftp, struct proto_context *context, struct slice line);
void ftp_command_end(struct ftp *ftp, struct proto_context *context);
void ftp_command_drop(struct ftp *ftp, struct pool *pool);
void ftp_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
