/* The tables that gather the rows and the records of all folders. */
#include "numbers/all.h"
#include "sounder/announcer.h"
#include "sounder/preamble.h"

#define PROTOCOL(name, number) extern const struct protocol protocol_##name;
#include "numbers/protocols.def"
#undef PROTOCOL

/* A number past the table's end is an error here, as it is for a counter. */
const struct protocol *const protocol_table[APP_COUNT] = {
#define PROTOCOL(name, number) [number] = &protocol_##name,
#include "numbers/protocols.def"
#undef PROTOCOL
};

const struct counter_info counter_table[COUNTER_LIMIT] = {
    [COUNTER_NONE] = {"none", "", COUNTS_WORK},
#define COUNTER(id, name, kind, help) [COUNTER_##id] = {name, help, kind},
#include "numbers/counters.def"
#include "sounder/counters/all.def"
#undef COUNTER
};

const struct buffer_info buffer_table[] = {
#define BUFFER(id, name, aliases, apps, directions, stage, flags, help)                            \
    [BUFFER_##id] = {name, aliases, help, apps, directions, stage, flags},
#include "numbers/buffers.def"
#include "sounder/buffers/all.def"
#undef BUFFER
};

_Static_assert(COUNT_OF(buffer_table) <= BUFFER_NONE, "a buffer's number has 16 bits");

enum buffer buffer_next(enum buffer buffer)
{
    while (++buffer < COUNT_OF(buffer_table))
        if (buffer_table[buffer].name)
            return buffer;
    return BUFFER_NONE;
}

#define ROW(name) extern const struct preamble preamble_##name;
#include "numbers/preambles.def"
#undef ROW

const struct preamble *const preamble_table[] = {
#define ROW(name) &preamble_##name,
#include "numbers/preambles.def"
#undef ROW
    NULL,
};

#define ROW(name) extern const struct upgrade upgrade_##name;
#include "numbers/upgrades.def"
#undef ROW

const struct upgrade *const upgrade_table[] = {
#define ROW(name) &upgrade_##name,
#include "numbers/upgrades.def"
#undef ROW
    NULL,
};

#define ROW(name) extern const struct announcer announcer_##name;
#include "numbers/announcers.def"
#undef ROW

const struct announcer *const announcer_table[] = {
#define ROW(name) &announcer_##name,
#include "numbers/announcers.def"
#undef ROW
    NULL,
};
