/* The settings of `file-store` and `tls-store`, and opening and closing them. */
#include <strings.h>

#include "../eve.h"
#include "parts.h"

enum { REQUEST_MEMORY = 128 }; /* with its share of its flow's */

enum { ENABLED, VERSION, DIR, FORCE, RECORDS, DEPTH, MOST_OPEN, MOST_BYTES, QUEUE_SIZE };

static const struct setting_row file_rows[] = {
    [ENABLED] = {"enabled", SETTING_BOOL, "yes", .help = "Store [files](files.md)"},
    [VERSION] = {"version", SETTING_NUMBER, "2", "The layout of the store", .least = 2, .most = 2},
    [DIR] = {"dir", SETTING_TEXT, "filestore", .help = "Its folder, relative to the log folder"},
    [FORCE] = {"force-filestore", SETTING_BOOL, "no",
               .help = "Store every file, and not only those that a rule asks for"},
    [RECORDS] = {"write-fileinfo", SETTING_BOOL, "no",
                 .help = "Write the `fileinfo` event beside the file, each time that it is seen"},
    [DEPTH] = {"stream-depth", SETTING_SIZE, NULL,
               .help = "How far streams that carry files are reassembled, if that is past "
                       "`stream.reassembly.depth`; 0 for no limit"},
    [MOST_OPEN] = {"max-open-files", SETTING_NUMBER, "0",
                   "Unfinished files that stay open between two writes", .most = 1 << 20},
    [MOST_BYTES] = {"max-size", SETTING_SIZE, "0",
                    .help = "Disk space for the store. At the limit the oldest files are deleted; "
                            "0 for no limit"},
    [QUEUE_SIZE] = {"queue-size", SETTING_SIZE, "64mb",
                    .help = "Memory for files that have not ended, or that wait to be written"},
    {0},
};

const struct setting_table file_store_settings = {"outputs.*.file-store", file_rows};

enum { CHAIN_DIR = ENABLED + 1, CHAIN_QUEUE_SIZE };

static const struct setting_row chain_rows[] = {
    [ENABLED] = {"enabled", SETTING_BOOL, "yes",
                 .help =
                     "Store the [certificates](files.md#certificates) that `tls.store` asks for"},
    [CHAIN_DIR] = {"certs-log-dir", SETTING_TEXT, ".",
                   .help = "Their folder, relative to the log folder"},
    [CHAIN_QUEUE_SIZE] = {"queue-size", SETTING_SIZE, "8mb",
                          .help = "Memory for certificates that wait to be written"},
    {0},
};

const struct setting_table tls_store_settings = {"outputs.*.tls-store", chain_rows};

/* As in Suricata, `no` is the same as leaving it out. */
static bool read_depth(const struct setting *node, uint64_t *depth, struct error *error)
{
    const char *text = setting_read_text(node, &file_rows[DEPTH]);
    if (!text || strcasecmp(text, "no") == 0)
        return true;
    if (!setting_read_number(node, &file_rows[DEPTH], depth, error))
        return false;
    *depth = *depth ? *depth : UINT64_MAX;
    return true;
}

bool files_configure_protocols(const struct setting *item, struct proto_config *config,
                               struct error *error)
{
    const struct setting *node = setting_find(item, "file-store");
    return !node || setting_is_disabled(node) ||
           (read_depth(node, &config->store_depth, error) &&
            eve_read_xff_header(node, &(bool){false}, config, error));
}

static bool open_writer(struct files *files, const char *folder, struct writer_options options,
                        struct writer **writer, struct error *error)
{
    const struct outputs_options *given = &files->outputs->options;
    if (given->discard)
        return true;
    struct text path = {0};
    if (folder[0] != '/')
        text_format(&path, "%s/", given->log_folder);
    text_format(&path, "%s%c", folder, '\0');
    options.disk.path = path.data;
    options.live = given->live;
    options.counters = &files->outputs->counters;
    *writer = writer_open(&options, error);
    text_free(&path);
    return *writer != NULL;
}

static bool add_file_store(struct files *files, const struct setting *node,
                           struct outputs_needs *needs, struct error *error)
{
    struct writer_options options = {.disk.by_digest = true};
    uint64_t memory = 0;
    files->records = (struct output){.type = &output_eve, .options = &files->outputs->options};
    if (!setting_read_number(node, &file_rows[VERSION], &(uint64_t){0}, error) ||
        !setting_read_bool(node, &file_rows[FORCE], &files->stores_all, error) ||
        !setting_read_bool(node, &file_rows[RECORDS], &files->writes_records, error) ||
        !setting_read_number(node, &file_rows[MOST_OPEN], &options.disk.most_open, error) ||
        !setting_read_number(node, &file_rows[MOST_BYTES], &options.disk.most_bytes, error) ||
        !setting_read_number(node, &file_rows[QUEUE_SIZE], &memory, error) ||
        !eve_configure_records(&files->records, node, error))
        return false;
    *needs = files->records.needs;
    needs->stores_files = true;
    needs->stores_all_files = files->stores_all;
    buffer_needs_add(&needs->buffers, BUFFER_FILE_PARTIAL_SHA256);
    options.queue_size = memory / 2;
    files->most_held = memory / 8 * 3;
    files->most_requests = memory / 8 / REQUEST_MEMORY;
    return open_writer(files, setting_read_text(node, &file_rows[DIR]), options,
                       &files->file_writer, error);
}

static bool add_tls_store(struct files *files, const struct setting *node,
                          struct outputs_needs *needs, struct error *error)
{
    needs->stores_chains = true;
    for (enum app app = 0; app < APP_COUNT; app++)
        if (protocol_table[app] && protocol_table[app]->certificates)
            buffer_needs_add(&needs->buffers, protocol_table[app]->certificates);
    struct writer_options options = {0};
    return setting_read_number(node, &chain_rows[CHAIN_QUEUE_SIZE], &options.queue_size, error) &&
           open_writer(files, setting_read_text(node, &chain_rows[CHAIN_DIR]), options,
                       &files->chain_writer, error);
}

bool files_add_store(struct files *files, const char *name, const struct setting *node,
                     struct outputs_needs *needs, struct error *error)
{
    bool of_files = strcmp(name, "file-store") == 0, enabled = false;
    if (!of_files && strcmp(name, "tls-store") != 0)
        return true;
    if (!setting_read_bool(node, &file_rows[ENABLED], &enabled, error))
        return false;
    const struct outputs_needs *so_far = &files->outputs->needs;
    if (enabled && (of_files ? so_far->stores_files : so_far->stores_chains))
        return error_set(error, "only one %s can be enabled", name);
    return !enabled || (of_files ? add_file_store : add_tls_store)(files, node, needs, error);
}

struct files *files_open(struct outputs *outputs, struct error *error)
{
    struct files *files = must_allocate(1, sizeof *files);
    files->outputs = outputs;
    if (ranges_configure(files, settings_root(outputs->options.settings), error))
        return files;
    free(files);
    return NULL;
}

void outputs_warn_of_stores(const struct outputs *outputs, const struct ruleset *ruleset)
{
    unsigned effects = 0;
    for (size_t i = 0; i < ruleset->count; i++)
        effects |= ruleset->rules[i]->effects;
    if (effects & EFFECT_STORES_FILES && !outputs->needs.stores_files)
        log_warning("rules with filestore store nothing; enable the output file-store");
    if (effects & EFFECT_STORES_CHAIN && !outputs->needs.stores_chains)
        log_warning("rules with tls.store store nothing; enable the output tls-store");
}

struct budget *outputs_range_budget(struct outputs *outputs)
{
    return &outputs->files->range_budget;
}

void files_flush(struct files *files)
{
    if (!files)
        return;
    writer_flush(files->file_writer);
    writer_flush(files->chain_writer);
}

void files_close(struct files *files)
{
    if (!files)
        return;
    ranges_expire(files, UINT64_MAX);
    flows_free(files);
    writer_close(files->file_writer);
    writer_close(files->chain_writer);
    pool_drain(&files->range_pool);
    free(files->records.config);
    free(files);
}
