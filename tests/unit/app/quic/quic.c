#include <openssl/evp.h>

#include "../tls/rig.h"
#include "../tls/wire.h"
#include "numbers/quic.h"

/* The keys that RFC 9001 and RFC 9369 give in their appendices for this connection ID. */
#define ID "\x83\x94\xc8\xf0\x3e\x51\x57\x08"

struct keys {
    const char *start, *payload, *nonce, *header;
};

static const struct keys client_1 = {"c100000001", "1f369613dd76d5467730efcbe3b1a22d",
                                     "fa044b2f42a3fd3b46fb255c",
                                     "9f50449e04a0e810283a1e9933adedd2"};
static const struct keys server_1 = {"c100000001", "cf3a5331653c364c88f0f379b6067e37",
                                     "0ac1493ca1905853b0bba03e",
                                     "c206b8d9b9f0f37644430b490eeaa314"};
static const struct keys client_2 = {"d16b3343cf", "8b1a0bc121284290a29e0971b5cd045d",
                                     "91f73e2351d8fa91660e909f",
                                     "45b95e15235d6f45a6b19cbcb0294ba9"};

static struct slice unhex(const char *text)
{
    struct slice bytes = SLICE("");
    for (; *text; text += 2) {
        int byte = 16 * ascii_hex_value((uint8_t)text[0]) + ascii_hex_value((uint8_t)text[1]);
        bytes = JOIN(bytes, wire_number(1, (uint64_t)byte));
    }
    return bytes;
}

static struct slice varint(size_t number)
{
    return wire_number(2, 0x4000 | number);
}

static struct slice crypto(struct slice stream, size_t start, size_t end)
{
    struct slice piece = slice_from(slice_head(stream, end), start);
    return JOIN(SLICE("\6"), varint(start), varint(piece.length), piece);
}

/* Packet number 5, in two bytes. */
static struct slice initial(const struct keys *keys, struct slice frames)
{
    struct slice header = JOIN(unhex(keys->start), SLICE("\x08" ID "\0\0"),
                               varint(frames.length + 18), SLICE("\0\5"));
    uint8_t packet[1500], nonce[12], mask[32];
    uint8_t *sealed = mempcpy(packet, header.data, header.length);
    memcpy(nonce, unhex(keys->nonce).data, sizeof nonce);
    nonce[11] ^= 5;
    int size = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    EVP_EncryptInit_ex(cipher, EVP_aes_128_gcm(), NULL, unhex(keys->payload).data, nonce);
    EVP_EncryptUpdate(cipher, NULL, &size, header.data, (int)header.length);
    EVP_EncryptUpdate(cipher, sealed, &size, frames.data, (int)frames.length);
    EVP_EncryptFinal_ex(cipher, sealed + frames.length, &size);
    EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, 16, sealed + frames.length);
    EVP_EncryptInit_ex(cipher, EVP_aes_128_ecb(), NULL, unhex(keys->header).data, NULL);
    EVP_EncryptUpdate(cipher, mask, &size, sealed + 2, 16);
    EVP_CIPHER_CTX_free(cipher);
    packet[0] ^= mask[0] & 0x0f;
    sealed[-2] ^= mask[1];
    sealed[-1] ^= mask[2];
    return JOIN(slice_of(packet, header.length + frames.length + 16));
}

TEST(a_hello_may_be_shuffled_over_packets)
{
    struct slice hello = wire_client_hello(SLICE("")), padding = wire_repeat(SLICE("\0"), 21);
    for (int second = 0; second < 2; second++) {
        const struct keys *keys = second ? &client_2 : &client_1;
        struct rig *rig = rig_new(APP_QUIC, IP_UDP, 0);
        rig_send(rig, TO_SERVER,
                 initial(keys, JOIN(crypto(hello, 90, 999), padding, crypto(hello, 0, 3))));
        assert_false(text_has(&rig->buffers, "quic.sni"));
        rig_send(rig, TO_SERVER,
                 JOIN(initial(keys, JOIN(SLICE("\1"), crypto(hello, 40, 95))),
                      initial(keys, crypto(hello, 3, 40))));
        assert_has(rig->buffers, "quic.sni=example.org\n");
        assert_has(rig->buffers, "ja3.hash=" CLIENT_JA3_HASH "\nja4.hash=q" CLIENT_JA4 "\n");
        assert_has(rig->events, second ? "{\"version\":\"v2\",\"sni\":\"example.org\""
                                       : "{\"version\":\"1\",\"sni\":\"example.org\"");
        assert_has(rig->events, "{\"name\":\"alpn\",\"type\":16,\"values\":[\"h2\",\"h3\"]}");
        rig_free(rig);
    }
}

TEST(the_server_answers_with_keys_from_the_same_id)
{
    struct slice hello = wire_handshake(
        2, JOIN(SLICE("\3\3"), wire_repeat(SLICE("s"), 32), SLICE("\0\x13\1\0\0\6\0\x2b\0\2\3\4")));
    struct rig *rig = rig_new(APP_QUIC, IP_UDP, 0);
    rig_send(rig, TO_SERVER, initial(&client_1, crypto(wire_client_hello(SLICE("")), 0, 999)));
    rig_send(rig, TO_CLIENT,
             initial(&server_1, JOIN(SLICE("\2\5\0\1\0\0\0"), crypto(hello, 0, 999))));
    assert_has(rig->buffers, "ja3s.string=771,4865,43\n");
    rig_free(rig);
}

TEST(bad_packets_are_counted)
{
    const struct {
        struct slice packet;
        enum counter anomaly;
    } cases[] = {
        {initial(&server_1, SLICE("\1\1\1")), COUNTER_QUIC_FAILED_DECRYPT},
        {initial(&client_1, SLICE("\6\x80\1\0\0\1x")), COUNTER_QUIC_CRYPTO_TOO_LONG},
        {initial(&client_1, SLICE("\6\0\7x")), COUNTER_QUIC_ERROR_ON_DATA},
        {slice_head(initial(&client_1, SLICE("\1\1\1")), 20), COUNTER_QUIC_ERROR_ON_DATA},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new(APP_QUIC, IP_UDP, 0);
        rig_send(rig, TO_SERVER, cases[i].packet);
        assert_int_equal(rig_count(rig, cases[i].anomaly), 1);
        rig_free(rig);
    }
    rig_send_spoilt(APP_QUIC, IP_UDP, TO_SERVER, initial(&client_1, SLICE("\1\1\1")));
}

TEST(the_probe_wants_a_known_version)
{
    assert_int_equal(probe(APP_QUIC, IP_UDP, 1, initial(&client_2, SLICE("\1\1"))), PROBE_EITHER);
    assert_int_equal(probe(APP_QUIC, IP_UDP, 1, SLICE("\xc3Q046\x50")), PROBE_EITHER);
    assert_int_equal(probe(APP_QUIC, IP_UDP, 443, SLICE("\xc3\0\0\0\7\0\0")), PROBE_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_may_be_shuffled_over_packets),
        cmocka_unit_test(the_server_answers_with_keys_from_the_same_id),
        cmocka_unit_test(bad_packets_are_counted),
        cmocka_unit_test(the_probe_wants_a_known_version),
    };
    return cmocka_run_group_tests(tests, NULL, wire_free);
}
