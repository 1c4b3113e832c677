#include "numbers/rfb.h"
#include "../dialogue.h"

#define VERSIONS(minor)                                                                            \
    "{'rfb':{'server_protocol_version':{'major':'003','minor':'008'},'client_protocol_version':{'" \
    "major':'003','minor':'" minor "'},"

TEST(in_version_3_3_the_server_chooses)
{
    struct dialogue d = {.app = APP_RFB, .described = true, .wanted = BUFFER_BIT(BUFFER_RFB_NAME)};
    SERVER(&d, "RFB 003.008\n");
    CLIENT(&d, "RFB 003.003\n");
    SERVER(&d, "\0\0\0\1");
    CLIENT(&d, "\1");
    SERVER(&d, "\0\4\0\3\10\10\0\1\0\7\0\7\0\3\0\3\6\0\0\0\0\0\0\4deskpixels");
    dialogue_expect(
        &d, "< rfb.name=desk\n" VERSIONS("003") "'authentication':{'security_type':1},'screen_"
                                                "shared':true,'framebuffer':{'width':4,'height':3,"
                                                "'name':'desk','pixel_format':{'bits_per_pixel':8,'"
                                                "depth':8,'big_endian':false,'true_color':true,"
                                                "'red_max':7,'green_max':7,'blue_max':3,'red_shift'"
                                                ":0,'green_shift':3,'blue_shift':6}}}}\n");
}

TEST(a_failure_has_its_reason)
{
    struct dialogue d = {.app = APP_RFB, .described = true};
    SERVER(&d, "RFB 003.008\n");
    CLIENT(&d, "RFB 003.008\n");
    SERVER(&d, "\2\1\2");
    CLIENT(&d, "\1");
    SERVER(&d, "\0\0\0\1\0\0\0\2no");
    dialogue_expect(&d,
                    VERSIONS("008") "'authentication':{'security_type':1,'security_result':'FAIL'},"
                                    "'server_security_failure_reason':'no'}}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_version_3_3_the_server_chooses),
        cmocka_unit_test(a_failure_has_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
