/* The clear parts of a Kerberos ticket (RFC 4120, 5.3), also for the protocols that carry one. */
#pragma once

#include "sounder/ber.h"

enum { KRB5_STRING = 27, KRB5_TICKET = 0x61, KRB5_AP_REQUEST = 0x6e };

struct krb5_ticket {
    struct slice realm;
    struct slice service; /* a name, for krb5_name_next */
    int64_t encryption;
};

/* The content of a sequence's member [number], which must have this identifier. */
static inline bool krb5_member(struct slice sequence, unsigned number, uint8_t identifier,
                               struct slice *content)
{
    uint8_t tag;
    for (struct slice member; ber_next(&sequence, &tag, &member);)
        if (tag == (BER_CONTEXT | BER_CONSTRUCTED | number))
            return ber_take(&member, identifier, content);
    return false;
}

static inline bool krb5_number(struct slice sequence, unsigned number, int64_t *value)
{
    struct slice content;
    return krb5_member(sequence, number, BER_INTEGER, &content) && ber_integer(content, value);
}

/* A member that is a PrincipalName. */
static inline bool krb5_name(struct slice sequence, unsigned number, struct slice *name)
{
    struct slice principal;
    return krb5_member(sequence, number, BER_SEQUENCE, &principal) &&
           krb5_member(principal, 1, BER_SEQUENCE, name);
}

/* Takes a name's next part, such as "cifs" and then the host. */
static inline bool krb5_name_next(struct slice *name, struct slice *part)
{
    uint8_t identifier;
    return ber_next(name, &identifier, part);
}

/* The encryption type of a member that is EncryptedData. */
static inline bool krb5_encryption(struct slice sequence, unsigned number, int64_t *type)
{
    struct slice encrypted;
    return krb5_member(sequence, number, BER_SEQUENCE, &encrypted) &&
           krb5_number(encrypted, 0, type);
}

/* A member that is a Ticket. */
static inline bool krb5_ticket(struct slice sequence, unsigned number, struct krb5_ticket *ticket)
{
    struct slice outer, members;
    return krb5_member(sequence, number, KRB5_TICKET, &outer) &&
           ber_take(&outer, BER_SEQUENCE, &members) &&
           krb5_member(members, 1, KRB5_STRING, &ticket->realm) &&
           krb5_name(members, 2, &ticket->service) &&
           krb5_encryption(members, 3, &ticket->encryption);
}

/* The ticket of an AP-REQ, which is bare or in a GSS-API token (RFC 4121, 4.1). */
static inline bool krb5_ticket_of_token(struct slice token, struct krb5_ticket *ticket)
{
    enum { GSS_TOKEN = 0x60, TOKEN_ID_SIZE = 2 };
    struct slice mechanism, request, members;
    if (ber_take(&token, GSS_TOKEN, &request)) {
        token = request;
        if (!ber_take(&token, BER_IDENTIFIER, &mechanism) || !cursor_skip(&token, TOKEN_ID_SIZE))
            return false;
    }
    return ber_take(&token, KRB5_AP_REQUEST, &request) &&
           ber_take(&request, BER_SEQUENCE, &members) && krb5_ticket(members, 3, ticket);
}
