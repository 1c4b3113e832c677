#pragma once

#include "numbers/krb5.h"
#include "ticket.h"
#include "wire/codes.h"

enum krb5_type { KRB5_AS_REQ = 10, KRB5_AS_REP, KRB5_TGS_REQ, KRB5_TGS_REP, KRB5_ERROR = 30 };

/* What a message lacks has NULL data. */
struct krb5_message {
    unsigned type;
    struct slice client, realm, service;
    int64_t error, encryption, ticket_encryption;
};

static inline bool krb5_is_reply(unsigned type)
{
    return type == KRB5_AS_REP || type == KRB5_TGS_REP;
}

bool krb5_read(struct slice wire, struct krb5_message *message);
void krb5_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);

extern const struct code_names krb5_types, krb5_errors, krb5_encryptions;
bool krb5_is_weak(int64_t encryption);
