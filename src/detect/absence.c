/*
 * When a buffer is known to be absent. The buffers of one stage come in one message, so any other
 * of them is a witness. A body or a file has no such company, and its parser says that none came.
 */
#include "detector.h"

bool absence_is_witnessed_by(enum buffer lacking, enum buffer witness)
{
    const struct buffer_info *own = &buffer_table[lacking], *other = &buffer_table[witness];
    if (own->flags & BUFFER_WINDOWED || lacking == BUFFER_FILE_NAME || lacking == BUFFER_FILE_MAGIC)
        return witness == BUFFER_NO_BODY;
    return other->stage == own->stage && other->directions & own->directions &&
           other->apps & own->apps && other->apps != APPS_ANY;
}

bool absence_is_witnessed(const struct rule *rule, enum buffer witness)
{
    for (size_t i = 0; rule->flags & RULE_ABSENT && i < rule->section_count; i++)
        if (rule->sections[i].optional && buffer_table[witness].apps & rule->apps &&
            absence_is_witnessed_by(rule->sections[i].buffer, witness))
            return true;
    return false;
}

bool absence_fits(const struct rule *rule, const struct message *message)
{
    bool fresh = false;
    for (size_t i = 0; i < rule->section_count; i++) {
        const struct section *section = &rule->sections[i];
        if (section->buffer < BUFFER_APP_EVENT)
            continue;
        buffer_set known = message->present & BUFFER_BIT(section->buffer);
        for (uint32_t k = 0; section->optional && !known && k < message->count; k++)
            if (absence_is_witnessed_by(section->buffer, message->fields[k].buffer))
                known = BUFFER_BIT(message->fields[k].buffer);
        if (!known)
            return false;
        fresh |= (known & message->fresh) != 0;
    }
    return fresh;
}
