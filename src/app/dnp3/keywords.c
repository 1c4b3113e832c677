#include "numbers/dnp3.h"
#include "objects.h"

static const struct named_number functions[] = {{"confirm", 0},
                                                {"read", 1},
                                                {"write", 2},
                                                {"select", 3},
                                                {"operate", 4},
                                                {"direct_operate", 5},
                                                {"direct_operate_nr", 6},
                                                {"immed_freeze", 7},
                                                {"immed_freeze_nr", 8},
                                                {"freeze_clear", 9},
                                                {"freeze_clear_nr", 10},
                                                {"freeze_at_time", 11},
                                                {"freeze_at_time_nr", 12},
                                                {"cold_restart", 13},
                                                {"warm_restart", 14},
                                                {"initialize_data", 15},
                                                {"initialize_appl", 16},
                                                {"start_appl", 17},
                                                {"stop_appl", 18},
                                                {"save_config", 19},
                                                {"enable_unsolicited", 20},
                                                {"disable_unsolicited", 21},
                                                {"assign_class", 22},
                                                {"delay_measure", 23},
                                                {"record_current_time", 24},
                                                {"open_file", 25},
                                                {"close_file", 26},
                                                {"delete_file", 27},
                                                {"get_file_info", 28},
                                                {"authenticate_file", 29},
                                                {"abort_file", 30},
                                                {"activate_config", 31},
                                                {"authenticate_req", 32},
                                                {"authenticate_err", 33},
                                                {"response", 129},
                                                {"unsolicited_response", 130},
                                                {"authenticate_resp", 131},
                                                {0}};

NUMBER_PARSER(parse_function, BUFFER_DNP3_FUNCTION, UINT8_MAX, functions)

static bool any_is_set(const void *data, struct slice number)
{
    return load_be64(number.data) & *(const uint64_t *)data;
}

/* Suricata puts commas between the names, and Snort 3 spaces. */
static bool parse_indicators(struct rule_builder *builder, struct slice value)
{
    uint64_t *mask = ARENA_NEW(builder->arena, uint64_t);
    for (struct slice item; value_next(&value, &item);) {
        for (struct slice name; (name = value_word(&item)).length;) {
            const struct named_number *flag = number_named(dnp3_indicators, name);
            int64_t bits = flag ? flag->number : 0;
            if (!flag && !value_number(builder, name, 1, UINT16_MAX, &bits))
                return false;
            *mask |= (uint64_t)bits;
        }
    }
    builder_add_check(builder, BUFFER_DNP3_INDICATORS, any_is_set, mask);
    return true;
}

static bool parse_object(struct rule_builder *builder, struct slice value)
{
    int64_t group, variation;
    if (!value_number(builder, slice_trim(slice_split(&value, ',')), 0, UINT8_MAX, &group) ||
        !value_number(builder, slice_trim(value), 0, UINT8_MAX, &variation))
        return false;
    uint64_t kind = (uint64_t)(group << 8 | variation);
    return keyword_add_comparison(builder, BUFFER_DNP3_OBJECT,
                                  (struct comparison){.least = kind, .most = kind});
}

static const struct keyword keywords[] = {
    {"dnp3_func", NULL, "The function, as a number or a name such as cold_restart", VALUE_REQUIRED,
     parse_function},
    {"dnp3_ind", NULL, "Internal indications such as device_restart, of which one must be set",
     VALUE_REQUIRED, parse_indicators},
    {"dnp3_obj", NULL, "An object's group and variation", VALUE_REQUIRED, parse_object},
};

const struct keyword_family keywords_dnp3 = {
    .title = "DNP3", .keywords = keywords, .count = COUNT_OF(keywords)};
