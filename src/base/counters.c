#include "sounder/counters.h"

enum counter counter_next(enum counter counter)
{
    while (++counter < COUNTER_LIMIT)
        if (counter_table[counter].name)
            return counter;
    return COUNTER_NONE;
}

void counters_add_all(struct counters *total, const struct counters *part)
{
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        counter_add(total, counter, counter_value(part, counter));
    for (unsigned tally = COUNTER_LIMIT; tally < COUNTER_LIMIT + TALLY_COUNT; tally++)
        counter_add(total, tally, counter_value(part, tally));
}

enum counter counter_find(struct slice name)
{
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        if (slice_equal(name, slice_of_string(counter_table[counter].name)))
            return counter;
    return COUNTER_NONE;
}
