/* What byte_test, byte_jump, byte_extract and byte_math share: a number read from the buffer. */
#pragma once

#include "operand.h"

enum byte_order { ORDER_BIG, ORDER_LITTLE, ORDER_DCE };

/* The options that only some of the keywords take. */
enum byte_option {
    OPTION_MULTIPLIER = 1 << 0,
    OPTION_ALIGN = 1 << 1,      /* to 4 */
    OPTION_ALIGN_TO = 1 << 2,   /* to a given size */
    OPTION_JUMP_PLACE = 1 << 3, /* from_beginning, from_end and post_offset */
};

enum jump_base { JUMP_FROM_NUMBER, JUMP_FROM_BEGINNING, JUMP_FROM_END };

struct byte_number {
    struct step step;
    bool text;
    uint8_t base, order, alignment, jump_base;
    uint16_t multiplier;
    uint64_t mask; /* 0 for none */
    struct operand size, offset, post_offset;
};

/* Fills in `number`, which is zeroed but for its step. `options` are those after the fixed ones. */
bool byte_number_parse(struct rule_builder *builder, struct slice size, struct slice offset,
                       struct slice options, unsigned allowed, struct byte_number *number);
/* Also sets attempt->matched to the bytes that it used. */
bool byte_number_read(const struct byte_number *number, const struct verifier *verifier,
                      const struct place *place, struct attempt *attempt, uint64_t *value);
struct range byte_number_window(const void *data, const struct verifier *verifier,
                                const struct place *place);
/* Gives the bounds of the number's end. */
struct range byte_number_analyse(const struct byte_number *number, struct analysis *analysis);
struct extent byte_number_extent(const void *data);
void byte_number_add(struct rule_builder *builder, const struct op_type *type,
                     struct byte_number *number);
