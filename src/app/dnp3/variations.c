/* The layout of each group's and variation's points. */
#include <stdlib.h>

#include "objects.h"

/* clang-format off */
#define U(name, bits) {#name, bits, DNP3_UNSIGNED}
#define BIT(name) U(name, 1)
#define INT(name, bits) {#name, bits, DNP3_SIGNED}
#define REAL(name, bits) {#name, bits, DNP3_REAL}
#define SIZE(name, bits) {#name, bits, DNP3_SIZE}
#define TEXT(name) {#name, 0, DNP3_TEXT}
#define BINARY(name) {"data->" #name, 0, DNP3_BINARY} /* as Suricata spells these keys */
#define ROW(group, variation, ...) {(group) << 8 | (variation), (const struct dnp3_part[]){__VA_ARGS__, {0}}}

#define QUALITY BIT(online), BIT(restart), BIT(comm_lost), BIT(remote_forced), BIT(local_forced)
#define INPUT QUALITY, BIT(chatter_filter), BIT(reserved), BIT(state)
#define DOUBLE_INPUT QUALITY, BIT(chatter_filter), U(state, 2)
#define OUTPUT QUALITY, BIT(reserved0), BIT(reserved1), BIT(state)
#define COUNT(bits) QUALITY, BIT(rollover), BIT(discontinuity), BIT(reserved0), U(count, bits)
#define DELTA(bits) QUALITY, BIT(rollover), BIT(reserved0), BIT(reserved1), U(count, bits)
#define ANALOG QUALITY, BIT(over_range), BIT(reference_err), BIT(reserved0)
#define STATUS U(status_code, 7), BIT(reserved0)
#define RELAY U(op_type, 4), BIT(qu), BIT(cr), U(tcc, 2), U(count, 8), U(ontime, 32), U(offtime, 32), U(status_code, 7), BIT(reserved)
#define TIME U(timestamp, 48)
#define STATISTIC QUALITY, BIT(reserved0), BIT(discontinuity), BIT(reserved1), U(association_id, 16), U(count_value, 32)

#define COUNTS(group) \
    ROW(group, 1, COUNT(32)), ROW(group, 2, COUNT(16)), ROW(group, 3, DELTA(32)), ROW(group, 4, DELTA(16))
#define TIMED_COUNTS(group) COUNTS(group), \
    ROW(group, 5, COUNT(32), TIME), ROW(group, 6, COUNT(16), TIME), \
    ROW(group, 7, DELTA(32), TIME), ROW(group, 8, DELTA(16), TIME)
#define ANALOG_EVENTS(group, flags, value) \
    ROW(group, 1, flags, INT(value, 32)), ROW(group, 2, flags, INT(value, 16)), \
    ROW(group, 3, flags, INT(value, 32), TIME), ROW(group, 4, flags, INT(value, 16), TIME), \
    ROW(group, 5, flags, REAL(value, 32)), ROW(group, 6, flags, REAL(value, 64)), \
    ROW(group, 7, flags, REAL(value, 32), TIME), ROW(group, 8, flags, REAL(value, 64), TIME)

/* In order, for bsearch. Variation 0 stands for all of a group of strings. */
static const struct variation {
    int key;
    const struct dnp3_part *parts;
} variations[] = {
    ROW(1, 1, BIT(state)), ROW(1, 2, INPUT),
    ROW(2, 1, U(state, 8)), ROW(2, 2, INPUT, TIME), ROW(2, 3, INPUT, U(timestamp, 16)),
    ROW(3, 1, U(state, 2)), ROW(3, 2, DOUBLE_INPUT),
    ROW(4, 1, DOUBLE_INPUT), ROW(4, 2, DOUBLE_INPUT, TIME), ROW(4, 3, DOUBLE_INPUT, U(relative_time_ms, 16)),
    ROW(10, 1, BIT(state)), ROW(10, 2, OUTPUT),
    ROW(11, 1, OUTPUT), ROW(11, 2, OUTPUT, TIME),
    ROW(12, 1, RELAY), ROW(12, 2, RELAY), ROW(12, 3, BIT(point)),
    ROW(13, 1, U(status_code, 7), BIT(commanded_state)), ROW(13, 2, U(status_code, 7), BIT(commanded_state), TIME),
    COUNTS(20), ROW(20, 5, U(count, 32)), ROW(20, 6, U(count, 16)), ROW(20, 7, U(count, 32)), ROW(20, 8, U(count, 16)),
    TIMED_COUNTS(21), ROW(21, 9, U(count, 32)), ROW(21, 10, U(count, 16)), ROW(21, 11, U(count, 32)), ROW(21, 12, U(count, 16)),
    TIMED_COUNTS(22),
    TIMED_COUNTS(23),
    ROW(30, 1, ANALOG, INT(value, 32)), ROW(30, 2, ANALOG, INT(value, 16)),
    ROW(30, 3, INT(value, 32)), ROW(30, 4, INT(value, 16)),
    ROW(30, 5, ANALOG, REAL(value, 32)), ROW(30, 6, ANALOG, REAL(value, 64)),
    ROW(31, 1, ANALOG, INT(value, 32)), ROW(31, 2, ANALOG, INT(value, 16)),
    ROW(31, 3, ANALOG, INT(value, 32), TIME), ROW(31, 4, ANALOG, INT(value, 16), TIME),
    ROW(31, 5, INT(value, 32)), ROW(31, 6, INT(value, 16)),
    ROW(31, 7, ANALOG, REAL(value, 32)), ROW(31, 8, ANALOG, REAL(value, 64)),
    ANALOG_EVENTS(32, ANALOG, value),
    ANALOG_EVENTS(33, ANALOG, value),
    ROW(34, 1, U(deadband_value, 16)), ROW(34, 2, U(deadband_value, 32)), ROW(34, 3, REAL(deadband_value, 32)),
    ROW(40, 1, ANALOG, INT(value, 32)), ROW(40, 2, ANALOG, INT(value, 16)),
    ROW(40, 3, ANALOG, REAL(value, 32)), ROW(40, 4, ANALOG, REAL(value, 64)),
    ROW(41, 1, INT(value, 32), U(control_status, 8)), ROW(41, 2, INT(value, 16), U(control_status, 8)),
    ROW(41, 3, REAL(value, 32), U(control_status, 8)), ROW(41, 4, REAL(value, 64), U(control_status, 8)),
    ANALOG_EVENTS(42, ANALOG, value),
    ANALOG_EVENTS(43, STATUS, commanded_value),
    ROW(50, 1, TIME), ROW(50, 2, TIME, U(interval, 32)), ROW(50, 3, TIME),
    ROW(50, 4, TIME, U(interval_count, 32), U(interval_units, 8)),
    ROW(51, 1, TIME), ROW(51, 2, TIME),
    ROW(52, 1, U(delay_secs, 16)), ROW(52, 2, U(delay_ms, 16)),
    ROW(70, 1, SIZE(filename_size, 16), U(filetype_code, 8), U(attribute_code, 8), U(start_record, 16),
        U(end_record, 16), U(file_size, 32), U(created_timestamp, 48), U(permission, 16), U(file_id, 32),
        U(owner_id, 32), U(group_id, 32), U(file_function_code, 8), U(status_code, 8), TEXT(filename),
        U(data_size, 16), TEXT(data)),
    ROW(70, 2, U(username_offset, 16), SIZE(username_size, 16), U(password_offset, 16), SIZE(password_size, 16),
        U(authentication_key, 32), TEXT(username), TEXT(password)),
    ROW(70, 3, U(filename_offset, 16), SIZE(filename_size, 16), U(created, 48), U(permissions, 16),
        U(authentication_key, 32), U(file_size, 32), U(operational_mode, 16), U(maximum_block_size, 16),
        U(request_id, 16), TEXT(filename)),
    ROW(70, 4, U(file_handle, 32), U(file_size, 32), U(maximum_block_size, 16), U(request_id, 16),
        U(status_code, 8), TEXT(optional_text)),
    ROW(70, 5, U(file_handle, 32), U(block_number, 32), TEXT(file_data)),
    ROW(70, 6, U(file_handle, 32), U(block_number, 32), U(status_code, 8), TEXT(optional_text)),
    ROW(70, 7, U(filename_offset, 16), SIZE(filename_size, 16), U(file_type, 16), U(file_size, 32),
        U(created_timestamp, 48), U(permissions, 16), U(request_id, 16), TEXT(filename)),
    ROW(70, 8, TEXT(file_specification)),
    ROW(80, 1, BIT(state)),
    ROW(81, 1, U(fill_percentage, 7), BIT(overflow_state), U(group, 8), U(variation, 8)),
    ROW(83, 1, {"vendor_code", 32, DNP3_TEXT}, U(object_id, 16), SIZE(length, 16), BINARY(data_objects)),
    ROW(86, 2, BIT(rd), BIT(wr), BIT(st), BIT(ev), BIT(df), BIT(padding0), BIT(padding1), BIT(padding2)),
    ROW(102, 1, U(value, 8)),
    ROW(110, 0, TEXT(data)), ROW(111, 0, TEXT(data)), ROW(112, 0, TEXT(data)), ROW(113, 0, TEXT(data)),
    ROW(120, 1, U(csq, 32), U(usr, 16), U(mal, 8), U(reason, 8), BINARY(challenge_data)),
    ROW(120, 2, U(csq, 32), U(usr, 16), BINARY(mac_value)),
    ROW(120, 3, U(csq, 32), U(user_number, 16)),
    ROW(120, 4, U(user_number, 16)),
    ROW(120, 5, U(ksq, 32), U(user_number, 16), U(key_wrap_alg, 8), U(key_status, 8), U(mal, 8),
        SIZE(challenge_data_len, 16), BINARY(challenge_data), BINARY(mac_value)),
    ROW(120, 6, U(ksq, 32), U(usr, 16), BINARY(wrapped_key_data)),
    ROW(120, 7, U(sequence_number, 32), U(usr, 16), U(association_id, 16), U(error_code, 8),
        U(time_of_error, 48), TEXT(error_text)),
    ROW(120, 8, U(key_change_method, 8), U(certificate_type, 8), BINARY(certificate)),
    ROW(120, 9, BINARY(mac_value)),
    ROW(120, 10, U(key_change_method, 8), U(operation, 8), U(scs, 32), U(user_role, 16),
        U(user_role_expiry_interval, 16), SIZE(username_len, 16), SIZE(user_public_key_len, 16),
        SIZE(certification_data_len, 16), TEXT(username), BINARY(user_public_key), BINARY(certification_data)),
    ROW(120, 11, U(key_change_method, 8), SIZE(username_len, 16), SIZE(master_challenge_data_len, 16),
        TEXT(username), BINARY(master_challenge_data)),
    ROW(120, 12, U(ksq, 32), U(user_number, 16), SIZE(challenge_data_len, 16), BINARY(challenge_data)),
    ROW(120, 13, U(ksq, 32), U(user_number, 16), SIZE(encrypted_update_key_len, 16), BINARY(encrypted_update_key_data)),
    ROW(120, 14, BINARY(digital_signature)),
    ROW(120, 15, BINARY(mac)),
    ROW(121, 1, STATISTIC),
    ROW(122, 1, STATISTIC), ROW(122, 2, STATISTIC, TIME),
};
/* clang-format on */

static int compare_key(const void *key, const void *row)
{
    return *(const int *)key - ((const struct variation *)row)->key;
}

const struct dnp3_part *dnp3_layout(uint8_t group, uint8_t variation)
{
    const int keys[] = {group << 8 | variation, group << 8};
    const struct variation *row = NULL;
    for (size_t i = 0; i < COUNT_OF(keys) && !row; i++)
        row = bsearch(&keys[i], variations, COUNT_OF(variations), sizeof *row, compare_key);
    return row ? row->parts : NULL;
}
