/* What a client says of itself (MS-RDPBCGR, 2.2.1.3), as Suricata's logs spell it. */
#include "rdp.h"

enum { CORE_BLOCK = 0xc001, NETWORK_BLOCK = 0xc003, BLOCK_HEADER_SIZE = 4 };
enum { SHORTEST_CORE = 128, CHANNEL_SIZE = 12, CHANNEL_NAME_SIZE = 8 };

static const struct named_number builds[] = {
    {"Windows NT 3.1", 528},       {"Windows NT 3.5", 807},
    {"Windows NT 3.51", 1057},     {"Windows NT 4.0", 1381},
    {"Windows 2000", 2195},        {"Windows XP", 2600},
    {"Windows Server 2003", 3790}, {"Windows Vista RTM", 6000},
    {"Windows Vista SP1", 6001},   {"Windows Vista SP2", 6002},
    {"Windows 7 RTM", 7600},       {"Windows 7 SP1", 7601},
    {"Windows 8", 9200},           {"Windows 8.1", 9600},
    {"Windows 10 TH1", 10240},     {"Windows 10 TH2", 10586},
    {"Windows 10 RS1", 14393},     {"Windows 10 RS2", 15063},
    {"Windows 10 RS3", 16299},     {"Windows 10 RS4", 17134},
    {"Windows 10 RS5", 17763},     {0},
};

/* The language identifiers of MS-LCID that common keyboards have. */
static const struct named_number layouts[] = {
    {"ar-SA", 0x0401}, {"bg-BG", 0x0402}, {"ca-ES", 0x0403},
    {"zh-TW", 0x0404}, {"cs-CZ", 0x0405}, {"da-DK", 0x0406},
    {"de-DE", 0x0407}, {"el-GR", 0x0408}, {"en-US", 0x0409},
    {"es-ES", 0x040a}, {"fi-FI", 0x040b}, {"fr-FR", 0x040c},
    {"he-IL", 0x040d}, {"hu-HU", 0x040e}, {"is-IS", 0x040f},
    {"it-IT", 0x0410}, {"ja-JP", 0x0411}, {"ko-KR", 0x0412},
    {"nl-NL", 0x0413}, {"nb-NO", 0x0414}, {"pl-PL", 0x0415},
    {"pt-BR", 0x0416}, {"ro-RO", 0x0418}, {"ru-RU", 0x0419},
    {"hr-HR", 0x041a}, {"sk-SK", 0x041b}, {"sq-AL", 0x041c},
    {"sv-SE", 0x041d}, {"th-TH", 0x041e}, {"tr-TR", 0x041f},
    {"ur-PK", 0x0420}, {"id-ID", 0x0421}, {"uk-UA", 0x0422},
    {"be-BY", 0x0423}, {"sl-SI", 0x0424}, {"et-EE", 0x0425},
    {"lv-LV", 0x0426}, {"lt-LT", 0x0427}, {"fa-IR", 0x0429},
    {"vi-VN", 0x042a}, {"hy-AM", 0x042b}, {"eu-ES", 0x042d},
    {"mk-MK", 0x042f}, {"ka-GE", 0x0437}, {"fo-FO", 0x0438},
    {"hi-IN", 0x0439}, {"mt-MT", 0x043a}, {"ms-MY", 0x043e},
    {"kk-KZ", 0x043f}, {"sw-KE", 0x0441}, {"bn-IN", 0x0445},
    {"pa-IN", 0x0446}, {"gu-IN", 0x0447}, {"or-IN", 0x0448},
    {"ta-IN", 0x0449}, {"te-IN", 0x044a}, {"kn-IN", 0x044b},
    {"ml-IN", 0x044c}, {"as-IN", 0x044d}, {"mr-IN", 0x044e},
    {"zh-CN", 0x0804}, {"de-CH", 0x0807}, {"en-GB", 0x0809},
    {"es-MX", 0x080a}, {"fr-BE", 0x080c}, {"nl-BE", 0x0813},
    {"pt-PT", 0x0816}, {"zh-HK", 0x0c04}, {"de-AT", 0x0c07},
    {"en-AU", 0x0c09}, {"es-ES", 0x0c0a}, {"fr-CA", 0x0c0c},
    {"en-CA", 0x1009}, {"fr-CH", 0x100c}, {"en-NZ", 0x1409},
    {"en-IE", 0x1809}, {"en-IN", 0x4009}, {0},
};

static const char *const versions[] = {"v4",    NULL,    NULL,    "v5",    "v10.0", "v10.1",
                                       "v10.2", "v10.3", "v10.4", "v10.5", "v10.6", "v10.7"};
static const char *const keyboards[] = {NULL, "xt", "ico", "at", "enhanced", "1050", "9140", "jp"};
static const char *const hints[] = {NULL,  "modem", "low_broadband", "satellite", "high_broadband",
                                    "wan", "lan",   "autodetect"};
static const char *const capabilities[] = {"support_errinfo_pdf",
                                           "want_32bpp_session",
                                           "support_statusinfo_pdu",
                                           "strong_asymmetric_keys",
                                           NULL,
                                           "valid_connection_type",
                                           "support_monitor_layout_pdu",
                                           "support_netchar_autodetect",
                                           "support_dynvc_gfx_protocol",
                                           "support_dynamic_time_zone",
                                           "support_heartbeat_pdu"};

static const char *name_among(const struct named_number *names, uint32_t number)
{
    const char *name = number_name(names, number);
    return name ? name : "unknown";
}

/* The block's later members are optional, and one that is missing counts as 0. */
static uint32_t take_number(struct slice *core, size_t size)
{
    struct slice bytes = slice_head(*core, size);
    *core = slice_from(*core, size);
    if (bytes.length < size)
        return 0;
    return size == 4 ? load_le32(bytes.data) : size == 2 ? load_le16(bytes.data) : bytes.data[0];
}

static void describe_number(struct text *json, const char *key, struct slice *core, size_t size)
{
    uint32_t number = take_number(core, size);
    if (number)
        json_number(json, key, number);
}

static void describe_named(struct text *json, const char *key, const char *name)
{
    if (name)
        json_string(json, key, name);
}

/* UTF-16 in a member of a fixed size, up to its first zero. */
static void describe_text(struct text *json, const char *key, struct slice *core, size_t size)
{
    struct slice units = slice_head(*core, size);
    *core = slice_from(*core, size);
    struct text text = {0};
    for (uint16_t unit; cursor_le16(&units, &unit) && unit;) {
        if (unit >= 0x800)
            text_add_char(&text, (char)(0xe0 | unit >> 12));
        if (unit >= 0x80)
            text_add_char(&text, (char)((unit >= 0x800 ? 0x80 : 0xc0) | (unit >> 6 & 0x3f)));
        text_add_char(&text, (char)(unit >= 0x80 ? 0x80 | (unit & 0x3f) : unit));
    }
    if (text.length)
        json_bytes(json, key, text_slice(&text));
    text_free(&text);
}

static void describe_color_depth(struct text *json, uint32_t first, uint32_t later, uint32_t high)
{
    enum { FIRST_CODE = 0xca00 };
    static const uint8_t bits[] = {4, 8, 15, 16, 24};
    uint32_t code = (later ? later : first) - FIRST_CODE;
    if (high || code < sizeof bits)
        json_number(json, "color_depth", high ? high : bits[code]);
}

static void describe_core(struct text *json, struct slice core)
{
    enum { FIRST_VERSION = 0x80001, VALID_CONNECTION_TYPE = 0x20 };
    json_open_object(json, "client");
    const char *version =
        code_name(CODE_NAMES(versions), (int64_t)take_number(&core, 4) - FIRST_VERSION);
    json_string(json, "version", version ? version : "unknown");
    json_number(json, "desktop_width", take_number(&core, 2));
    json_number(json, "desktop_height", take_number(&core, 2));
    uint32_t first_depth = take_number(&core, 2);
    core = slice_from(core, 2);
    json_string(json, "keyboard_layout", name_among(layouts, take_number(&core, 4)));
    json_string(json, "build", name_among(builds, take_number(&core, 4)));
    describe_text(json, "client_name", &core, 32);
    describe_named(json, "keyboard_type", code_name(CODE_NAMES(keyboards), take_number(&core, 4)));
    describe_number(json, "keyboard_subtype", &core, 4);
    describe_number(json, "function_keys", &core, 4);
    describe_text(json, "ime", &core, 64);
    uint32_t later_depth = take_number(&core, 2);
    describe_number(json, "product_id", &core, 2);
    describe_number(json, "serial_number", &core, 4);
    describe_color_depth(json, first_depth, later_depth, take_number(&core, 2));
    core = slice_from(core, 2);
    uint32_t flags = take_number(&core, 2);
    rdp_describe_flags(json, "capabilities", CODE_NAMES(capabilities), flags);
    describe_text(json, "id", &core, 64);
    const char *hint = code_name(CODE_NAMES(hints), take_number(&core, 1));
    describe_named(json, "connection_hint", flags & VALID_CONNECTION_TYPE ? hint : NULL);
    core = slice_from(core, 5);
    describe_number(json, "physical_width", &core, 4);
    describe_number(json, "physical_height", &core, 4);
    describe_number(json, "desktop_orientation", &core, 2);
    describe_number(json, "scale_factor", &core, 4);
    describe_number(json, "device_scale_factor", &core, 4);
    json_close_object(json);
}

static void describe_channels(struct text *json, struct slice network)
{
    uint32_t count = take_number(&network, 4);
    if (!count || network.length < CHANNEL_SIZE)
        return;
    json_open_array(json, "channels");
    for (struct slice channel; count-- && cursor_take(&network, CHANNEL_SIZE, &channel);) {
        channel = slice_head(channel, CHANNEL_NAME_SIZE);
        json_bytes(json, NULL, slice_split(&channel, 0));
    }
    json_close_array(json);
}

/* The content of the first block of a type; empty if there is none. */
static struct slice find_block(struct slice blocks, uint16_t wanted)
{
    uint16_t type, size;
    struct slice block;
    while (cursor_le16(&blocks, &type) && cursor_le16(&blocks, &size) &&
           size >= BLOCK_HEADER_SIZE &&
           cursor_take(&blocks, size - (size_t)BLOCK_HEADER_SIZE, &block))
        if (type == wanted)
            return block;
    return SLICE("");
}

void rdp_describe_client(struct text *json, struct slice blocks)
{
    struct slice core = find_block(blocks, CORE_BLOCK);
    if (core.length >= SHORTEST_CORE)
        describe_core(json, core);
    describe_channels(json, find_block(blocks, NETWORK_BLOCK));
}
