/* `absent`: a section that holds when its buffer is not there. src/detect says when that is known.
 */
#include "operand.h"

struct absent {
    struct step step;
    bool or_else;
};

/* This runs only on a buffer that is there. */
static bool run(const void *data, struct verifier *verifier, struct attempt *attempt,
                struct place *place)
{
    (void)verifier, (void)attempt, (void)place;
    return ((const struct absent *)data)->or_else;
}

static const struct op_type absent_type = {.run = run};

static bool parse_absent(struct rule_builder *builder, struct slice value)
{
    enum buffer buffer = builder_buffer(builder);
    if (buffer == BUFFER_PAYLOAD || builder->language->buffers[buffer].flags & BUFFER_HEADER)
        return error_set(builder->error, "needs a protocol's sticky buffer before it");
    if (value.length && !word_is(value, "or_else"))
        return error_set(builder->error, "expected or_else, or no value");
    struct absent *absent = ARENA_NEW(builder->arena, struct absent);
    absent->or_else = value.length;
    builder_add_op(builder, &absent_type, absent);
    return true;
}

static const char *fault_of(const struct section *section, size_t place)
{
    const struct absent *absent = section->ops[place].data;
    if (place)
        return "must come first on its buffer";
    if (absent->or_else != (section->op_count > 1))
        return absent->or_else ? "or_else needs another option on the buffer"
                               : "needs or_else to go with other options on the buffer";
    for (size_t i = 1; i < section->op_count; i++)
        if (((const struct step *)section->ops[i].data)->defines)
            return "a buffer that may be absent cannot give a variable its value";
    return NULL;
}

static bool finish(struct rule_builder *builder)
{
    struct rule *rule = builder->rule;
    for (size_t i = 0; i < rule->section_count; i++) {
        struct section *section = (struct section *)&rule->sections[i];
        for (size_t place = 0; place < section->op_count; place++) {
            if (section->ops[place].type != &absent_type)
                continue;
            const char *fault = fault_of(section, place);
            if (fault) {
                builder->span = section->ops[place].span;
                return error_set(builder->error, "absent: %s", fault);
            }
            section->optional = true;
            rule->flags |= RULE_ABSENT;
        }
    }
    return true;
}

static const struct keyword keywords[] = {
    {"absent", NULL, "The sticky buffer is not there; with or_else, or it matches what follows",
     VALUE_OPTIONAL, parse_absent},
};

const struct keyword_family keywords_absent = {
    .title = "absent", .keywords = keywords, .count = COUNT_OF(keywords), .finish = finish};
