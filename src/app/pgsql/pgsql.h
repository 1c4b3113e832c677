/* What PostgreSQL's parser keeps of a transaction for its event. */
#pragma once

#include "sounder/proto.h"

/* Places in config->own. */
enum { PGSQL_MOST_WAITING, PGSQL_LOGS_PASSWORDS };

/* A request's kind is its message's letter, or one of these where that does not tell. */
enum {
    PGSQL_NO_REQUEST,
    PGSQL_STARTUP,
    PGSQL_SSL_REQUEST,
    PGSQL_GSS_REQUEST,
    PGSQL_CANCEL,
    PGSQL_SASL_INITIAL,
    PGSQL_SASL_RESPONSE,
};

enum {
    PGSQL_AUTHENTICATED = 0,
    PGSQL_ASKS_MD5 = 5,
    PGSQL_ASKS_SASL = 10,
    PGSQL_SASL_CONTINUES = 11,
    PGSQL_SASL_ENDS = 12,
};

enum { PGSQL_HEADER_SIZE = 5 }; /* a letter, and a length that counts itself */

struct pgsql_amount {
    uint64_t count, size;
};

struct pgsql_totals {
    uint64_t transaction;
    struct pgsql_amount rows, copied_out, copied_in;
    uint32_t request_kind;
    uint32_t encryption_answer; /* the letter, or 0 */
};

void pgsql_describe(const struct message *message, const struct proto_config *config,
                    struct text *json);
