/* Keywords that decode a small format where it lies: Base64, ONC RPC calls and FTP's PORT. */
#include "ber.h"
#include "operand.h"
#include "sounder/base64.h"

enum { BASE64_DEFAULT_LENGTH = UINT16_MAX };

struct base64_decode {
    struct step step;
    bool folded_line; /* Snort reads to the end of a header's line, skipping foreign bytes */
    int64_t offset, length;
};

static struct slice folded_line(struct slice text)
{
    for (size_t i = 0; i + 1 < text.length; i++)
        if (text.data[i] == '\n' && text.data[i + 1] != ' ' && text.data[i + 1] != '\t')
            return slice_head(text, i);
    return text;
}

static bool decode_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                       struct place *place)
{
    const struct base64_decode *decode = data;
    int64_t start = place_base(place, &decode->step) + decode->offset;
    struct slice text;
    if (!place_rest(place, start, &text))
        return false;
    text = slice_head(text, (size_t)decode->length);
    if (decode->folded_line)
        text = folded_line(text);
    attempt->matched = (struct range){start, start + (int64_t)text.length};

    struct text *decoded = &verifier->decoded;
    decoded->length = 0;
    uint8_t *room = (uint8_t *)text_reserve(decoded, text.length);
    decoded->length =
        base64_decode_text(text, decode->folded_line ? BASE64_RFC2045 : BASE64_RFC4648, room);
    return decoded->length > 0;
}

static void decode_analyse(const void *data, struct analysis *analysis)
{
    const struct step *step = data;
    analysis->traits.anchored |= !step->relative || analysis->most_cursor == 0;
}

static const struct op_type decode_type = {
    .run = decode_run, .analyse = decode_analyse, .cost = 10, .takes_first_match = true};

static bool parse_base64_decode(struct rule_builder *builder, struct slice value)
{
    if (builder_last_op(builder, &decode_type))
        return error_set(builder->error, "a rule may decode only once");
    struct base64_decode *decode = ARENA_NEW(builder->arena, struct base64_decode);
    for (struct slice item; value_next(&value, &item);) {
        while (item.length) { /* the commas may be left out */
            struct slice word = value_word(&item);
            if (word_is(word, "relative"))
                decode->step.relative = true;
            else if (!word_is(word, "bytes") && !word_is(word, "offset"))
                return error_set(builder->error, "expected bytes, offset or relative");
            else if (!constant_parse(builder, value_word(&item), 0, INT32_MAX,
                                     word_is(word, "bytes") ? &decode->length : &decode->offset))
                return false;
        }
    }
    if (!decode->length)
        decode->length = BASE64_DEFAULT_LENGTH;
    decode->folded_line = dialect_is_snort(builder);
    decode->step.variable = true;
    step_add_following(builder, &decode_type, &decode->step);
    return true;
}

static bool decoded_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                        struct place *place)
{
    (void)data;
    (void)attempt;
    *place = (struct place){.data = text_slice(&verifier->decoded)};
    return true;
}

static const struct op_type decoded_type = {.run = decoded_run, .cost = 1};

static bool parse_base64_data(struct rule_builder *builder, struct slice value)
{
    (void)value;
    const struct op *decode = builder_last_op(builder, &decode_type);
    if (!decode || !step_would_follow(builder, decode))
        return error_set(builder->error, "needs a base64_decode before it, in the same buffer");
    struct step *step = ARENA_NEW(builder->arena, struct step);
    *step = (struct step){.moves = true, .variable = true, .decoded = true};
    step_add_beside(builder, decode, &decoded_type, step);
    return true;
}

enum { RPC_PROGRAM, RPC_VERSION, RPC_PROCEDURE, RPC_FIELDS, RPC_ANY = -1 };

/* RFC 5531. Over TCP, a record mark comes first. */
static bool rpc_passes(const void *data, const struct sighting *sighting)
{
    const int64_t *wanted = data;
    const struct packet *packet = sighting->packet;
    uint8_t protocol = sighting->key->protocol;
    if (!packet || (protocol != IP_TCP && protocol != IP_UDP))
        return false;
    struct slice rest = packet_payload(packet);
    uint32_t kind = 0;
    if (!cursor_skip(&rest, protocol == IP_TCP ? 8 : 4) || !cursor_be32(&rest, &kind) ||
        kind != 0 || !cursor_skip(&rest, 4))
        return false;
    for (size_t i = 0; i < RPC_FIELDS; i++) {
        uint32_t field = 0;
        if (!cursor_be32(&rest, &field) || (wanted[i] != RPC_ANY && wanted[i] != field))
            return false;
    }
    return true;
}

static bool parse_rpc(struct rule_builder *builder, struct slice value)
{
    int64_t wanted[RPC_FIELDS] = {RPC_ANY, RPC_ANY, RPC_ANY};
    size_t count = 0;
    for (struct slice item; value_next(&value, &item); count++) {
        if (count == RPC_FIELDS)
            return error_set(builder->error, "expected program, version, procedure");
        if ((count == RPC_PROGRAM || !word_is(item, "*")) &&
            !constant_parse(builder, item, 0, UINT32_MAX, &wanted[count]))
            return false;
    }
    builder->rule->flags |= RULE_PACKET_ONLY;
    builder_add_test(builder, rpc_passes, arena_copy(builder->arena, wanted, sizeof wanted));
    return true;
}

static bool names_other_host(struct slice argument, const struct sighting *sighting)
{
    struct address named = {0};
    for (size_t i = 0; i < 4; i++) {
        uint64_t octet = 0;
        if (!slice_to_number(slice_trim(slice_split(&argument, ',')), 10, &octet) ||
            octet > UINT8_MAX)
            return false;
        named.low = named.low << 8 | octet;
    }
    return !address_equal(named, sighting->key->addresses[sighting->side]);
}

static bool ftpbounce_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                          struct place *place)
{
    (void)data;
    for (struct slice rest = place->data; verifier->sighting && rest.length;) {
        int64_t start = place_end(place) - (int64_t)rest.length;
        struct slice line = slice_split(&rest, '\n');
        attempt->matched = (struct range){start, start + (int64_t)line.length};
        line = slice_trim(line);
        if (word_is(value_word(&line), "PORT") && names_other_host(line, verifier->sighting))
            return true;
    }
    return false;
}

static const struct op_type ftpbounce_type = {.run = ftpbounce_run, .cost = 10};

static bool parse_ftpbounce(struct rule_builder *builder, struct slice value)
{
    (void)value;
    builder_add_op_to(builder, BUFFER_PAYLOAD, &ftpbounce_type,
                      ARENA_NEW(builder->arena, struct step));
    return true;
}

static const struct keyword keywords[] = {
    {"base64_decode", NULL, "Decodes Base64 in the buffer, for base64_data", VALUE_OPTIONAL,
     parse_base64_decode},
    {"base64_data", NULL, "The options that follow inspect the decoded bytes", VALUE_NONE,
     parse_base64_data},
    {"asn1", NULL, "An ASN.1 element is oversized or malformed", VALUE_REQUIRED, ber_parse_asn1},
    {"ber_data", NULL, "Moves into a BER element of this type", VALUE_REQUIRED, ber_parse_data},
    {"ber_skip", NULL, "Moves past a BER element of this type", VALUE_REQUIRED, ber_parse_skip},
    {"rpc", NULL, "The packet calls this ONC RPC program, version and procedure", VALUE_REQUIRED,
     parse_rpc},
    {"ftpbounce", NULL, "A PORT command names a host other than its sender", VALUE_NONE,
     parse_ftpbounce},
};

const struct keyword_family keywords_decoding = {
    .title = "decoding", .keywords = keywords, .count = COUNT_OF(keywords)};
