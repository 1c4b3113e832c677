#include "fuzz.h"

static const struct target targets[] = {
    {"capture", fuzz_capture, 0},
    {"packet", fuzz_packet, 0},
    {"tcp", fuzz_tcp, 0},
#define PROTOCOL(name, number) {#name, fuzz_protocol, number},
#include "numbers/protocols.def"
#undef PROTOCOL
    {"suricata", fuzz_rules, DIALECT_SURICATA},
    {"snort2", fuzz_rules, DIALECT_SNORT2},
    {"snort3", fuzz_rules, DIALECT_SNORT3},
    {"settings", fuzz_settings, 0},
    {"cache", fuzz_cache, 0},
    {"control", fuzz_control, 0},
    {"log", fuzz_log, 0},
    {"engine", fuzz_engine, 0},
};

const struct target *target_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (slice_equal(name, slice_of_string(targets[i].name)))
            return &targets[i];
    return NULL;
}

void target_run(const struct target *target, struct slice input)
{
    struct slice copy = exact_copy(input);
    target->run(target, copy);
    free_copy(copy);
}
