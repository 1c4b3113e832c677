/*
 * The few parts of an X.509 certificate that rules and logs show. Reading one only steps over DER
 * elements, and allocates nothing.
 */
#pragma once

#include "digest.h"
#include "sounder/ber.h"
#include "sounder/counters.h"

struct certificate {
    struct slice serial, issuer, subject;
    struct slice rest; /* the key and the optional parts after it */
    int64_t not_before, not_after;
    enum counter flaw; /* an anomaly that leaves the rest readable */
};

/* COUNTER_NONE, or the anomaly that names what is malformed. */
enum counter certificate_read(struct slice der, struct certificate *certificate);
/* The DER list of the subject's alternative names; empty if it has none. */
struct slice certificate_alternative_names(const struct certificate *certificate);

enum { ADDRESS_NAME_SIZE = 46 };

/* Takes the next name from that list that has a text. An address is written to `address`. */
bool certificate_next_name(struct slice *names, char address[ADDRESS_NAME_SIZE],
                           struct slice *name);

enum { FINGERPRINT_TEXT_SIZE = 3 * SHA1_SIZE };

struct slice certificate_fingerprint(struct slice der, uint8_t text[FINGERPRINT_TEXT_SIZE]);

/* Is this the content of a distinguished name? */
/* Sets `flaw` for a fault that leaves the name readable. */
bool name_is_valid(struct slice name, enum counter *flaw);
/* Writes a valid name as "C=FR, O=Example". `out` has name_capacity() bytes. */
struct slice name_write(struct slice name, uint8_t *out);

/* At worst a byte of an identifier becomes "127.", or an attribute of 7 bytes gets a long label. */
static inline size_t name_capacity(struct slice name)
{
    return 5 * name.length + 1;
}
