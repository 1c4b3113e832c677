#include "numbers/smb.h"
#include "../dialogue.h"
#include "numbers/dcerpc.h"

#define CALLS (BUFFER_BIT(BUFFER_DCERPC_CALL) | BUFFER_BIT(BUFFER_DCERPC_STUB_DATA))
#define FILES (BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME))
#define UUID "\x03\x02\x01\x00\x05\x04\x07\x06\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
#define CALL(version, operation, identifier, flags)                                                \
    " dcerpc.call=000102030405060708090a0b0c0d0e0f" version operation identifier flags
#define UNBOUND_CALL(operation, identifier, flags)                                                 \
    " dcerpc.call=000000000000000000000000000000000000" operation identifier flags

enum { REQUEST = 0, RESPONSE = 2, BIND = 11, BIND_ACK = 12, FIRST = 1, LAST = 2 };

/* Bytes that are zero where nothing was put. */
struct wire {
    uint8_t data[1024];
    size_t length;
};

static struct slice wire_slice(const struct wire *wire)
{
    return slice_of(wire->data, wire->length);
}

static void put(struct wire *wire, size_t at, struct slice bytes)
{
    memcpy(wire->data + at, bytes.data, bytes.length);
    wire->length = MAX_OF(wire->length, at + bytes.length);
}

static void put_number(struct wire *wire, size_t at, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size; i++)
        put(wire, at + i, slice_of(&(uint8_t){(uint8_t)(number >> 8 * i)}, 1));
}

static void add_pdu(struct wire *stream, uint8_t type, uint8_t flags, uint32_t call,
                    struct wire *pdu)
{
    put(pdu, 0, slice_of((uint8_t[]){5, 0, type, flags, 0x10}, 5));
    put_number(pdu, 8, 2, pdu->length);
    put_number(pdu, 12, 4, call);
    put(stream, stream->length, wire_slice(pdu));
}

/* Contexts 0 and 1, for versions 1 and 2 of one interface. */
static void add_bind(struct wire *stream)
{
    struct wire pdu = {.length = 28 + 2 * 44};
    put_number(&pdu, 24, 1, 2);
    for (size_t i = 0; i < 2; i++) {
        put_number(&pdu, 28 + 44 * i, 4, i | 1 << 16);
        put(&pdu, 32 + 44 * i, SLICE(UUID));
        put_number(&pdu, 48 + 44 * i, 4, i + 1);
    }
    add_pdu(stream, BIND, FIRST | LAST, 1, &pdu);
}

static void add_call(struct wire *stream, uint8_t type, uint8_t flags, uint32_t call,
                     uint16_t context, const char *stub)
{
    struct wire pdu = {0};
    put_number(&pdu, 20, 2, context);
    put_number(&pdu, 22, 2, type == REQUEST ? 9 : 0);
    put(&pdu, 24, slice_of_string(stub));
    add_pdu(stream, type, flags, call, &pdu);
}

static void send_wire(struct dialogue *dialogue, enum direction direction, struct wire *wire)
{
    dialogue_add(dialogue, direction, wire_slice(wire));
    *wire = (struct wire){0};
}

TEST(calls_use_the_accepted_context)
{
    struct dialogue d = {
        .app = APP_DCERPC, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = CALLS};
    struct wire stream = {0}, answer = {.length = 36 + 2 * 24};
    add_bind(&stream);
    send_wire(&d, TO_SERVER, &stream);
    put(&answer, 24,
        SLICE("\x04\0"
              "135"));
    put_number(&answer, 32, 1, 2);
    put_number(&answer, 36, 2, 2); /* the first is rejected */
    add_pdu(&stream, BIND_ACK, FIRST | LAST, 1, &answer);
    send_wire(&d, TO_CLIENT, &stream);
    add_call(&stream, REQUEST, FIRST | LAST, 2, 0, "rejected");
    add_call(&stream, REQUEST, FIRST, 3, 1, "jo");
    add_call(&stream, REQUEST, 0, 3, 1, "in");
    add_call(&stream, REQUEST, LAST, 3, 1, "ed");
    add_call(&stream, REQUEST, FIRST, 4, 1, "unfinished");
    send_wire(&d, TO_SERVER, &stream);
    add_call(&stream, RESPONSE, FIRST | LAST, 3, 1, "result");
    send_wire(&d, TO_CLIENT, &stream);
    /* clang-format off */
    dialogue_expect(&d, ">" UNBOUND_CALL("0009", "00000002", "06") " dcerpc.stub_data=rejected\n"
                        ">" CALL("0002", "0009", "00000003", "07") " dcerpc.stub_data=joined\n"
                        "<" CALL("0002", "0009", "00000003", "0f") " dcerpc.stub_data="
                        "\\x00\\x00\\x00\\x00\\x01\\x00\\x00\\x00result dcerpc.stub_data=result\n"
                        ">" CALL("0002", "0009", "00000004", "07") " dcerpc.stub_data=unfinished\n");
    /* clang-format on */
}

TEST(a_big_endian_call_is_found_after_a_gap)
{
    struct dialogue d = {.app = APP_DCERPC,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = CALLS | BUFFER_BIT(BUFFER_BYTE_ORDER)};
    dialogue_gap(&d, TO_SERVER, 100);
    CLIENT(&d, "rest \5 of a PDU\5\0\0\3\0\0\0\0\0\x1a\0\0\0\0\0\7\0\0\0\0\0\0\1\2hi");
    dialogue_expect(&d, ">" UNBOUND_CALL("0102", "00000007",
                                         "06") " dcerpc.stub_data=hi dcerpc.byte_order=\\x00\n");
}

TEST(an_object_is_shown_and_hidden)
{
    enum { OBJECT = 0x80 };
    struct dialogue d = {.app = APP_DCERPC,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = BUFFER_BIT(BUFFER_DCERPC_STUB_DATA)};
    struct wire stream = {0};
    add_call(&stream, REQUEST, OBJECT | FIRST, 1, 0, "(an object UUID)st");
    add_call(&stream, REQUEST, OBJECT | LAST, 1, 0, "(an object UUID)ub");
    send_wire(&d, TO_SERVER, &stream);
    dialogue_expect(&d, "> dcerpc.stub_data=(an object UUID)stub dcerpc.stub_data=stub\n");
}

TEST(datagram_fragments_are_joined)
{
    static const char *const stubs[] = {"one ", "two"};
    struct dialogue d = {.app = APP_DCERPC,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .over_udp = true,
                         .wanted = CALLS};
    for (size_t i = 0; i < 3; i++) { /* the first comes twice */
        struct wire datagram = {0};
        put(&datagram, 0, slice_of((uint8_t[]){4, REQUEST, i == 2 ? 6 : 4, 0, 0x10}, 5));
        put(&datagram, 24, SLICE(UUID));
        put_number(&datagram, 60, 4, 1);
        put_number(&datagram, 68, 2, 4);
        put_number(&datagram, 74, 2, strlen(stubs[i / 2]));
        put_number(&datagram, 76, 2, i / 2);
        put(&datagram, 80, slice_of_string(stubs[i / 2]));
        send_wire(&d, TO_SERVER, &datagram);
    }
    dialogue_expect(&d, ">" CALL("0001", "0004", "00000000", "07") " dcerpc.stub_data=one two\n");
}

static void send_record(struct dialogue *dialogue, enum direction direction, struct wire *record)
{
    uint8_t header[] = {0, 0, (uint8_t)(record->length >> 8), (uint8_t)record->length};
    dialogue_add(dialogue, direction, slice_of(header, sizeof header));
    send_wire(dialogue, direction, record);
}

enum { SESSION_SETUP = 1, TREE_CONNECT = 3, CREATE = 5, CLOSE = 6, READ = 8, WRITE = 9, BODY = 64 };

static void put_smb2_header(struct wire *unit, enum direction direction, uint16_t command)
{
    put(unit, 0, SLICE("\xfeSMB"));
    put_number(unit, 12, 2, command);
    put_number(unit, 16, 1, direction == TO_CLIENT);
    put_number(unit, 24, 8, command);
}

static void send_smb2(struct dialogue *dialogue, enum direction direction, uint16_t command,
                      struct wire *unit)
{
    put_smb2_header(unit, direction, command);
    send_record(dialogue, direction, unit);
}

static void put_smb2_buffer(struct wire *unit, size_t field, size_t at, struct slice bytes)
{
    put_number(unit, BODY + field, 2, BODY + at);
    put_number(unit, BODY + field + 2, 2, bytes.length);
    put(unit, BODY + at, bytes);
}

static void open_smb2(struct dialogue *dialogue, struct slice path, uint8_t share_type)
{
    struct wire unit = {0};
    put_smb2_buffer(&unit, 4, 8, path);
    send_smb2(dialogue, TO_SERVER, TREE_CONNECT, &unit);
    put_number(&unit, BODY + 2, 8, share_type);
    send_smb2(dialogue, TO_CLIENT, TREE_CONNECT, &unit);
    put_smb2_buffer(&unit, 44, 56, SLICE("f\0.\0x\0"));
    send_smb2(dialogue, TO_SERVER, CREATE, &unit);
    put(&unit, BODY + 64, SLICE(UUID));
    send_smb2(dialogue, TO_CLIENT, CREATE, &unit);
}

static void put_write(struct wire *unit, uint64_t offset, size_t at, struct slice data)
{
    put_smb2_buffer(unit, 2, at, data);
    put_number(unit, BODY + 8, 8, offset);
    put(unit, BODY + 16, SLICE(UUID));
}

TEST(smb2_files_are_written_and_read)
{
    struct dialogue d = {.app = APP_SMB,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = FILES | BUFFER_BIT(BUFFER_SMB_SHARE)};
    struct wire unit = {0}, second = {0};
    open_smb2(&d, SLICE("\\\0\\\0h\0\\\0C\0$\0"), 1);
    put_write(&unit, 0, 92, SLICE("across the head, "));
    put_number(&unit, 20, 4, unit.length);
    put_write(&second, 17, 200, SLICE("beyond it"));
    put_smb2_header(&second, TO_SERVER, WRITE);
    put(&unit, unit.length, wire_slice(&second));
    send_smb2(&d, TO_SERVER, WRITE, &unit);
    put_number(&unit, BODY + 8, 8, 5);
    put(&unit, BODY + 16, SLICE(UUID));
    send_smb2(&d, TO_SERVER, READ, &unit);
    put(&unit, BODY + 8, SLICE(UUID));
    send_smb2(&d, TO_SERVER, CLOSE, &unit);
    put_smb2_buffer(&unit, 2, 16, SLICE("read"));
    send_smb2(&d, TO_CLIENT, READ, &unit);
    dialogue_expect(&d, "> smb.share=\\\\h\\C$\n"
                        "> file.data=across the head, beyond it file.name=f.x\n"
                        "< file.data@5=read file.name=f.x\n");
}

TEST(writes_are_put_in_order_and_rewrites_are_seen)
{
    static const struct {
        unsigned offset;
        const char *data;
    } writes[] = {{4, "ef"}, {2, "cd"}, {0, "ab"}, {9, "far"}, {1, "again"}};
    struct dialogue d = {.app = APP_SMB,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = BUFFER_BIT(BUFFER_FILE_DATA)};
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        struct wire unit = {0};
        put_write(&unit, writes[i].offset, 95, slice_of_string(writes[i].data));
        send_smb2(&d, TO_SERVER, WRITE, &unit);
    }
    dialogue_expect(&d, "> file.data=abcdef\n> file.data@1=again\n> file.data@9=far\n"
                        "! smb.file_overlap\n");
}

TEST(early_pieces_are_bounded)
{
    struct dialogue d = {.app = APP_SMB, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = FILES};
    for (unsigned i = 1; i <= 65; i++) {
        struct wire unit = {0};
        put_write(&unit, 2 * i, 48, SLICE("x"));
        send_smb2(&d, TO_SERVER, WRITE, &unit);
    }
    assert_int_equal(dialogue_count(&d, COUNTER_SMB_TOO_MUCH_EARLY), 1);
}

TEST(a_pipe_carries_calls_in_any_pieces)
{
    struct dialogue d = {.app = APP_SMB,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = CALLS | FILES | BUFFER_BIT(BUFFER_SMB_NAMED_PIPE)};
    struct wire stream = {0}, unit = {0};
    open_smb2(&d, SLICE("\\\\h\\ipc$"), 2);
    add_bind(&stream);
    add_call(&stream, REQUEST, FIRST | LAST, 2, 0, "stub");
    for (size_t at = 0, step = 1; at < stream.length; at += step, step *= 6) {
        put_write(&unit, 0, 48, slice_head(slice_from(wire_slice(&stream), at), step));
        send_smb2(&d, TO_SERVER, WRITE, &unit);
    }
    dialogue_expect(&d, "> smb.named_pipe=\\\\h\\ipc$\n"
                        ">" CALL("0001", "0009", "00000002", "07") " dcerpc.stub_data=stub\n");
}

TEST(unconfirmed_pipes_are_also_a_share)
{
    struct dialogue d = {.app = APP_SMB,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = BUFFER_BIT(BUFFER_SMB_SHARE)};
    open_smb2(&d, SLICE("pipes\\IPC$"), 2);
    open_smb2(&d, SLICE("disk\\IPC$"), 1);
    dialogue_expect(&d, "> smb.share=disk\\IPC$\n");
}

TEST(a_login_is_found_after_a_gap)
{
    struct dialogue d = {
        .app = APP_SMB, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .described = true};
    struct wire ntlm = {0}, unit = {0};
    dialogue_gap(&d, TO_SERVER, 9);
    CLIENT(&d, "the end of an SMB record");
    put(&ntlm, 0, SLICE("NTLMSSP\0\3"));
    put_number(&ntlm, 28, 8, 4 | 64ULL << 32);
    put_number(&ntlm, 36, 8, 2 | 68ULL << 32);
    put(&ntlm, 64, SLICE("D\0C\0u\0"));
    put_smb2_buffer(&unit, 12, 24, wire_slice(&ntlm));
    send_smb2(&d, TO_SERVER, SESSION_SETUP, &unit);
    dialogue_expect(
        &d, "{'smb':{'id':1,'dialect':'unknown','command':'SMB2_COMMAND_SESSION_SETUP',"
            "'session_id':0,'tree_id':0,'ntlmssp':{'domain':'DC','user':'u','host':''}}}\n");
}

TEST(commands_are_logged_with_their_responses)
{
    struct dialogue d = {.app = APP_SMB, .described = true};
    open_smb2(&d, SLICE("C$"), 1);
    dialogue_expect(&d, "{'smb':{'id':1,'dialect':'unknown','command':'SMB2_COMMAND_TREE_CONNECT',"
                        "'status':'STATUS_SUCCESS','status_code':'0x0','session_id':0,'tree_id':0,"
                        "'share':'C$','share_type':'FILE'}}\n"
                        "{'smb':{'id':2,'dialect':'unknown','command':'SMB2_COMMAND_CREATE',"
                        "'status':'STATUS_SUCCESS','status_code':'0x0','session_id':0,'tree_id':0,"
                        "'filename':'f.x','disposition':'FILE_SUPERSEDE','access':'normal',"
                        "'created':0,'accessed':0,'modified':0,'changed':0,'size':0,"
                        "'fuid':'00010203-0405-0607-0908-0b0a0f0e0d0c'}}\n");
}

TEST(a_call_is_logged_with_its_fragments)
{
    struct dialogue d = {.app = APP_DCERPC, .described = true};
    struct wire stream = {0};
    add_call(&stream, REQUEST, FIRST, 3, 0, "jo");
    add_call(&stream, REQUEST, LAST, 3, 0, "in");
    send_wire(&d, TO_SERVER, &stream);
    add_call(&stream, RESPONSE, FIRST | LAST, 3, 0, "x");
    send_wire(&d, TO_CLIENT, &stream);
    dialogue_expect(
        &d, "{'dcerpc':{'request':'REQUEST','req':{'opnum':9,'frag_cnt':2,'stub_data_size':4},"
            "'response':'RESPONSE','res':{'frag_cnt':1,'stub_data_size':9},"
            "'call_id':3,'rpc_version':'5.0'}}\n");
}

enum { WORDS = 33 };

static void send_smb1(struct dialogue *dialogue, enum direction direction, uint8_t command,
                      struct wire *record)
{
    put(record, 0, slice_of((uint8_t[]){0xff, 'S', 'M', 'B', command}, 5));
    put_number(record, 9, 1, direction == TO_CLIENT ? 0x80 : 0);
    send_record(dialogue, direction, record);
}

TEST(smb1_chains_an_open_and_a_write)
{
    enum { WRITE_AT = 100 };
    struct dialogue d = {.app = APP_SMB, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = FILES};
    struct wire record = {0};
    CLIENT(&d, "\x81\0\0\2hi");
    put(&record, WORDS - 1, slice_of((uint8_t[]){24, 0x2f, 0, WRITE_AT}, 4));
    put(&record, WORDS + 50, SLICE("\\a.exe"));
    put(&record, WRITE_AT, SLICE("\x0c\xff"));
    put_number(&record, WRITE_AT + 1 + 20, 4, 2 | 130 << 16);
    put(&record, 130, SLICE("MZ"));
    send_smb1(&d, TO_SERVER, 0xa2, &record);
    dialogue_expect(&d, "> file.data=MZ file.name=\\a.exe\n");
}

TEST(smb1_transactions_carry_calls)
{
    struct dialogue d = {.app = APP_SMB,
                         .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL),
                         .wanted = BUFFER_BIT(BUFFER_DCERPC_STUB_DATA)};
    struct wire record = {0}, call = {0}, result = {0};
    add_call(&call, REQUEST, FIRST | LAST, 1, 0, "stub");
    add_call(&result, RESPONSE, FIRST | LAST, 1, 0, "result");
    put_number(&record, WORDS - 1, 1, 16);
    put_number(&record, WORDS + 22, 4, 10 | 80 << 16);
    put_number(&record, WORDS + 28, 4, 0x26 | 7 << 16);
    put(&record, 80, slice_head(wire_slice(&call), 10));
    send_smb1(&d, TO_SERVER, 0x25, &record);
    put_number(&record, WORDS - 1, 1, 8);
    put_number(&record, WORDS + 10, 4, (call.length - 10) | 60 << 16);
    put(&record, 60, slice_from(wire_slice(&call), 10));
    send_smb1(&d, TO_SERVER, 0x26, &record);
    put_number(&record, WORDS - 1, 1, 10);
    put_number(&record, WORDS + 12, 4, result.length | 56 << 16);
    put(&record, 56, wire_slice(&result));
    send_smb1(&d, TO_CLIENT, 0x25, &record);
    dialogue_expect(&d, "> dcerpc.stub_data=stub\n< dcerpc.stub_data=result\n");
}

TEST(open_files_are_bounded)
{
    struct dialogue d = {.app = APP_SMB, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = FILES};
    for (unsigned i = 0; i < 300; i++) {
        struct wire unit = {0};
        put_smb2_buffer(&unit, 44, 56, SLICE("f"));
        send_smb2(&d, TO_SERVER, CREATE, &unit);
    }
    assert_int_equal(dialogue_count(&d, COUNTER_SMB_TOO_MANY_HANDLES), 300 - 256);
}

TEST(a_session_request_needs_the_port)
{
    struct slice both = SLICE("\x81\0\0\1x\0\0\0\x40\xffSMB");
    assert_int_equal(probe_of(APP_SMB, IP_TCP, TO_SERVER, 80, slice_from(both, 5)), PROBE_EITHER);
    assert_int_equal(probe_of(APP_SMB, IP_TCP, TO_SERVER, 139, slice_head(both, 5)), PROBE_MORE);
    assert_int_equal(probe_of(APP_SMB, IP_TCP, TO_SERVER, 139, both), PROBE_EITHER);
    assert_int_equal(probe_of(APP_SMB, IP_TCP, TO_SERVER, 80, both), PROBE_NO);
    assert_int_equal(probe_of(APP_SMB, IP_TCP, TO_SERVER, 80, SLICE("text\xffSMB")), PROBE_NO);
    assert_int_equal(probe_of(APP_DCERPC, IP_TCP, TO_SERVER, 135, SLICE("\5\1\0")), PROBE_NO);
}

TEST(a_forgotten_tree_is_counted)
{
    for (unsigned beyond = 0; beyond < 2; beyond++) {
        struct dialogue d = {
            .app = APP_SMB, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = FILES};
        struct wire unit = {0};
        for (unsigned tree = 0; tree < 32 + beyond; tree++) {
            put_number(&unit, WORDS - 1, 1, 3);
            put_number(&unit, WORDS, 8, 0xff);
            put_number(&unit, 24, 2, tree);
            send_smb1(&d, TO_CLIENT, 0x75, &unit);
        }
        put_smb2_buffer(&unit, 44, 56, SLICE("f"));
        send_smb2(&d, TO_SERVER, CREATE, &unit);
        assert_int_equal(dialogue_count(&d, COUNTER_SMB_TOO_MANY_TREES), beyond);
    }
}

TEST(a_forgotten_call_is_counted)
{
    struct dialogue d = {
        .app = APP_DCERPC, .in_hex = BUFFER_BIT(BUFFER_DCERPC_CALL), .wanted = CALLS};
    struct wire stream = {0};
    for (uint32_t call = 1; call <= 9; call++)
        add_call(&stream, REQUEST, FIRST | LAST, call, 0, "");
    send_wire(&d, TO_SERVER, &stream);
    for (uint32_t call = 1; call <= 9; call++)
        add_call(&stream, RESPONSE, FIRST | LAST, call, 0, "");
    send_wire(&d, TO_CLIENT, &stream);
    assert_int_equal(dialogue_count(&d, COUNTER_DCERPC_TOO_MANY_CALLS), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_use_the_accepted_context),
        cmocka_unit_test(a_big_endian_call_is_found_after_a_gap),
        cmocka_unit_test(an_object_is_shown_and_hidden),
        cmocka_unit_test(datagram_fragments_are_joined),
        cmocka_unit_test(smb2_files_are_written_and_read),
        cmocka_unit_test(writes_are_put_in_order_and_rewrites_are_seen),
        cmocka_unit_test(early_pieces_are_bounded),
        cmocka_unit_test(a_pipe_carries_calls_in_any_pieces),
        cmocka_unit_test(unconfirmed_pipes_are_also_a_share),
        cmocka_unit_test(a_login_is_found_after_a_gap),
        cmocka_unit_test(commands_are_logged_with_their_responses),
        cmocka_unit_test(a_call_is_logged_with_its_fragments),
        cmocka_unit_test(smb1_chains_an_open_and_a_write),
        cmocka_unit_test(smb1_transactions_carry_calls),
        cmocka_unit_test(open_files_are_bounded),
        cmocka_unit_test(a_session_request_needs_the_port),
        cmocka_unit_test(a_forgotten_tree_is_counted),
        cmocka_unit_test(a_forgotten_call_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
