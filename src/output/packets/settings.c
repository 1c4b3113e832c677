#include "settings.h"

enum {
    CONDITIONAL,
    DIR,
    LIMIT,
    MAX_FILES,
    MODE,
    TS_FORMAT,
    COMPRESSION,
    LZ4_LEVEL,
    LZ4_CHECKSUM,
    USE_STREAM_DEPTH,
    HONOR_PASS_RULES,
    MEMCAP,
};

enum { MODE_NORMAL, MODE_MULTI, MODE_SGUIL };
enum { LEAST_LIMIT_IN_BYTES = 4096 };

static const struct setting_row rows[] = {
    [CONDITIONAL] = {"conditional", SETTING_CHOICE, "all",
                     "Which packets are [stored](packets.md): all, the flows with an alert, or "
                     "the tagged ones",
                     .choices = (const char *const[]){"all", "alerts", "tag", NULL}},
    [DIR] = {"dir", SETTING_TEXT, NULL, .help = "Where the files go, relative to the log folder"},
    [LIMIT] = {"limit", SETTING_SIZE, "100mb",
               "The size of a file. A number below 4096 counts megabytes", .least = 1,
               .most = UINT64_MAX},
    [MAX_FILES] = {"max-files", SETTING_NUMBER, NULL, "Delete the oldest files beyond this many",
                   .most = UINT32_MAX},
    [MODE] = {"mode", SETTING_CHOICE, "normal",
              "`sguil` makes a folder for each day. `multi` is `normal`: one series of files holds "
              "the packets of all threads",
              .choices = (const char *const[]){"normal", "multi", "sguil", NULL}},
    [TS_FORMAT] = {"ts-format", SETTING_CHOICE, "sec", "The time in a file's name",
                   .choices = (const char *const[]){"sec", "usec", NULL}},
    [COMPRESSION] = {"compression", SETTING_CHOICE, "none", "Of the files",
                     .choices = (const char *const[]){"none", "lz4", "zstd", NULL}},
    [LZ4_LEVEL] = {"lz4-level", SETTING_NUMBER, "0", "Higher is smaller and slower", .most = 16},
    [LZ4_CHECKSUM] = {"lz4-checksum", SETTING_BOOL, "no", .help = "Add a checksum to each frame"},
    [USE_STREAM_DEPTH] = {"use-stream-depth", SETTING_BOOL, "no",
                          .help = "Leave out a TCP flow's packets once it is encrypted, or has "
                                  "passed `stream.reassembly.depth`"},
    [HONOR_PASS_RULES] = {"honor-pass-rules", SETTING_BOOL, "no",
                          .help = "Leave out a flow's packets once a `pass` rule has matched"},
    [MEMCAP] = {"memcap", SETTING_SIZE, "64mb",
                .help = "Memory for the packets of flows that have no alert or tag yet"},
    {0},
};

const struct setting_table packet_log_settings = {"outputs.*.pcap-log", rows};

/* These keys mean something only for a file that keeps its name. */
static bool is_one_file(const struct setting *node, const char *filename)
{
    const char *suffix = filename ? strrchr(filename, '.') : NULL;
    return (suffix && strcmp(suffix, ".pcapng") == 0) || setting_find(node, "append") ||
           setting_find(node, "rotate-size") || setting_find(node, "rotate-interval") ||
           setting_find(node, "rotate-keep");
}

static void choose_files(const struct setting *node, struct packet_log_settings *settings)
{
    const char *filename = setting_text(setting_find(node, "filename"));
    bool asks_for_all = settings->condition == KEEP_ALL && setting_at(node, &rows[CONDITIONAL]);
    settings->records = asks_for_all || !is_one_file(node, filename);
    settings->annotates = !settings->records || (!filename && !asks_for_all);
    settings->filename = filename ? filename : "log.pcap";
}

bool packet_log_read(const struct setting *node, struct packet_log_settings *settings,
                     struct error *error)
{
    unsigned condition = 0, mode = 0, format = 0, compression = 0;
    uint64_t level = 0;
    *settings = (struct packet_log_settings){.folder = setting_read_text(node, &rows[DIR])};
    if (!setting_read_choice(node, &rows[CONDITIONAL], &condition, error) ||
        !setting_read_number(node, &rows[LIMIT], &settings->limit, error) ||
        !setting_read_number(node, &rows[MAX_FILES], &settings->max_files, error) ||
        !setting_read_choice(node, &rows[MODE], &mode, error) ||
        !setting_read_choice(node, &rows[TS_FORMAT], &format, error) ||
        !setting_read_choice(node, &rows[COMPRESSION], &compression, error) ||
        !setting_read_number(node, &rows[LZ4_LEVEL], &level, error) ||
        !setting_read_bool(node, &rows[LZ4_CHECKSUM], &settings->compressor.checksum, error) ||
        !setting_read_bool(node, &rows[USE_STREAM_DEPTH], &settings->honours_depth, error) ||
        !setting_read_bool(node, &rows[HONOR_PASS_RULES], &settings->honours_pass, error) ||
        !setting_read_number(node, &rows[MEMCAP], &settings->memcap, error))
        return false;
    if (settings->limit < LEAST_LIMIT_IN_BYTES)
        settings->limit <<= 20;
    settings->condition = condition;
    settings->by_day = mode == MODE_SGUIL;
    settings->microseconds = format;
    settings->compressor.kind = compression;
    settings->compressor.level = (int)level;
    choose_files(node, settings);
    return true;
}
