/* Binary messages, written so that their lengths need not be counted. */
#pragma once

#include "dialogue.h"

/*
 * Adds a turn. `notation` has bytes in hexadecimal, 'text', and groups that follow their length:
 * {a BER length}, [four bytes], and <two bytes that count four more, as in TPKT and IKE>.
 */
void dialogue_write(struct dialogue *dialogue, enum direction direction, const char *notation);
enum probe_result probe_written(enum app app, uint8_t protocol, uint16_t port,
                                const char *notation);
