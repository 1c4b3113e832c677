#include "numbers/smtp.h"
#include "../dialogue.h"
#include "numbers/email.h"

#define FILES (BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME))

TEST(the_envelope_builds_up_and_is_logged)
{
    struct dialogue d = {.app = APP_SMTP,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_SMTP_HELO) | BUFFER_BIT(BUFFER_SMTP_RCPT_TO) |
                                   BUFFER_BIT(BUFFER_EMAIL_SUBJECT)};
    SERVER(&d, "220 ready\r\n");
    CLIENT(&d, "EHLO pig\r\nMAIL FROM:<a@x> SIZE=9\r\nRCPT TO:<b@y>\r\nrcpt to: <c@y>\r\nDATA\r\n");
    SERVER(&d, "250-hello\r\n250 PIPELINING\r\n250 ok\r\n250 ok\r\n250 ok\r\n354 go\r\n");
    CLIENT(&d, "From: a\r\nTo: \"b, B\" <b>, c\r\nSubject: two\r\n lines\r\n\r\nhello\r\n.\r\n");
    SERVER(&d, "250 ok\r\n");
    dialogue_expect(&d,
                    "> smtp.helo=pig\n"
                    "> smtp.helo=pig smtp.rcpt_to=<b@y> smtp.rcpt_to=<c@y>\n"
                    "> smtp.helo=pig smtp.rcpt_to=<b@y> smtp.rcpt_to=<c@y> "
                    "email.subject=two lines\n"
                    "{'smtp':{'helo':'pig','mail_from':'<a@x>','rcpt_to':['<b@y>','<c@y>']},"
                    "'email':{'status':'PARSE_DONE','from':'a','to':['\\'b, B\\' <b>','c']}}\n");
}

TEST(attachments_are_decoded_at_any_depth)
{
    struct dialogue d = {.app = APP_SMTP, .wanted = FILES};
    CLIENT(&d, "DATA\r\nContent-Type: multipart/mixed;\r\n boundary=\"b\"\r\n\r\n"
               "--b\r\n\r\nno name, no file\r\n"
               "--b\r\nContent-Type: message/rfc822\r\n\r\n"
               "Content-Type: multipart/mixed; boundary=bb\r\n\r\n"
               "--bb\r\nContent-Type: a/b; name=other\r\nContent-Transfer-Encoding: BASE64\r\n"
               "Content-Disposition: attachment; filename=\"a;b.exe\"\r\n\r\n"
               "TVogc\r\nGF5 bG9hZA==\r\nIQ==\r\n"
               "--b \r\nContent-Transfer-Encoding: quoted-printable\r\n"
               "Content-Disposition: inline; filename*0=q; filename*1=.txt\r\n\r\n"
               "a=3Db= \r\nc=zz\r\n..dot\r\n--bb\r\n"
               "--b--\r\nafter\r\n.\r\n");
    dialogue_expect(&d, "> file.data=MZ payload! file.name=a;b.exe\n"
                        "> file.data=a=bc=zz\\x0d\\x0a.dot\\x0d\\x0a--bb file.name=q.txt\n"
                        "! smtp.mime_invalid_qp\n");
}

TEST(chunks_are_joined_without_dot_stuffing)
{
    struct dialogue d = {.app = APP_SMTP, .wanted = FILES | BUFFER_BIT(BUFFER_SMTP_MAIL_FROM)};
    CLIENT(&d, "BDAT 20\r\nContent-Type: a; namBDAT 13 LAST\r\ne=n\r\n\r\n.\r\nend"
               "MAIL FROM:<next>\r\n");
    dialogue_expect(&d, "> file.data=.\\x0d\\x0aend file.name=n\n> smtp.mail_from=<next>\n");
}

TEST(a_refused_data_command_returns_to_commands)
{
    struct dialogue d = {.app = APP_SMTP, .wanted = BUFFER_BIT(BUFFER_SMTP_HELO)};
    SERVER(&d, "220 ready\r\n");
    CLIENT(&d, "DATA\r\n");
    SERVER(&d, "503 no\r\n");
    CLIENT(&d, "HELO again\r\n");
    dialogue_expect(&d, "> smtp.helo=again\n! smtp.data_command_rejected\n");
}

TEST(only_an_accepted_starttls_switches)
{
    struct dialogue d = {.app = APP_SMTP};
    CLIENT(&d, "STARTTLS\r\n");
    SERVER(&d, "220 greeting\r\n454 later\r\n");
    CLIENT(&d, "STARTTLS\r\n");
    SERVER(&d, "220 go\r\n\x16\x03\x03");
    dialogue_expect(&d, "switch to tls with 3\n! smtp.tls_rejected\n");
}

TEST(base64_is_put_in_step_after_a_gap)
{
    struct dialogue d = {.app = APP_SMTP, .wanted = BUFFER_BIT(BUFFER_FILE_DATA)};
    CLIENT(&d, "DATA\r\nContent-Type: a; name=n\r\nContent-Transfer-Encoding: base64\r\n\r\nYWJj");
    dialogue_gap(&d, TO_SERVER, 10);
    CLIENT(&d, "JjZGVm\r\nZ2hp\r\n.\r\n");
    dialogue_expect(&d, "> file.data=abc\n> file.data@13=defghi\n");
}

TEST(nesting_is_bounded)
{
    struct dialogue d = {.app = APP_SMTP};
    CLIENT(&d, "DATA\r\n");
    for (unsigned i = 0; i < 33; i++)
        CLIENT(&d, "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n");
    assert_int_equal(dialogue_count(&d, COUNTER_SMTP_TOO_DEEP), 1);
}

TEST(the_first_command_decides)
{
    assert_int_equal(probe_of(APP_SMTP, IP_TCP, TO_SERVER, 80, SLICE("ehlo x")), PROBE_CLIENT);
    assert_int_equal(probe_of(APP_SMTP, IP_TCP, TO_SERVER, 25, SLICE("HE")), PROBE_MORE);
    assert_int_equal(probe_of(APP_SMTP, IP_TCP, TO_SERVER, 25, SLICE("USER x")), PROBE_NO);
    assert_int_equal(probe_of(APP_SMTP, IP_TCP, TO_CLIENT, 25, SLICE("220 x\r\n")), PROBE_NO);
}

TEST(recipients_are_bounded)
{
    struct dialogue d = {.app = APP_SMTP};
    for (unsigned i = 0; i < 300; i++)
        CLIENT(&d, "RCPT TO:<a>\r\n");
    CLIENT(&d, "RSET\r\nRCPT TO:<b>\r\n");
    assert_int_equal(dialogue_count(&d, COUNTER_SMTP_LONG_LIST), 300 - 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_envelope_builds_up_and_is_logged),
        cmocka_unit_test(attachments_are_decoded_at_any_depth),
        cmocka_unit_test(chunks_are_joined_without_dot_stuffing),
        cmocka_unit_test(a_refused_data_command_returns_to_commands),
        cmocka_unit_test(only_an_accepted_starttls_switches),
        cmocka_unit_test(base64_is_put_in_step_after_a_gap),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(the_first_command_decides),
        cmocka_unit_test(recipients_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
