/* The keys under app-layer.protocols.http. */
#pragma once

#include "sounder/proto.h"

extern const struct setting_row http_settings[];

bool http_configure(struct proto_config *config, const struct setting *node, struct error *error);
