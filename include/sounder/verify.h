/*
 * Running a section's steps on a buffer. This is a pure function of the rule and the bytes. Its
 * work is bounded by counting steps, so that the answer never depends on time or on the thread.
 */
#pragma once

#include "sounder/counters.h"
#include "sounder/keyword.h"

/* One thread's working memory. */
struct verifier;

struct verifier *verifier_new(struct counters *counters);

/* For a tool that studies a run. Each function may be NULL. */
struct verify_watcher {
    /* Before a rule's buffers are tested. */
    void (*rule)(struct verify_watcher *watcher, uint32_t number);
    /* Around a search for a regular expression, whose compiled form is `code`. */
    void (*before_search)(struct verify_watcher *watcher, struct slice code, struct slice subject);
    void (*after_search)(struct verify_watcher *watcher);
};

void verifier_watch(struct verifier *verifier, struct verify_watcher *watcher);
void verifier_free(struct verifier *verifier);
/* Before each rule: renews the work limit, and forgets variables and decoded bytes. */
void verifier_start(struct verifier *verifier, const struct sighting *sighting);
/*
 * `data` is already transformed. `origin` bytes of the buffer came before it, and absolute offsets
 * count from there.
 */
bool section_matches(const struct section *section, struct verifier *verifier, struct slice data,
                     uint32_t origin);

/* A keyword's test of a whole buffer, such as a version or a UUID. */
void builder_add_check(struct rule_builder *builder, enum buffer buffer,
                       bool (*holds)(const void *data, struct slice value), const void *data);
/* The buffer must hold `bytes` (which are copied) as stated. Unlike a check, it can prefilter. */
enum { LITERAL_NOCASE = 1, LITERAL_AT_START = 2, LITERAL_AT_END = 4, LITERAL_NEGATED = 8 };
void builder_add_literal(struct rule_builder *builder, enum buffer buffer, struct slice bytes,
                         unsigned how);

/* False if the chain makes nothing of `data`. The result may point into `data`. */
bool transforms_apply(const struct transform *chain, struct verifier *verifier, struct slice data,
                      struct arena *scratch, struct slice *result);
/* Equal for chains that do the same; 0 for NULL. */
uint64_t transforms_identity(const struct transform *chain);

#define UNBOUNDED UINT32_MAX

/* Bytes that a buffer must hold for a section to match. */
struct required_literal {
    struct slice bytes;
    uint32_t least_start, most_end; /* from the buffer's start, through relative steps too */
    bool nocase, at_end, fast_pattern;
};

size_t section_literals(const struct section *section, struct required_literal *literals,
                        size_t capacity);

/* Whether this op is a content that must be there, and none ends in the last `fresh` bytes. */
bool section_op_lacks(const struct section *section, size_t op, struct slice bytes, size_t fresh);

struct section_traits {
    uint32_t least_length, most_length;
    bool anchored;  /* a step counts from the buffer's start: offset, depth, ^, absolute byte_* */
    bool has_depth; /* a content has an absolute offset or depth, or endswith */
    /* More bytes could undo a match: a negation, bsize, endswith, or `$` in an expression. */
    bool needs_end;
    bool single_literal; /* one positive content without limits is all there is to it */
    uint32_t cost;       /* rough, to run cheap sections first */
};

struct section_traits section_traits(const struct section *section);

/* How many adjacent bytes a match takes. For an anchored section they begin with the buffer. */
struct match_span {
    uint32_t least, most;
};

struct match_span section_span(const struct section *section);

/*
 * The filter of an expression that the section needs, and that may match anywhere in it; or NULL.
 * See expression_filter.h.
 */
struct literal_table *section_filter_new(const struct section *section);

/* The header that a BUFFER_HEADER buffer names. False if the packet has none. */
bool packet_header_buffer(const struct packet *packet, enum buffer buffer, struct slice *header);

/* Positions in the `data` given to section_trace, or in the decoded bytes after base64_data. */
struct step_range {
    uint32_t start, end;
};

enum { SECTION_MAX_STEPS = 256 };

/* The attempt that came furthest. */
struct section_trace {
    uint32_t passed; /* steps that held: op_count on a match, else the index of the failed op */
    uint32_t cursor; /* where the steps that held left off */
    struct step_range searched;                   /* by the failed step */
    struct step_range matched[SECTION_MAX_STEPS]; /* by those that held; empty for a negation */
    uint32_t first_decoded; /* the first op that looks at decoded bytes, or op_count */
};

/* section_matches, which also tells how far it came. */
bool section_trace(const struct section *section, struct verifier *verifier, struct slice data,
                   uint32_t origin, struct section_trace *trace);
