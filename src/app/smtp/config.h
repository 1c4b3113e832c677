/* The keys under app-layer.protocols.smtp. */
#pragma once

#include "sounder/proto.h"

extern const struct setting_row smtp_settings[], smtp_log_settings[];

bool smtp_configure(struct proto_config *config, const struct setting *node, struct error *error);
bool smtp_configure_log(struct proto_config *config, const struct setting *node,
                        struct error *error);
