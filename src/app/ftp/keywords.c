#include "numbers/ftp.h"
#include "sounder/verify.h"
#include "wire/codes.h"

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

/* `words` are the spellings of two values by turns, the buffer's own first. */
static bool parse_either(struct rule_builder *builder, enum buffer buffer, struct slice value,
                         const char *const *words, size_t count)
{
    if (!value_string(builder, value, &value))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (slice_equal_nocase(value, slice_of_string(words[i]))) {
            builder_add_literal(builder, buffer, slice_of_string(words[i % 2]),
                                LITERAL_AT_START | LITERAL_AT_END);
            return true;
        }
    }
    return error_set(builder->error, "expected %s or %s", words[0], words[1]);
}

static bool parse_mode(struct rule_builder *builder, struct slice value)
{
    static const char *const words[] = {"active", "passive"};
    return parse_either(builder, BUFFER_FTP_MODE, value, words, COUNT_OF(words));
}

static bool parse_reply_received(struct rule_builder *builder, struct slice value)
{
    static const char *const words[] = {"yes", "no", "true", "false", "on", "off", "1", "0"};
    return parse_either(builder, BUFFER_FTP_REPLY_RECEIVED, value, words, COUNT_OF(words));
}

NUMBER_PARSER(parse_port, BUFFER_FTP_DYNAMIC_PORT, UINT16_MAX, NULL)

static const struct keyword keywords[] = {
    {"ftp.dynamic_port", NULL, "The port that a command or its reply offers for a transfer",
     VALUE_REQUIRED, parse_port},
    {"ftp.mode", NULL, "Whether the client offers the port (active) or the server (passive)",
     VALUE_REQUIRED, parse_mode},
    {"ftp.reply_received", NULL, "Whether a command was answered: yes or no", VALUE_REQUIRED,
     parse_reply_received},
    {"ftpdata_command", NULL, "The command that started an FTP transfer, such as retr or stor",
     VALUE_REQUIRED, parse_data_command},
};

const struct keyword_family keywords_ftp = {
    .title = "FTP", .keywords = keywords, .count = COUNT_OF(keywords)};
