#include "ike.h"
#include "sounder/verify.h"

struct choice {
    uint16_t attribute;
    uint64_t value;
};

static bool is_chosen(const void *data, struct slice attributes)
{
    const struct choice *choice = data;
    uint64_t number;
    for (struct ike_attribute attribute; ike_next_attribute(&attributes, &attribute);)
        if (attribute.type == choice->attribute && ike_attribute_number(attribute.value, &number) &&
            number == choice->value)
            return true;
    return false;
}

static bool parse_choice(struct rule_builder *builder, struct slice value)
{
    struct slice name = slice_trim(slice_split(&value, '='));
    int64_t attribute, number;
    if (!code_find(ike_attribute_names, name, &attribute) || !attribute)
        return error_set(builder->error, "expected an attribute such as alg_enc, not \"%.*s\"",
                         SLICE_FORMAT(name));
    if (!value_number(builder, slice_trim(value), 0, UINT32_MAX, &number))
        return false;
    struct choice choice = {(uint16_t)attribute, (uint64_t)number};
    builder_add_check(builder, BUFFER_IKE_CHOSEN, is_chosen,
                      arena_copy(builder->arena, &choice, sizeof choice));
    return true;
}

NUMBER_PARSER(parse_exchange, BUFFER_IKE_EXCHANGE, UINT8_MAX, NULL)
NUMBER_PARSER(parse_key_length, BUFFER_IKE_KEY_LENGTH, UINT32_MAX, NULL)
NUMBER_PARSER(parse_nonce_length, BUFFER_IKE_NONCE_LENGTH, UINT32_MAX, NULL)

static const struct keyword keywords[] = {
    {"ike.chosen_sa_attribute", NULL, "An attribute that the server chose, such as alg_hash=2",
     VALUE_REQUIRED, parse_choice},
    {"ike.exchtype", NULL, "The exchange type", VALUE_REQUIRED, parse_exchange},
    {"ike.key_exchange_payload_length", NULL, "The length of the key exchange value",
     VALUE_REQUIRED, parse_key_length},
    {"ike.nonce_payload_length", NULL, "The length of the nonce", VALUE_REQUIRED,
     parse_nonce_length},
};

const struct keyword_family keywords_ike = {
    .title = "IKE", .keywords = keywords, .count = COUNT_OF(keywords)};
