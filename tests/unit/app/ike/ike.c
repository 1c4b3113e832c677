#include "numbers/ike.h"
#include "../notation.h"

#define HEADER(next, version, exchange, flags)                                                     \
    "1111111111111111 2222222222222222" next version exchange flags "00000000 00000000"
#define SPIS "'init_spi':'1111111111111111','resp_spi':'2222222222222222','message_id':0,"
#define FIRST "{'ike':{'version_major':1,'version_minor':0," SPIS "'exchange_type':2,"
#define SECOND "{'ike':{'version_major':2,'version_minor':0," SPIS "'exchange_type':34,"
#define OLD_ASSOCIATION(next, transforms) next "00<00000001 00000001 0000<01010001" transforms ">>"
#define OLD_TRANSFORM(next) next "00<01010000 80010007 000c0004 00015180 800c0001>"
#define AES                                                                                        \
    "'alg_enc':'EncAesCbc','alg_enc_raw':7,'sa_life_duration':'Unknown','sa_life_duration_raw':"   \
    "86400"
#define TRANSFORM(next, type, id) next "00<" type "00 00" id ">"

TEST(version_1_logs_what_both_sides_said)
{
    struct dialogue d = {.app = APP_IKE,
                         .over_udp = true,
                         .described = true,
                         .wanted = BUFFER_BIT(BUFFER_IKE_VENDOR)};
    dialogue_write(&d, TO_SERVER,
                   HEADER("01", "10", "02", "00")
                       OLD_ASSOCIATION("0a", OLD_TRANSFORM("00")) "0d00<aa> 0000<bb>");
    dialogue_write(&d, TO_CLIENT,
                   HEADER("01", "10", "02", "00")
                       OLD_ASSOCIATION("04", OLD_TRANSFORM("00")) "0000<cc>");
    dialogue_write(&d, TO_SERVER, HEADER("05", "10", "02", "01") "'secret'");
    dialogue_expect(
        &d, "> ike.vendor=bb\n" FIRST
            "'payload':['SecurityAssociation','Proposal','Transform','Nonce','VendorID'],'ikev1':{'"
            "doi':1,'encrypted_payloads':false,'client':{'nonce_payload':'aa','nonce_payload_"
            "length':1,'proposals':[{" AES "}]},'server':{},'vendor_ids':['bb']}}}\n" FIRST AES
            ",'payload':['SecurityAssociation','Proposal','Transform','KeyExchange'],'ikev1':{'doi'"
            ":1,'encrypted_payloads':false,'client':{'nonce_payload':'aa','nonce_payload_length':1}"
            ",'server':{'key_exchange_payload':'cc','key_exchange_payload_length':1}}}}\n" FIRST AES
            ",'payload':['Identification'],'ikev1':{'doi':1,'encrypted_payloads':true}}}\n");
}

TEST(version_2_logs_the_choice_and_judges_it)
{
    struct dialogue d = {.app = APP_IKE, .over_udp = true, .described = true};
    dialogue_write(&d, TO_CLIENT,
                   HEADER("21", "20", "22", "20") "2900<0000<01010003" TRANSFORM("03", "01", "14")
                       TRANSFORM("03", "02", "05")
                           TRANSFORM("00", "04", "02") ">> 0000<0000 000e>");
    dialogue_expect(&d,
                    SECOND "'role':'responder','alg_enc':'ENCR_AES_GCM_16','alg_prf':'PRF_HMAC_"
                           "SHA2_256','alg_auth':'NONE','alg_dh':'Modp1024','alg_esn':'NoESN','"
                           "payload':['SecurityAssociation','Notify','NoNextPayload'],'ikev2':{'"
                           "notify':['NO_PROPOSAL_CHOSEN'],'errors':1}}}\n! ike.weak_crypto_dh\n");
}

TEST(lacking_and_odd_proposals_are_anomalies)
{
    struct dialogue d = {.app = APP_IKE, .over_udp = true};
    dialogue_write(&d, TO_SERVER,
                   HEADER("21", "20", "22", "08") "0000<0000<01020002" TRANSFORM("03", "02", "00")
                       TRANSFORM("00", "63", "01") ">> 'extra'");
    dialogue_write(&d, TO_CLIENT,
                   HEADER("01", "10", "02", "00")
                       OLD_ASSOCIATION("0a", OLD_TRANSFORM("03") OLD_TRANSFORM("00")));
    dialogue_expect(&d,
                    "! ike.malformed_data\n! ike.payload_extra_data\n! ike.weak_crypto_no_dh\n! "
                    "ike.weak_crypto_no_auth\n! ike.no_encryption\n! ike.invalid_proposal\n! "
                    "ike.unknown_proposal\n! ike.multiple_server_proposal\n");
}

#define EMPTY "1111111111111111 2222222222222222 00 20 25 08 00000000 0000001c"

TEST(through_nat_esp_is_passed_over)
{
    assert_int_equal(probe_written(APP_IKE, IP_UDP, 1, "00000000" EMPTY), PROBE_EITHER);
    assert_int_equal(probe_written(APP_IKE, IP_UDP, 1, EMPTY "00"), PROBE_NO);
    struct dialogue d = {
        .app = APP_IKE, .over_udp = true, .wanted = BUFFER_BIT(BUFFER_IKE_INITIATOR_SPI)};
    dialogue_write(&d, TO_SERVER, "00000000" EMPTY);
    dialogue_write(&d, TO_SERVER, "00000001 'ESP'");
    dialogue_expect(&d, "> ike.init_spi=1111111111111111\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_logs_what_both_sides_said),
        cmocka_unit_test(version_2_logs_the_choice_and_judges_it),
        cmocka_unit_test(lacking_and_odd_proposals_are_anomalies),
        cmocka_unit_test(through_nat_esp_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
