#include "sounder/match.h"
#include "src/match/built_with.h"

extern const struct matcher matcher_auto, matcher_hyperscan, matcher_aho_corasick, matcher_opencl;

const struct matcher *const matcher_table[] = {
    &matcher_auto,
#if HAVE_HYPERSCAN
    &matcher_hyperscan,
#endif
    &matcher_aho_corasick,
#if HAVE_OPENCL
    &matcher_opencl,
#endif
    NULL,
};
