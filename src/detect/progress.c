/*
 * Inline, a partial match is looked at again with each packet. Verifying it each time would be
 * quadratic, so it waits for a content that the bytes so far lack, and only new ones are searched.
 */
#include "commit.h"

enum { MOST_AWAITED = 32 };

bool progress_allows(const struct rule *rule, buffer_set buffers, struct slice bytes, size_t fresh,
                     uint8_t *awaited)
{
    unsigned number = 0;
    for (const struct section *section = rule->sections;
         section < rule->sections + rule->section_count; section++) {
        if (!(buffers & BUFFER_BIT(section->buffer)) || section->transforms)
            continue;
        for (size_t op = 0; op < section->op_count && number < MOST_AWAITED; op++) {
            if (++number < *awaited)
                continue;
            if (section_op_lacks(section, op, bytes, number == *awaited ? fresh : bytes.length)) {
                *awaited = (uint8_t)number;
                return false;
            }
        }
    }
    *awaited = UINT8_MAX;
    return true;
}
