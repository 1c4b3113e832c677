/* Asking libmagic for the type of a file. */
#pragma once

#include "sounder/file.h"

bool file_magic_configure(struct proto_config *config, const struct setting *root,
                          struct error *error);
/* The description of a file that begins so, until the next call. NULL data if there is none. */
struct slice file_magic_describe(struct proto_context *context, struct slice head);
