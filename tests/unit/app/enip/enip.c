#include "numbers/enip.h"
#include "../dialogue.h"

#define ZEROS "\0\0\0\0\0\0\0\0\0\0"
/* SendRRData with a null address and unconnected data. */
#define CARRYING(length, cip_length)                                                               \
    "\157\0" length "\0" ZEROS ZEROS "\0\0\0\0\0\0\2\0\0\0\0\0\262\0" cip_length "\0"
#define REQUEST CARRYING("\40", "\20") "\12\2\40\2\44\1\1\0\4\0\16\2\40\1\60\7"

TEST(a_response_is_logged_with_its_request)
{
    struct dialogue d = {.app = APP_ENIP, .described = true};
    CLIENT(&d, REQUEST);
    SERVER(&d, CARRYING("\26", "\6") "\212\0\1\1\4\2");
    dialogue_expect(
        &d,
        "{'enip':{'request':{'command':'send_rr_data','status':'success','cip':{'service':"
        "'Multiple Service Packet','path':[{'segment_type':'class','value':2},{'segment_type':"
        "'instance','value':1}],'class_name':'Message Router','multiple':[{'service':"
        "'Get Attribute Single','path':[{'segment_type':'class','value':1},{'segment_type':"
        "'attribute','value':7}],'class_name':'Identity'}]}},'response':{'command':'send_rr_data',"
        "'status':'success','cip':{'service':'Multiple Service Packet','status':"
        "'Connection failure','status_extended':'0402'}}}}\n");
}

TEST(a_short_datagram_spoils_no_other)
{
    struct dialogue d = {.app = APP_ENIP,
                         .over_udp = true,
                         .wanted = BUFFER_BIT(BUFFER_ENIP_CIP_ATTRIBUTE),
                         .in_hex = BUFFER_BIT(BUFFER_ENIP_CIP_ATTRIBUTE)};
    dialogue_add(&d, TO_SERVER, slice_head(SLICE(REQUEST), 30));
    CLIENT(&d, REQUEST);
    dialogue_expect(
        &d, "> enip.cip_attribute=0000000000000007\n! enip.invalid_pdu\n! enip.lost_bytes\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_response_is_logged_with_its_request),
        cmocka_unit_test(a_short_datagram_spoils_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
