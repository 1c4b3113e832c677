/* The keys under app-layer.protocols.smtp. */
#pragma once

#include "sounder/proto.h"

extern const struct setting_row smtp_settings[];

bool smtp_configure(struct proto_config *config, const struct setting *node, struct error *error);
