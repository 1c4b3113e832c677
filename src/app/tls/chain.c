/* A chain of certificates as `tls-store` keeps it. */
#include "certificate.h"
#include "numbers/tls.h"
#include "session.h"
#include "sounder/json_payload.h"

enum { BYTES_PER_LINE = 48 };

static void add_pem(struct text *pem, struct slice der)
{
    text_add_string(pem, "-----BEGIN CERTIFICATE-----\n");
    for (; der.length; der = slice_from(der, BYTES_PER_LINE)) {
        text_add_base64(pem, slice_head(der, BYTES_PER_LINE));
        text_add_char(pem, '\n');
    }
    text_add_string(pem, "-----END CERTIFICATE-----\n");
}

static void add_fact(struct text *facts, const char *label, struct slice value)
{
    text_format(facts, "%-19s", label);
    text_add_printable(facts, value);
    text_add_char(facts, '\n');
}

static void add_name(struct text *facts, const char *label, struct slice name)
{
    struct text work = {0};
    add_fact(facts, label, name_write(name, (uint8_t *)text_reserve(&work, name_capacity(name))));
    text_free(&work);
}

void tls_write_chain(const struct message *message, struct chain_texts *texts)
{
    const struct field *first = message_find(message, BUFFER_TLS_CERTS);
    INVARIANT(first);
    for (const struct field *field = first; field;
         field = message_next(message, BUFFER_TLS_CERTS, field))
        add_pem(&texts->pem, field->value);
    struct certificate certificate;
    if (certificate_read(first->value, &certificate) == COUNTER_NONE) {
        add_name(&texts->facts, "TLS SUBJECT:", certificate.subject);
        add_name(&texts->facts, "TLS ISSUERDN:", certificate.issuer);
    }
    uint8_t fingerprint[FINGERPRINT_TEXT_SIZE];
    add_fact(&texts->facts, "TLS FINGERPRINT:", certificate_fingerprint(first->value, fingerprint));
}
