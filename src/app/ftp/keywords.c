#include "numbers/ftp.h"
#include "sounder/verify.h"

static bool parse_data_command(struct rule_builder *builder, struct slice value)
{
    static const char *const commands[] = {"RETR", "STOR", "APPE", "STOU", "LIST", "NLST", "MLSD"};
    if (!value_string(builder, value, &value))
        return false;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct slice command = slice_of_string(commands[i]);
        if (slice_equal_nocase(value, command)) {
            builder_add_literal(builder, BUFFER_FTP_DATA_COMMAND, command,
                                LITERAL_AT_START | LITERAL_AT_END);
            return true;
        }
    }
    return error_set(builder->error, "expected retr, stor, appe, stou, list, nlst or mlsd");
}

static const struct keyword keywords[] = {
    {"ftpdata_command", NULL, "The command that started an FTP transfer, such as retr or stor",
     VALUE_REQUIRED, parse_data_command},
};

const struct keyword_family keywords_ftp = {
    .title = "FTP", .keywords = keywords, .count = COUNT_OF(keywords)};
