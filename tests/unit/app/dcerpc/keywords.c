/* The keywords of DCE/RPC, SMB, SIP and FTP, from rule text to a verdict on a buffer. */
#include "../../unit.h"
#include "numbers/dcerpc.h"
#include "sounder/keyword_table.h"
#include "sounder/ruleset.h"
#include "sounder/verify.h"

#define UUID "00010203-0405-0607-0809-0a0b0c0D0E0F"
/* Version 2, operation 9. */
#define CALL(flags) SLICE("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\0\2\0\11\0\0\0\1" flags)

enum reception { REFUSED, MISSED, MATCHED };

static enum reception verdict_of(const char *options, struct slice buffer)
{
    struct text text = {0};
    struct error error;
    struct state_names names = {0};
    struct counters counters = {0};
    struct settings *settings = settings_new();
    text_format(&text, "alert ip any any -> any any (%s; sid:1;)\n", options);
    struct ruleset *set = ruleset_parse(&(struct ruleset_options){.settings = settings,
                                                                  .state_names = &names,
                                                                  .language = &rule_language},
                                        "test", text_slice(&text), &error);
    assert_non_null(set);
    enum reception verdict = REFUSED;
    if (set->count) {
        struct verifier *verifier = verifier_new(&counters);
        struct sighting sighting = {0};
        verifier_start(verifier, &sighting);
        assert_int_equal(set->rules[0]->section_count, 1);
        verdict = section_matches(set->rules[0]->sections, verifier, buffer, 0) ? MATCHED : MISSED;
        verifier_free(verifier);
    }
    ruleset_free(set);
    settings_free(settings);
    text_free(&text);
    return verdict;
}

TEST(interfaces)
{
    assert_int_equal(verdict_of("dcerpc.iface:" UUID, CALL("\7")), MATCHED);
    assert_int_equal(verdict_of("dcerpc.iface:" UUID, CALL("\6")), MISSED);
    assert_int_equal(verdict_of("dcerpc.iface:" UUID, CALL("\3")), MISSED);
    assert_int_equal(verdict_of("dce_iface:" UUID ", >1, any_frag", CALL("\3")), MATCHED);
    assert_int_equal(verdict_of("dce_iface:" UUID ",!2", CALL("\7")), MISSED);
    assert_int_equal(verdict_of("dce_iface:uuid " UUID ", version =2", CALL("\7")), MATCHED);
    assert_int_equal(verdict_of("dce_iface:" UUID "0", CALL("\7")), REFUSED);
    assert_int_equal(verdict_of("dce_iface:" UUID ",some_frag", CALL("\7")), REFUSED);
}

TEST(operations)
{
    assert_int_equal(verdict_of("dcerpc.opnum:1,7-9", CALL("\7")), MATCHED);
    assert_int_equal(verdict_of("dce_opnum:\"1 9\"", CALL("\7")), MATCHED);
    assert_int_equal(verdict_of("dce_opnum:10-20", CALL("\7")), MISSED);
    assert_int_equal(verdict_of("dce_opnum:9", CALL("\14")), MISSED);
    assert_int_equal(verdict_of("dce_opnum:9-1", CALL("\7")), REFUSED);
    assert_int_equal(verdict_of("dce_opnum:65536", CALL("\7")), REFUSED);
}

TEST(sip_lists)
{
    assert_int_equal(verdict_of("sip_method:bye,invite", SLICE("INVITE")), MATCHED);
    assert_int_equal(verdict_of("sip_method:!invite", SLICE("INVITE")), MISSED);
    assert_int_equal(verdict_of("sip_method:!invite,bye", SLICE("BYE")), REFUSED);
    assert_int_equal(verdict_of("sip_stat_code:180,4", SLICE("404")), MATCHED);
    assert_int_equal(verdict_of("sip_stat_code:180,4", SLICE("183")), MISSED);
    assert_int_equal(verdict_of("sip_stat_code:40", SLICE("404")), REFUSED);
}

TEST(versions_and_transfers)
{
    assert_int_equal(verdict_of("smb.version:2", SLICE("\2")), MATCHED);
    assert_int_equal(verdict_of("smb.version:1", SLICE("\2")), MISSED);
    assert_int_equal(verdict_of("smb.version:3", SLICE("\2")), REFUSED);
    assert_int_equal(verdict_of("ftpdata_command:stor", SLICE("STOR")), MATCHED);
    assert_int_equal(verdict_of("ftpdata_command:retr", SLICE("STOR")), MISSED);
    assert_int_equal(verdict_of("ftpdata_command:user", SLICE("STOR")), REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interfaces),
        cmocka_unit_test(operations),
        cmocka_unit_test(sip_lists),
        cmocka_unit_test(versions_and_transfers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
