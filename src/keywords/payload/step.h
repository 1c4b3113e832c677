/*
 * What the payload keywords share. Each option becomes a step, which tests the buffer at or after
 * a cursor and may move the cursor. The verifier runs the steps in order, and when one fails it
 * goes back to an earlier search and asks for its next match. Where to go back to is planned at
 * load time, so that a step knows nothing of its neighbours.
 */
#pragma once

#include "sounder/text.h"
#include "sounder/verify.h"

/* Beyond any buffer, and small enough that sums of a few hundred do not overflow. */
#define FAR_AWAY ((int64_t)1 << 40)

/* What a step does when one after it has failed. */
enum comeback { COMEBACK_PASS_ON, COMEBACK_NEXT_MATCH, COMEBACK_GIVE_UP };

/* The first member of every op's data. */
struct step {
    bool relative, negated;
    bool moves;             /* the cursor, when it holds */
    bool open_ended;        /* a positive content with no `within` */
    bool variable;          /* what it does depends on a variable, or it sets one */
    bool decoded;           /* it looks at the bytes of base64_data */
    uint16_t uses, defines; /* variables, a bit for each */
    /* Planned when the rule is complete. */
    bool decisive;   /* if it fails, no other choice of earlier matches can help */
    bool repeatable; /* what follows it depends on the position of its match alone */
    bool leaves_decoded;
    uint8_t comeback;
};

/* Positions count from the start of `data`, so the buffer's own start is at -origin. */
struct place {
    struct slice data;
    int64_t origin, cursor;
};

struct range {
    int64_t start, end;
};

/* One step's state while its section runs. */
struct attempt {
    struct place before;
    struct range matched;
    struct range barren; /* no match that is worth trying starts in here */
    bool again;          /* the match after `matched` is wanted */
};

/* What the steps so far prove. Positions count from the buffer's start. */
struct analysis {
    struct section_traits traits;
    int64_t least_cursor, most_cursor;
    struct required_literal *literals;
    size_t literal_count, literal_capacity;
    bool has_content;
};

/* The bytes that a step needs, counted from its base. FAR_AWAY stands for no bound. */
struct extent {
    int64_t start, least_end, most_end;
    int64_t floating_length; /* of a literal that may be anywhere; otherwise 0 */
};

struct op_type {
    bool (*run)(const void *data, struct verifier *verifier, struct attempt *attempt,
                struct place *place);
    void (*analyse)(const void *data, struct analysis *analysis); /* may be NULL */
    struct extent (*extent)(const void *data);                    /* NULL: any number of bytes */
    /* Where it looks, for traces. NULL means from the cursor, or the start, to the end. */
    struct range (*window)(const void *data, const struct verifier *verifier,
                           const struct place *place);
    uint8_t cost;
    bool searches;          /* it can have several matches */
    bool first_is_best;     /* Suricata does not go back past it unless the next step asks */
    bool takes_first_match; /* Suricata does not retry the search before it */
};

struct verifier {
    struct counters *counters;
    const struct sighting *sighting;
    struct expression_memory *expression_memory;
    int32_t work_left;
    uint64_t variables[RULE_MAX_VARIABLES];
    struct text decoded, captured;
    bool capturing; /* see captures.h */
    struct attempt attempts[SECTION_MAX_STEPS];
};

/* Adds a step to the sticky buffer, or to base64_data while that is in force. */
void step_add(struct rule_builder *builder, const struct op_type *type, struct step *step);
/* The same, but with no sticky buffer it joins the step before it, if a modifier moved that. */
void step_add_following(struct rule_builder *builder, const struct op_type *type,
                        struct step *step);
/* True if step_add_following would join `op`. */
bool step_would_follow(const struct rule_builder *builder, const struct op *op);
void step_add_beside(struct rule_builder *builder, const struct op *op, const struct op_type *type,
                     struct step *step);
/* Plans the retries of a complete rule. */
bool steps_plan(struct rule_builder *builder);

void analysis_require(struct analysis *analysis, struct required_literal literal);
void analysis_require_length(struct analysis *analysis, int64_t least, int64_t most);

/* A position as a bound: from 0 to UNBOUNDED. */
static inline uint32_t bound_of(int64_t position)
{
    return (uint32_t)MIN_OF(MAX_OF(position, 0), (int64_t)UNBOUNDED);
}

static inline int64_t place_end(const struct place *place)
{
    return (int64_t)place->data.length;
}

/* Where a step's offsets count from. */
static inline int64_t place_base(const struct place *place, const struct step *step)
{
    return step->relative ? place->cursor : -place->origin;
}

/* The bytes from a position on. False if it lies outside the data. */
static inline bool place_rest(const struct place *place, int64_t position, struct slice *rest)
{
    if (position < 0 || position > place_end(place))
        return false;
    *rest = slice_from(place->data, (size_t)position);
    return true;
}

static inline bool dialect_is_snort(const struct rule_builder *builder)
{
    return builder->dialect == DIALECT_SNORT2 || builder->dialect == DIALECT_SNORT3;
}
