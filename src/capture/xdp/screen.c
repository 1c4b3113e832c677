#include "screen.h"

#include <stdlib.h>

#include "../filter.h"

struct screen {
    struct filter filter;
};

struct screen *screen_new(const char *expression, struct error *error)
{
    struct screen *screen = must_allocate(1, sizeof *screen);
    screen->filter.expression = expression;
    if (filter_prepare(&screen->filter, LINK_ETHERNET, error))
        return screen;
    screen_free(screen);
    return NULL;
}

void screen_free(struct screen *screen)
{
    if (screen)
        filter_free(&screen->filter);
    free(screen);
}

bool screen_passes(const struct screen *screen, struct slice frame)
{
    return filter_passes(&screen->filter, LINK_ETHERNET, frame, (uint32_t)frame.length);
}
