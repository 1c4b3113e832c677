/*
 * An automaton, and a step through it. This is both C and OpenCL C, so that the processor and a
 * device read the same words with the same code.
 *
 * An automaton is one run of 32-bit words with no pointer in it. Its states are numbered breadth
 * first, which puts a state's children side by side, and the few states in which a walk spends most
 * of its time at the front. Those have a full row of transitions. Each of the others costs 16 bytes
 * and falls back to a shallower state. A regular expression's DFA has a row for every state.
 *
 * Letters are folded, so one walk serves all literals. One that minds case is then compared with a
 * word that has a bit for each of the last 32 bytes, set for a capital.
 */
#ifdef __OPENCL_VERSION__
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
#define ON_DEVICE __global
#else
#pragma once
#include <stdbool.h>
#include <stdint.h>
#define ON_DEVICE
#endif

struct automaton {
    uint32_t size; /* in words, as are the places below, from the start of this header */
    uint32_t rows_at, nodes_at, outputs_at;
    uint32_t class_count, row_count, output_count;
    uint32_t unbounded;   /* a match may be of any length, so a buffer cannot be split */
    uint8_t classes[256]; /* bytes that no transition tells apart share one */
};

/* A transition is twice the number of a state, plus this if the state has outputs. */
enum { STATE_HAS_OUTPUT = 1 };

struct automaton_node {
    uint32_t first_child; /* the next node's ends the children */
    uint32_t fallback;    /* a transition */
    uint32_t output;      /* the first one's number plus 1, or 0 */
    uint32_t label;       /* the class that leads here */
};

/* Numbered as the literals are. */
struct automaton_output {
    uint32_t next; /* as automaton_node.output */
    uint32_t cased, capitals;
};

/* An automaton's parts, found once for a walk. */
struct walk {
    ON_DEVICE const uint8_t *classes;
    ON_DEVICE const uint32_t *rows;
    ON_DEVICE const struct automaton_node *nodes;
    ON_DEVICE const struct automaton_output *outputs;
    uint32_t class_count, row_count;
    uint32_t state, capitals;
};

static inline struct walk walk_start(ON_DEVICE const struct automaton *automaton)
{
    ON_DEVICE const uint32_t *words = (ON_DEVICE const uint32_t *)automaton;
    struct walk walk = {automaton->classes,
                        words + automaton->rows_at,
                        (ON_DEVICE const struct automaton_node *)(words + automaton->nodes_at),
                        (ON_DEVICE const struct automaton_output *)(words + automaton->outputs_at),
                        automaton->class_count,
                        automaton->row_count,
                        0,
                        0};
    return walk;
}

static inline uint32_t walk_transition_to(const struct walk *walk, uint32_t node)
{
    return node << 1 | (walk->nodes[node].output != 0);
}

static inline uint32_t walk_follow(const struct walk *walk, uint32_t state, uint32_t label)
{
    while (state >> 1 >= walk->row_count) {
        ON_DEVICE const struct automaton_node *node = &walk->nodes[state >> 1];
        for (uint32_t child = node->first_child; child < node[1].first_child; child++)
            if (walk->nodes[child].label == label)
                return walk_transition_to(walk, child);
        state = node->fallback;
    }
    return walk->rows[(state >> 1) * walk->class_count + label];
}

/* Returns the first output to look at, as automaton_node.output. */
static inline uint32_t walk_step(struct walk *walk, uint8_t byte)
{
    walk->capitals = walk->capitals << 1 | ((uint8_t)(byte - 'A') < 26);
    walk->state = walk_follow(walk, walk->state, walk->classes[byte]);
    return walk->state & STATE_HAS_OUTPUT ? walk->nodes[walk->state >> 1].output : 0;
}

static inline bool walk_has_case_of(const struct walk *walk, uint32_t output)
{
    return (walk->capitals & walk->outputs[output].cased) == walk->outputs[output].capitals;
}

/* Some bytes of a batch, and the automaton to walk over them. Each piece is a work item. */
struct stretch {
    uint32_t automaton; /* its first word, among all of the device's */
    uint32_t start, length;
    uint32_t scan;
    uint32_t first_piece, piece_length;
};

/* A piece begins early enough to hold a literal across the cut. */
enum { LOAD_BYTES = 16, PIECE_OVERLAP = 31 };
