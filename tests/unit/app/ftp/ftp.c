#include "numbers/ftp.h"
#include "../dialogue.h"

TEST(transfers_are_announced)
{
    struct dialogue d = {.app = APP_FTP};
    CLIENT(&d, "RETR early\r\nPORT 10,0,0,1,4,1\r\nstor up.bin\r\nEPRT !2!::1!2000!\r\nAPPE log\r\n"
               "PASV\r\n");
    SERVER(&d, "227 Entering Passive Mode (10,0,0,2,19,137).\r\n");
    CLIENT(&d, "RETR a b.txt\r\nEPSV\r\n");
    SERVER(&d, "229 Extended (|||6446|)\r\n");
    CLIENT(&d, "PORT 1,2,3,4,256,1\r\nLIST\r\n");
    dialogue_expect(&d,
                    "expect 1025 > STOR up.bin\nexpect 2000 > APPE log\n"
                    "expect 5001 < RETR a b.txt\nexpect 6446 < LIST \n! ftp.file_before_port\n");
}

TEST(a_command_is_logged_with_its_replies)
{
    struct dialogue d = {
        .app = APP_FTP, .described = true, .wanted = BUFFER_BIT(BUFFER_FTP_COMMAND_DATA)};
    CLIENT(&d, "USER pig\r\n");
    SERVER(&d, "230-Welcome\r\n500 is only text\r\n230 in\r\n");
    CLIENT(&d, "QUIT\r\n");
    dialogue_expect(&d,
                    "> ftp.command_data=pig\n"
                    "{'ftp':{'command':'USER','command_data':'pig','command_truncated':false,"
                    "'completion_code':['230','500','230'],'reply':['Welcome','is only text','in'],"
                    "'reply_received':'yes','reply_truncated':false}}\n"
                    "{'ftp':{'command':'QUIT','command_truncated':false,'reply_received':'no','"
                    "reply_truncated':false}}\n");
}

TEST(replies_go_to_the_oldest_command)
{
    struct dialogue d = {.app = APP_FTP,
                         .wanted = BUFFER_BIT(BUFFER_FTP_COMMAND) | BUFFER_BIT(BUFFER_FTP_REPLY) |
                                   BUFFER_BIT(BUFFER_FTP_MODE)};
    CLIENT(&d, "NOOP\r\nEPSV\r\n");
    SERVER(&d, "220 hello\r\n200 fine\r\n229 (|||7|)\r\n");
    dialogue_expect(&d, "> ftp.command=NOOP\n> ftp.command=EPSV\n< ftp.reply=hello\n"
                        "< ftp.command=NOOP ftp.reply=fine\n< ftp.command=EPSV ftp.mode=passive "
                        "ftp.reply=(|||7|)\n");
}

TEST(tls_needs_both_ends)
{
    struct dialogue d = {.app = APP_FTP};
    SERVER(&d, "234 unasked\r\n");
    CLIENT(&d, "AUTH TLS\r\n");
    SERVER(&d, "234 go\r\n\x16");
    dialogue_expect(&d, "switch to tls with 1\n");
}

TEST(a_long_command_is_counted_once)
{
    struct dialogue d = {.app = APP_FTP};
    for (unsigned i = 0; i < 1000; i++)
        CLIENT(&d, "AAAAAAAAAAAAAAAA");
    assert_int_equal(dialogue_count(&d, COUNTER_FTP_LONG_COMMAND), 1);
}

TEST(a_data_connection_is_a_file)
{
    struct expectation expectation = {1025, APP_FTP_DATA, TO_CLIENT, 4, 5, "RETR", "a.txt", 0};
    struct dialogue d = {.app = APP_FTP_DATA,
                         .expectation = &expectation,
                         .wanted = BUFFER_BIT(BUFFER_FTP_DATA_COMMAND) |
                                   BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME)};
    SERVER(&d, "contents");
    dialogue_expect(&d, "< ftp_data.command=RETR\n"
                        "< ftp_data.command=RETR file.data=contents file.name=a.txt\n");
}

TEST(shared_commands_need_the_port)
{
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_SERVER, 99, SLICE("USER x")), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_SERVER, 21, SLICE("AUTH TLS")), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_SERVER, 99, SLICE("AUTH GSSAPI")), PROBE_NO);
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_SERVER, 99, SLICE("AUTH TLS")), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_CLIENT, 99, SLICE("220 (x)")), PROBE_SERVER);
    assert_int_equal(probe_of(APP_FTP, IP_TCP, TO_CLIENT, 99, SLICE("220 mail")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_are_announced),
        cmocka_unit_test(a_command_is_logged_with_its_replies),
        cmocka_unit_test(replies_go_to_the_oldest_command),
        cmocka_unit_test(tls_needs_both_ends),
        cmocka_unit_test(a_long_command_is_counted_once),
        cmocka_unit_test(a_data_connection_is_a_file),
        cmocka_unit_test(shared_commands_need_the_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
