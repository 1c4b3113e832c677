/* The parameters of a header of HTTP or mail, as in `attachment; filename="a b"`. */
#pragma once

#include "sounder/slice.h"

/* False when none is left. The value loses its quotes, and has NULL data without an `=`. */
bool parameter_next(struct slice *rest, struct slice *key, struct slice *value);
/* The first value with this key, in any case; NULL data if there is none. */
struct slice parameter_find(struct slice header, struct slice key);
