/* The keys under app-layer.protocols.tls. */
#pragma once

#include "sounder/proto.h"

extern const struct setting_row tls_settings[];

bool tls_configure(struct proto_config *config, const struct setting *node, struct error *error);
