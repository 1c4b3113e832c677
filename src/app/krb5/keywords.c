#include "krb5.h"
#include "sounder/verify.h"

static bool parse_type(struct rule_builder *builder, struct slice value)
{
    static const char *const types[] = {[KRB5_AS_REQ] = "AS_REQ",
                                        [KRB5_AS_REP] = "AS_REP",
                                        [KRB5_TGS_REQ] = "TGS_REQ",
                                        [KRB5_TGS_REP] = "TGS_REP",
                                        [KRB5_ERROR] = "ERROR"};
    return builder_add_code(builder, BUFFER_KRB5_TYPE, value, CODE_NAMES(types), UINT32_MAX);
}

static bool parse_error(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_KRB5_ERROR, value, krb5_errors, UINT32_MAX);
}

struct encryptions {
    size_t count;
    int64_t types[];
};

static bool is_weak(const void *negated, struct slice type)
{
    return krb5_is_weak((int64_t)load_be64(type.data)) != *(const bool *)negated;
}

static bool is_listed(const void *data, struct slice type)
{
    const struct encryptions *list = data;
    for (size_t i = 0; i < list->count; i++)
        if (list->types[i] == (int64_t)load_be64(type.data))
            return true;
    return false;
}

static bool read_encryption(struct rule_builder *builder, struct slice word, int64_t *type)
{
    return code_find(krb5_encryptions, word, type) ||
           value_number(builder, word, INT32_MIN, INT32_MAX, type);
}

static bool parse_ticket_encryption(struct rule_builder *builder, struct slice value)
{
    struct slice word = value;
    bool negated = value_negated(&word);
    if (slice_equal(word, SLICE("weak"))) {
        builder_add_check(builder, BUFFER_KRB5_TICKET_ENCRYPTION, is_weak,
                          arena_copy(builder->arena, &negated, sizeof negated));
        return true;
    }
    struct encryptions *list =
        arena_zeroed(builder->arena, sizeof *list + (value.length / 2 + 1) * sizeof *list->types);
    for (struct slice item; value_next(&value, &item);)
        while ((word = value_word(&item)).length)
            if (!read_encryption(builder, word, &list->types[list->count++]))
                return false;
    if (!list->count)
        return error_set(builder->error, "expected weak, !weak or a list of encryption types");
    builder_add_check(builder, BUFFER_KRB5_TICKET_ENCRYPTION, is_listed, list);
    return true;
}

static const struct keyword keywords[] = {
    {"krb5_msg_type", NULL, "The message type, as a number or a name such as AS_REQ",
     VALUE_REQUIRED, parse_type},
    {"krb5_err_code", NULL, "The code of an error, as a number or a name", VALUE_REQUIRED,
     parse_error},
    {"krb5.ticket_encryption", NULL,
     "A ticket's encryption type: `weak`, `!weak`, or a list of numbers and names", VALUE_REQUIRED,
     parse_ticket_encryption},
};

const struct keyword_family keywords_krb5 = {
    .title = "Kerberos", .keywords = keywords, .count = COUNT_OF(keywords)};
