#include "numbers/tls.h"
#include "sounder/capture.h"
#include "sounder/verify.h"
#include "tls/codes.h"
#include "wire/codes.h"

enum { FINGERPRINT_LENGTH = 59, YEAR_DIGITS = 4 };

static const struct named_number versions[] = {
    {"sslv2", TLS_SSL_2}, {"sslv3", TLS_SSL_3}, {"tls1.0", TLS_1_0}, {"tls1.1", TLS_1_1},
    {"tls1.2", TLS_1_2},  {"tls1.3", TLS_1_3},  {NULL, 0},
};

static const struct named_number steps[] = {
    {"client_hello", TLS_STEP_CLIENT_HELLO},
    {"server_hello", TLS_STEP_SERVER_HELLO},
    {"client_keyx", TLS_STEP_CLIENT_KEY_EXCHANGE},
    {"server_keyx", TLS_STEP_SERVER_KEY_EXCHANGE},
    {"unknown", TLS_STEP_UNKNOWN},
    {NULL, 0},
};

/* A list of names, some of them negated. The sets have a bit for each row of `names`. */
struct choice {
    const struct named_number *names;
    unsigned accepted, refused;
};

static uint16_t final_version(uint16_t version)
{
    return tls_version_is_draft(version) ? TLS_1_3 : version;
}

static bool choice_holds(const void *data, struct slice value)
{
    const struct choice *choice = data;
    uint16_t number = final_version((uint16_t)load_be64(value.data));
    unsigned row = 0;
    while (choice->names[row].name && choice->names[row].number != number)
        row++;
    return !(choice->refused >> row & 1) && (!choice->accepted || choice->accepted >> row & 1);
}

static bool choose_next(struct choice *choice, struct slice *words)
{
    unsigned *set = value_negated(words) ? &choice->refused : &choice->accepted;
    struct slice word = value_word(words);
    for (unsigned row = 0; choice->names[row].name; row++) {
        if (slice_equal_nocase(word, slice_of_string(choice->names[row].name))) {
            *set |= 1U << row;
            return true;
        }
    }
    return false;
}

/* Snort parts the names with commas, and Suricata also with bars or spaces. */
static bool add_choice(struct rule_builder *builder, struct slice value, enum buffer buffer,
                       const struct named_number *names, const char *expected)
{
    struct choice *choice = ARENA_NEW(builder->arena, struct choice);
    choice->names = names;
    if (!value_string(builder, value, &value))
        return false;
    bool negates_first = slice_starts_with(value, SLICE("!")) && names == versions;
    do {
        struct slice items = slice_split(&value, ',');
        do {
            struct slice words = slice_trim(slice_split(&items, '|'));
            do {
                if (!choose_next(choice, &words))
                    return error_set(builder->error, "expected a list of %s", expected);
            } while (words.length);
        } while (items.length);
    } while (value.length);
    /* In Suricata, one `!` negates the whole list. */
    if (negates_first && builder->dialect == DIALECT_SURICATA) {
        choice->refused |= choice->accepted;
        choice->accepted = 0;
    }
    builder_add_check(builder, buffer, choice_holds, choice);
    return true;
}

static bool parse_versions(struct rule_builder *builder, struct slice value)
{
    return add_choice(builder, value, BUFFER_TLS_VERSION, versions,
                      "sslv2, sslv3, tls1.0, tls1.1, tls1.2 and tls1.3");
}

static bool parse_steps(struct rule_builder *builder, struct slice value)
{
    return add_choice(builder, value, BUFFER_TLS_STATE, steps,
                      "client_hello, server_hello, client_keyx, server_keyx and unknown");
}

static bool final_version_holds(const void *data, struct slice value)
{
    return comparison_holds(data, final_version((uint16_t)load_be64(value.data)));
}

static bool parse_version(struct rule_builder *builder, struct slice value)
{
    if (!value_string(builder, value, &value))
        return false;
    uint64_t number = 0;
    bool dotted = slice_starts_with(value, SLICE("1.")) && value.length == 3 &&
                  slice_to_number(slice_from(value, 2), 10, &number) && number <= TLS_1_3 - TLS_1_0;
    if (dotted)
        number += TLS_1_0;
    else if (!slice_starts_with(value, SLICE("0x")) || !slice_to_number(value, 0, &number) ||
             number > UINT16_MAX)
        return error_set(builder->error, "expected 1.0, 1.1, 1.2, 1.3 or a number such as 0x7f12");
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    *comparison = (struct comparison){number, number, false};
    builder_add_check(builder, BUFFER_TLS_VERSION, dotted ? final_version_holds : number_holds,
                      comparison);
    return true;
}

NUMBER_PARSER(parse_chain_length, BUFFER_TLS_CHAIN_LENGTH, UINT32_MAX, NULL)

static bool add_text(struct rule_builder *builder, struct slice value, enum buffer buffer)
{
    unsigned how = value_negated(&value) ? LITERAL_NEGATED : 0;
    if (!value_string(builder, value, &value))
        return false;
    if (!value.length)
        return error_set(builder->error, "expected some text");
    if (buffer == BUFFER_TLS_FINGERPRINT && value.length != FINGERPRINT_LENGTH)
        return error_set(builder->error, "expected 20 hexadecimal bytes parted by colons");
    builder_add_literal(builder, buffer, value, how);
    return true;
}

static bool parse_subject(struct rule_builder *builder, struct slice value)
{
    return add_text(builder, value, BUFFER_TLS_SUBJECT);
}

static bool parse_issuer(struct rule_builder *builder, struct slice value)
{
    return add_text(builder, value, BUFFER_TLS_ISSUER);
}

static bool parse_fingerprint(struct rule_builder *builder, struct slice value)
{
    return add_text(builder, value, BUFFER_TLS_FINGERPRINT);
}

struct period {
    int64_t first, last;
};

static struct period validity_of(struct slice value)
{
    return (struct period){(int64_t)load_be64(value.data), (int64_t)load_be64(value.data + 8)};
}

static bool period_has(struct period period, int64_t moment)
{
    return period.first <= moment && moment <= period.last;
}

static bool start_holds(const void *data, struct slice value)
{
    return period_has(*(const struct period *)data, validity_of(value).first);
}

static bool end_holds(const void *data, struct slice value)
{
    return period_has(*(const struct period *)data, validity_of(value).last);
}

/* YYYY-MM-DDTHH:MM:SS, cut after the month or later. Any bare number is seconds since 1970. */
static bool read_moment(struct slice text, int64_t *moment)
{
    uint64_t number = 0;
    text = slice_trim(text);
    if (slice_to_number(text, 10, &number)) {
        *moment = (int64_t)number;
        return number < INT64_MAX;
    }
    struct tls_date date = {.month = 1, .day = 1};
    int *parts[] = {&date.year, &date.month, &date.day, &date.hour, &date.minute, &date.second};
    for (size_t i = 0; i < COUNT_OF(parts) && (text.length || !i); i++) {
        struct slice digits;
        uint8_t separator = 0;
        if (i && (!cursor_u8(&text, &separator) ||
                  slice_find_byte(SLICE("-T :"), separator) == SLICE_NOT_FOUND))
            return false;
        if (!cursor_take(&text, i ? 2 : YEAR_DIGITS, &digits) ||
            !slice_to_number(digits, 10, &number))
            return false;
        *parts[i] = (int)number;
    }
    return !text.length && tls_date_seconds(&date, moment);
}

static bool read_period(struct slice text, struct period *period)
{
    *period = (struct period){INT64_MIN, INT64_MAX};
    bool before = slice_starts_with(text, SLICE("<")), after = slice_starts_with(text, SLICE(">"));
    text = slice_from(text, before || after);
    struct slice start = slice_head(text, slice_find_byte(text, '<'));
    struct slice rest = slice_from(text, start.length);
    int64_t first = 0, last = 0;
    if (!read_moment(start, &first))
        return false;
    if (rest.length) {
        if (before || after || !slice_starts_with(rest, SLICE("<>")) ||
            !read_moment(slice_from(rest, 2), &last))
            return false;
        *period = (struct period){first, last};
        return first <= last;
    }
    /* Suricata includes the moment itself on both sides. */
    if (!before)
        period->first = first;
    if (!after)
        period->last = first;
    return true;
}

static bool add_period(struct rule_builder *builder, struct slice value,
                       bool (*holds)(const void *data, struct slice value))
{
    struct period *period = ARENA_NEW(builder->arena, struct period);
    if (!read_period(value, period))
        return error_set(builder->error,
                         "expected DATE, <DATE, >DATE or DATE<>DATE, such as >2024-03-01T12:00");
    builder_add_check(builder, BUFFER_TLS_VALIDITY, holds, period);
    return true;
}

static bool parse_start(struct rule_builder *builder, struct slice value)
{
    return add_period(builder, value, start_holds);
}

static bool parse_end(struct rule_builder *builder, struct slice value)
{
    return add_period(builder, value, end_holds);
}

static bool seen_validity(const struct sighting *sighting, struct period *validity, int64_t *now)
{
    const struct field *field =
        sighting->message ? message_find(sighting->message, BUFFER_TLS_VALIDITY) : NULL;
    if (!field)
        return false;
    *validity = validity_of(field->value);
    *now = (int64_t)(sighting->time / NANOSECONDS);
    return true;
}

static bool is_expired(const void *data, const struct sighting *sighting)
{
    (void)data;
    struct period validity;
    int64_t now = 0;
    return seen_validity(sighting, &validity, &now) && validity.last < now;
}

static bool is_valid(const void *data, const struct sighting *sighting)
{
    (void)data;
    struct period validity;
    int64_t now = 0;
    return seen_validity(sighting, &validity, &now) && period_has(validity, now);
}

/* The check accepts any dates. It makes the rule wait for a certificate, which the test reads. */
static bool add_time_test(struct rule_builder *builder,
                          bool (*passes)(const void *data, const struct sighting *sighting))
{
    static const struct period always = {INT64_MIN, INT64_MAX};
    builder_add_check(builder, BUFFER_TLS_VALIDITY, start_holds, &always);
    builder_add_test(builder, passes, NULL);
    return true;
}

static bool parse_expired(struct rule_builder *builder, struct slice value)
{
    (void)value;
    return add_time_test(builder, is_expired);
}

static bool parse_valid(struct rule_builder *builder, struct slice value)
{
    (void)value;
    return add_time_test(builder, is_valid);
}

static bool parse_store(struct rule_builder *builder, struct slice value)
{
    (void)value;
    builder->rule->effects |= EFFECT_STORES_CHAIN;
    builder->rule->apps &= APP_BIT(APP_TLS);
    return builder->rule->apps || error_set(builder->error, "tls.store needs a rule for TLS");
}

static const struct keyword keywords[] = {
    {"tls.store", "tls_store", "Stores the flow's certificates: see [files](files.md#certificates)",
     VALUE_NONE, parse_store},
    {"tls.version", NULL, "The sender's version: 1.0 to 1.3, or a number such as 0x7f12",
     VALUE_REQUIRED, parse_version},
    {"ssl_version", NULL, "The sender's version is among these: sslv2, sslv3, tls1.0 to tls1.3",
     VALUE_REQUIRED, parse_versions},
    {"ssl_state", NULL, "The handshake's latest step is among these, such as client_hello",
     VALUE_REQUIRED, parse_steps},
    {"tls.subject", NULL, "The certificate's subject holds this text", VALUE_REQUIRED,
     parse_subject},
    {"tls.issuerdn", NULL, "The certificate's issuer holds this text", VALUE_REQUIRED,
     parse_issuer},
    {"tls.fingerprint", NULL, "The certificate has this SHA-1", VALUE_REQUIRED, parse_fingerprint},
    {"tls.cert_chain_len", NULL, "Compares the number of certificates in the chain", VALUE_REQUIRED,
     parse_chain_length},
    {"tls_cert_notbefore", NULL, "Compares the date on which the server's certificate starts",
     VALUE_REQUIRED, parse_start},
    {"tls_cert_notafter", NULL, "Compares the date on which the server's certificate ends",
     VALUE_REQUIRED, parse_end},
    {"tls_cert_expired", NULL, "The server's certificate had ended by the packet's time",
     VALUE_NONE, parse_expired},
    {"tls_cert_valid", NULL, "The packet's time is within the dates of the server's certificate",
     VALUE_NONE, parse_valid},
};

const struct keyword_family keywords_tls = {
    .title = "TLS", .keywords = keywords, .count = COUNT_OF(keywords)};
