#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* With those above it. True also if it exists; otherwise errno says why not. */
bool folder_make(const char *path, mode_t mode);
