/* The flags of `sounder compare` that take lists of values. */
#pragma once

#include "flags.h"
#include "sounder/compare.h"

/* The target of both is a `struct sweep[KNOBS]`. */
extern const struct flag engine_sweep_flags[], assumption_flags[];

/* Gives the engine's knobs that no flag has set their values from the settings. */
bool sweeps_complete(struct sweep sweeps[KNOBS], const struct settings *settings,
                     struct error *error);
