#include "sounder/known.h"
#include "sounder/app_table.h"

#include "sounder/message.h"

/* A row is passed over once its protocol has a parser. */
static const struct known_protocol known[] = {
    {"cvs", "cvs"},
    {"gtp", "gtp_"},
    {"iec104", "iec104_"},
    {"mms", "mms_"},
    {"s7commplus", "s7commplus_"},
};

const struct known_protocol *protocol_lacking(const struct known_protocol *previous)
{
    for (const struct known_protocol *at = previous ? previous + 1 : known;
         at < known + COUNT_OF(known); at++)
        if (!apps_called(slice_of_string(at->name)))
            return at;
    return NULL;
}
