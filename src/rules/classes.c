/* Class types, which give rules a category and a priority, and systems of references. */
#include "loader.h"

struct class_type {
    const char *name, *description;
    uint32_t priority;
};

/* The descriptions are the standard ones, since people's tools filter on them. */
static const struct class_type usual_classes[] = {
    {"attempted-admin", "Attempted Administrator Privilege Gain", 1},
    {"attempted-dos", "Attempted Denial of Service", 2},
    {"attempted-recon", "Attempted Information Leak", 2},
    {"attempted-user", "Attempted User Privilege Gain", 1},
    {"bad-unknown", "Potentially Bad Traffic", 2},
    {"client-side-exploit", "Known client side exploit attempt", 1},
    {"coin-mining", "Crypto Currency Mining Activity Detected", 2},
    {"command-and-control", "Malware Command and Control Activity Detected", 1},
    {"credential-theft", "Successful Credential Theft Detected", 1},
    {"default-login-attempt", "Attempt to login by a default username and password", 2},
    {"denial-of-service", "Detection of a Denial of Service Attack", 2},
    {"domain-c2", "Domain Observed Used for C2 Detected", 1},
    {"exploit-kit", "Exploit Kit Activity Detected", 1},
    {"external-ip-check", "Device Retrieving External IP Address Detected", 2},
    {"file-format", "Known malicious file or file based exploit", 1},
    {"icmp-event", "Generic ICMP event", 3},
    {"inappropriate-content", "Inappropriate Content was Detected", 1},
    {"malware-cnc", "Known malware command and control traffic", 1},
    {"misc-activity", "Misc activity", 3},
    {"misc-attack", "Misc Attack", 2},
    {"network-scan", "Detection of a Network Scan", 3},
    {"non-standard-protocol", "Detection of a non-standard protocol or event", 2},
    {"not-suspicious", "Not Suspicious Traffic", 3},
    {"policy-violation", "Potential Corporate Privacy Violation", 1},
    {"protocol-command-decode", "Generic Protocol Command Decode", 3},
    {"pup-activity", "Possibly Unwanted Program Detected", 2},
    {"rpc-portmap-decode", "Decode of an RPC Query", 2},
    {"sdf", "Sensitive Data", 2},
    {"shellcode-detect", "Executable code was detected", 1},
    {"social-engineering", "Possible Social Engineering Attempted", 2},
    {"string-detect", "A suspicious string was detected", 3},
    {"successful-admin", "Successful Administrator Privilege Gain", 1},
    {"successful-dos", "Denial of Service", 2},
    {"successful-recon-largescale", "Large Scale Information Leak", 2},
    {"successful-recon-limited", "Information Leak", 2},
    {"successful-user", "Successful User Privilege Gain", 1},
    {"suspicious-filename-detect", "A suspicious filename was detected", 2},
    {"suspicious-login", "An attempted login using a suspicious username was detected", 2},
    {"system-call-detect", "A system call was detected", 2},
    {"targeted-activity", "Targeted Malicious Activity was Detected", 1},
    {"tcp-connection", "A TCP connection was detected", 4},
    {"trojan-activity", "A Network Trojan was detected", 1},
    {"unknown", "Unknown Traffic", 3},
    {"unsuccessful-user", "Unsuccessful User Privilege Gain", 1},
    {"unusual-client-port-connection", "A client was using an unusual port", 2},
    {"web-application-activity", "access to a potentially vulnerable web application", 2},
    {"web-application-attack", "Web Application Attack", 1},
};

static const struct class_type unknown_class = {"", "Unknown Classtype", 3};

enum { LONGEST_CLASS_NAME = 64 };

/* Names are found in any case. */
static struct slice fold_name(struct slice name, uint8_t folded[LONGEST_CLASS_NAME])
{
    name = slice_head(name, LONGEST_CLASS_NAME);
    for (size_t i = 0; i < name.length; i++)
        folded[i] = ascii_lower(name.data[i]);
    return slice_of(folded, name.length);
}

static void add_class(struct loader *loader, const struct class_type *type)
{
    uint8_t folded[LONGEST_CLASS_NAME];
    *registry_slot(&loader->classes, fold_name(slice_of_string(type->name), folded)) =
        arena_copy(loader->builder.arena, type, sizeof *type);
}

void classes_add_usual(struct loader *loader)
{
    for (size_t i = 0; i < COUNT_OF(usual_classes); i++)
        add_class(loader, &usual_classes[i]);
}

bool class_define(struct loader *loader, struct slice definition)
{
    struct slice name, description;
    int64_t priority = 0;
    if (!value_next(&definition, &name) || !value_next(&definition, &description) || !name.length)
        return error_set(&loader->error, "expected config classification: NAME,TEXT,PRIORITY");
    if (!value_number(&loader->builder, definition, 1, UINT8_MAX, &priority))
        return error_prefix(&loader->error, "the class type's priority: ");
    struct arena *arena = loader->builder.arena;
    add_class(loader, &(struct class_type){arena_string(arena, name),
                                           arena_string(arena, description), (uint32_t)priority});
    return true;
}

void builder_set_class(struct rule_builder *builder, struct slice name)
{
    struct loader *loader = loader_of(builder);
    uint8_t folded[LONGEST_CLASS_NAME];
    const struct class_type *type = registry_find(&loader->classes, fold_name(name, folded));
    if (!type)
        type = &unknown_class;
    if (loader->draft.class_priority && loader->draft.class_priority <= type->priority)
        return;
    loader->draft.class_priority = type->priority;
    builder->rule->class_name = name;
    builder->rule->category = slice_of_string(type->description);
}

bool reference_define(struct loader *loader, struct slice definition)
{
    struct slice name = value_word(&definition);
    if (!name.length)
        return error_set(&loader->error, "expected config reference: SYSTEM URL");
    uint8_t folded[LONGEST_CLASS_NAME];
    *registry_slot(&loader->references, fold_name(name, folded)) =
        (void *)arena_string(loader->builder.arena, slice_trim(definition));
    return true;
}

/* A reference of a system that is not defined stays as it was written. */
void builder_add_reference(struct rule_builder *builder, struct slice reference)
{
    struct loader *loader = loader_of(builder);
    uint8_t folded[LONGEST_CLASS_NAME];
    struct slice id = reference, system = slice_trim(slice_split(&id, ','));
    const char *start = registry_find(&loader->references, fold_name(system, folded));
    if (start) {
        struct slice rest = id = slice_trim(id);
        struct slice scheme = slice_split(&rest, ':');
        bool is_whole =
            slice_starts_with(rest, SLICE("//")) && slice_find_byte(scheme, '/') == SLICE_NOT_FOUND;
        struct text url = {0};
        text_add_string(&url, is_whole ? "" : start);
        text_add(&url, id);
        reference = arena_slice(builder->arena, text_slice(&url));
        text_free(&url);
    }
    *ARRAY_PUSH(&loader->draft.references) = reference;
}
