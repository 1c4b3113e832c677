#include "../../../src/overflow/config.h"
#include "../unit.h"

#include <stdio.h>

/* `assignments` are keys under `overflow`, apart by spaces. */
static bool read_config(const char *assignments, struct overflow_config *config,
                        struct error *error)
{
    struct settings *settings = settings_new();
    for (struct slice rest = slice_of_string(assignments); rest.length;) {
        char assignment[400];
        struct slice word = slice_split(&rest, ' ');
        (void)snprintf(assignment, sizeof assignment, "overflow.%.*s", SLICE_FORMAT(word));
        assert_true(settings_assign(settings, assignment, error));
    }
    bool read = overflow_config_read(config, settings, error);
    settings_free(settings);
    return read;
}

TEST(by_default_there_is_no_peer_and_no_place)
{
    struct overflow_config config;
    assert_true(read_config("", &config, &(struct error){0}));
    assert_int_equal(config.peer_count + config.sender_count + config.listen.ip_version, 0);
}

TEST(a_peer_is_a_text_or_a_map)
{
    struct overflow_config config;
    assert_true(read_config("peers.0=192.0.2.1,192.0.2.1:8472 peers.1=2001:db8::1 "
                            "peers.2.address=[2001:db8::1]:9 peers.2.reports=no peers.2.max-mbps=5",
                            &config, &(struct error){0}));
    static const char *const names[] = {"192.0.2.1:4789", "192.0.2.1:8472", "[2001:db8::1]:4789",
                                        "[2001:db8::1]:9"};
    assert_int_equal(config.peer_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(config.peers[i].name, names[i]);
        assert_int_equal(config.peers[i].reports, i < 3);
        assert_int_equal(config.peers[i].most_megabits, i < 3 ? 0 : 5);
    }
}

TEST(a_wrong_setting_is_refused_with_its_remedy)
{
    static const struct {
        const char *assignments, *words;
    } cases[] = {
        {"peers=sensor2", "one host's address"},
        {"peers=192.0.2.1:0", "one host's address"},
        {"peers=192.0.2.1:65536", "one host's address"},
        {"peers=192.0.2.1:", "one host's address"},
        {"peers.0.address=[2001:db8::1", "one host's address"},
        {"peers=0.0.0.0", "one host's address"},
        {"peers=224.0.0.1", "one host's address"},
        {"peers=255.255.255.255", "one host's address"},
        {"peers=::", "one host's address"},
        {"peers=ff02::1", "one host's address"},
        {"peers=fe80::1", "one host's address"},
        {"peers=::ffff:192.0.2.1", "one host's address"},
        {"peers=192.0.2.1,192.0.2.1:4789", "once"},
        {"peers=::1,::2,::3,::4,::5,::6,::7,::8,::9,::a,::b,::c,::d,::e,::f,::10,::11", "most 16"},
        {"peers.address=192.0.2.1", "a list of peers"},
        {"peers.0.reports=no", "needs an address"},
        {"peers.0.address=192.0.2.1 peers.0.report=no", "has only"},
        {"peers.0.address=192.0.2.1 peers.0.max-mbps=fast", "max-mbps"},
        {"listen=192.0.2.1", "overflow.senders"},
        {"listen.0=192.0.2.1", "one host's address"},
        {"senders=192.0.2.2", "needs an overflow.listen"},
        {"listen=192.0.2.1 senders=2001:db8::2", "its IP version"},
        {"listen=192.0.2.1 senders=192.0.2.2:4789", "without a port"},
        {"listen=192.0.2.1:5000 senders=192.0.2.2", "decoder.vxlan.ports"},
        {"listen=192.0.2.1 senders=192.0.2.2 peers=192.0.2.1", "own overflow.listen"},
        {"mark=101", "mark"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct overflow_config config;
        struct error error = {0};
        if (read_config(cases[i].assignments, &config, &error) ||
            !strstr(error.text, cases[i].words))
            fail_msg("%s: %s", cases[i].assignments, error.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_there_is_no_peer_and_no_place),
        cmocka_unit_test(a_peer_is_a_text_or_a_map),
        cmocka_unit_test(a_wrong_setting_is_refused_with_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
