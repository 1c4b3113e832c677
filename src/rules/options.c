/* What each option does: it chooses a buffer, moves a content, or belongs to a keyword. */
#include "loader.h"

static bool call_keyword(struct loader *loader, const struct keyword *keyword, struct slice value)
{
    if (keyword->value == VALUE_NONE && value.length)
        return error_set(&loader->error, "takes no value; is a `;` missing?");
    if (keyword->value == VALUE_REQUIRED && !value.length)
        return error_set(&loader->error, "needs a value after `:`");
    return keyword->parse(&loader->builder, value);
}

bool option_call(struct loader *loader, struct slice name, struct slice value)
{
    const struct word *word = vocabulary_find(&loader->vocabulary, name);
    if (!word || !word->keyword)
        return vocabulary_refuse(loader->builder.language, &loader->vocabulary, name,
                                 &loader->error);
    return call_keyword(loader, word->keyword, value);
}

static bool add_content(struct loader *loader, struct slice value)
{
    struct draft *draft = &loader->draft;
    if (loader->builder.dialect == DIALECT_SNORT3)
        return snort3_content(loader, value);
    if (!option_call(loader, SLICE("content"), value))
        return false;
    draft->steps[draft->step_count - 1].movable = true;
    return true;
}

static bool refuse_without_content(struct loader *loader)
{
    return error_set(&loader->error, "needs a content before it; " SNORT3_ADVICE);
}

/* A relative content then follows the previous step of its new buffer, as in Suricata. */
static bool move_content(struct loader *loader, enum buffer buffer)
{
    for (size_t step = loader->draft.step_count; step--;) {
        if (loader->draft.steps[step].movable) {
            draft_move_step(loader, step, buffer);
            return true;
        }
    }
    return refuse_without_content(loader);
}

/* Snort 2 lets a modifier take a content out of file_data. Suricata refuses every such mix. */
static bool apply_modifier(struct loader *loader, enum buffer buffer)
{
    enum buffer sticky = builder_buffer(&loader->builder);
    if (loader->builder.dialect == DIALECT_SURICATA && sticky != BUFFER_PAYLOAD &&
        sticky != BUFFER_FILE_DATA)
        return error_set(&loader->error,
                         "the sticky buffer %s is in force; write %s before the content instead",
                         loader->builder.language->buffers[sticky].name,
                         loader->builder.language->buffers[buffer].name);
    return move_content(loader, buffer);
}

/* The payload is never normalised, so this matters only to a content in another buffer. */
static bool apply_rawbytes(struct loader *loader)
{
    struct rule_builder *builder = &loader->builder;
    const struct op *last = builder_last_op(builder, NULL);
    if (!last)
        return refuse_without_content(loader);
    enum buffer buffer = builder_buffer_of(builder, last);
    for (size_t i = 0; i < loader->vocabulary.spellings.count; i++) {
        const struct buffer_spelling *spelling = &loader->vocabulary.spellings.items[i];
        if (spelling->buffer == buffer && spelling->raw && builder_buffer(builder) != buffer) {
            draft_move_step(loader, loader->draft.step_count - 1U, spelling->raw);
            return true;
        }
    }
    return buffer == BUFFER_PAYLOAD || apply_modifier(loader, BUFFER_PAYLOAD);
}

static bool name_request_buffer(struct loader *loader, enum buffer buffer)
{
    enum buffer kept = directions_of_request(loader, buffer);
    if (kept == BUFFER_NONE)
        return error_set(&loader->error, "this buffer is not kept until the response");
    draft_name_buffer(loader, kept);
    return true;
}

static bool apply_buffer(struct loader *loader, const struct word *word,
                         const struct option *option)
{
    if (loader->builder.dialect == DIALECT_SNORT3)
        return snort3_buffer(loader, word->sticky, option);
    if (loader->draft.transactional && is_word(option->value, "to_client") &&
        loader->builder.language->buffers[word->sticky].directions == DIRECTIONS_BOTH &&
        word->sticky > BUFFER_APP_EVENT)
        loader->draft.of_response |= BUFFER_BIT(word->sticky);
    else if (loader->draft.transactional && is_word(option->value, "to_server"))
        return name_request_buffer(loader, word->sticky);
    else if (option->value.length)
        return error_set(&loader->error, "takes no value; is a `;` missing?");
    if (word->role == ROLE_MODIFIER)
        return apply_modifier(loader, word->sticky);
    draft_name_buffer(loader, word->sticky);
    return true;
}

static bool apply_word(struct loader *loader, const struct word *word, const struct option *option)
{
    switch (word->role) {
    case ROLE_CONTENT:
        return add_content(loader, option->value);
    case ROLE_BUFFER_CONTENT:
        return add_content(loader, option->value) && move_content(loader, word->sticky);
    case ROLE_RAWBYTES:
        return apply_rawbytes(loader);
    case ROLE_DECODED:
        loader->draft.sections[loader->draft.sticky].decoded = true;
        return option_call(loader, option->name, option->value);
    case ROLE_BUFFERLEN:
        return option_call(loader, SLICE("bsize"), option->value);
    case ROLE_MODIFIER:
    case ROLE_NONE:
        break;
    }
    /* A name that is both is the keyword when it can be. */
    if (word->keyword && (word->sticky == BUFFER_NONE || option->has_value ||
                          word->keyword->value != VALUE_REQUIRED))
        return call_keyword(loader, word->keyword, option->value);
    return apply_buffer(loader, word, option);
}

bool option_apply(struct loader *loader, const struct option *option)
{
    loader_point_at(loader, option->whole);
    const struct word *word = vocabulary_find(&loader->vocabulary, option->name);
    if (!word)
        return vocabulary_refuse(loader->builder.language, &loader->vocabulary, option->name,
                                 &loader->error);
    if (!apply_word(loader, word, option))
        return error_prefix(&loader->error, "%.*s: ", SLICE_FORMAT(option->name));
    if (loader->draft.overflowed)
        return error_set(&loader->error, "a rule may have at most %d options on buffers",
                         RULE_MAX_STEPS);
    return true;
}
