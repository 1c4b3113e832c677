/* Writing down the rules and the protocols in the form that the device reads: see layout.h. */
#pragma once

#include "../match/automaton.h"
#include "layout.h"
#include "sounder/offload.h"

typedef ARRAY_OF(const struct prefilter *) prefilter_list;

struct book_draft {
    word_list words; /* they begin with the struct book */
    prefilter_list groups;
    uint64_t detector; /* its identity */
};

static inline struct book *book_of(const struct book_draft *draft)
{
    return (struct book *)(void *)draft->words.items;
}

/* Appends bytes, which may move the book. Gives their place. */
uint32_t book_add(struct book_draft *draft, const void *bytes, size_t size);

/* `draft` starts zeroed, and the caller frees its arrays. False if the rules do not fit a book. */
bool book_write(struct book_draft *draft, const struct offload_options *options);

/* signs.c */
void book_add_protocols(struct book_draft *draft, const struct proto_config *config,
                        app_set enabled);
