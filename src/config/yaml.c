/* Merges YAML files into the tree, following includes and aliases within fixed limits. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <yaml.h>

#include "sounder/hash.h"
#include "tree.h"

/* One reading of a file with all that it includes. */
struct load {
    struct settings *settings;
    struct error *error;
    const char *main_path;
    size_t spent; /* toward SETTINGS_MAX_EXPANDED_BYTES */
    unsigned depth;
};

struct source {
    struct load *load;
    const char *path;
    yaml_document_t *document;
    struct names *taken; /* for a map that << lends: the keys that it may not set; else NULL */
};

static bool merge_node(const struct source *source, const yaml_node_t *yaml, struct setting *node);
static bool merge_file(struct load *load, const char *path, struct setting *node);

static struct origin origin_at(const char *path, yaml_mark_t mark)
{
    return (struct origin){path, mark.line + 1};
}

/* Puts the place of `yaml` before the error that was just set. */
static bool blame(const struct source *source, const yaml_node_t *yaml)
{
    return origin_prefix(origin_at(source->path, yaml->start_mark), source->load->error);
}

static bool refuse(const struct source *source, const yaml_node_t *yaml, const char *why)
{
    error_set(source->load->error, "%s", why);
    return blame(source, yaml);
}

static struct slice scalar_of(const yaml_node_t *yaml)
{
    return yaml->type == YAML_SCALAR_NODE
               ? slice_of(yaml->data.scalar.value, yaml->data.scalar.length)
               : SLICE("");
}

static const yaml_node_t *node_at(const struct source *source, int index)
{
    return yaml_document_get_node(source->document, index);
}

static bool is_merge_key(const yaml_node_t *key)
{
    return slice_equal(scalar_of(key), SLICE("<<"));
}

static bool is_null(const yaml_node_t *yaml)
{
    struct slice text = scalar_of(yaml);
    return yaml->type == YAML_SCALAR_NODE && yaml->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text.length || slice_equal(text, SLICE("~")) ||
            slice_equal_nocase(text, SLICE("null")));
}

/* Aliases multiply, so each visit to a node is paid for. A dotted key can make a node a byte. */
static bool admit(const struct source *source, const yaml_node_t *yaml, size_t cost_per_byte)
{
    struct slice text = scalar_of(yaml);
    if (slice_find_byte(text, '\0') != SLICE_NOT_FOUND)
        return refuse(source, yaml, "a NUL byte is not allowed");
    source->load->spent += sizeof(struct setting) + text.length * cost_per_byte;
    if (source->load->spent <= SETTINGS_MAX_EXPANDED_BYTES)
        return true;
    error_set(source->load->error, "the settings expand to more than %d MB; use fewer aliases",
              SETTINGS_MAX_EXPANDED_BYTES >> 20);
    return blame(source, yaml);
}

static const char *folder_of(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_string(arena, slice_of(path, (size_t)(slash - path)));
}

static const char *path_beside(struct load *load, const char *file, struct slice name)
{
    struct text path = {0};
    const char *slash = strrchr(file, '/');
    if (name.data[0] != '/' && slash)
        text_add(&path, slice_of(file, (size_t)(slash + 1 - file)));
    text_add(&path, name);
    const char *kept = arena_string(&load->settings->arena, text_slice(&path));
    load->spent += path.length;
    text_free(&path);
    return kept;
}

/* Beside the main file, as in Suricata, or else beside the file that names it. */
static const char *find_included(const struct source *source, struct slice name)
{
    const char *first = path_beside(source->load, source->load->main_path, name);
    if (access(first, F_OK) == 0)
        return first;
    const char *second = path_beside(source->load, source->path, name);
    return access(second, F_OK) == 0 ? second : first;
}

static bool include_file(const struct source *source, const yaml_node_t *yaml, struct setting *node)
{
    struct slice name = scalar_of(yaml);
    if (!name.length)
        return refuse(source, yaml, "include takes a file's name, or a list of them");
    if (!admit(source, yaml, 1))
        return false;
    if (merge_file(source->load, find_included(source, name), node))
        return true;
    /* The outermost includes are named: a circle of them would crowd out the cause. */
    return source->load->depth <= 2 && blame(source, yaml);
}

static bool merge_borrowed(const struct source *source, const yaml_node_t *yaml,
                           struct setting *node)
{
    return yaml->type == YAML_MAPPING_NODE ? merge_node(source, yaml, node)
                                           : refuse(source, yaml, "<< takes a map");
}

typedef bool merge_function(const struct source *, const yaml_node_t *, struct setting *);

static bool merge_one_or_each(merge_function *merge, const struct source *source,
                              const yaml_node_t *yaml, struct setting *node)
{
    if (yaml->type != YAML_SEQUENCE_NODE)
        return is_null(yaml) || merge(source, yaml, node);
    for (const yaml_node_item_t *item = yaml->data.sequence.items.start;
         item < yaml->data.sequence.items.top; item++)
        if (!merge(source, node_at(source, *item), node))
            return false;
    return true;
}

static bool merge_pair(const struct source *source, const yaml_node_t *key,
                       const yaml_node_t *value, struct setting *map)
{
    struct slice name = scalar_of(key);
    bool dotted = slice_find_byte(name, '.') != SLICE_NOT_FOUND;
    if (dotted && !admit(source, key, sizeof(struct setting)))
        return false;
    if (slice_equal(name, SLICE("include")))
        return merge_one_or_each(include_file, source, value, map);
    struct setting *child =
        tree_reach(source->load->settings, map, name, origin_at(source->path, key->start_mark),
                   source->load->error);
    return child ? merge_node(source, value, child) : blame(source, key);
}

/* A map's own keys win over those that << lends it, and an earlier lender wins over a later one. */
static bool merge_map(const struct source *source, const yaml_node_t *yaml, struct setting *map)
{
    const yaml_node_pair_t *first = yaml->data.mapping.pairs.start;
    const yaml_node_pair_t *end = yaml->data.mapping.pairs.top;
    struct names fresh = {0}, *taken = source->taken ? source->taken : &fresh;
    const struct source lender = {source->load, source->path, source->document, taken};
    const struct source own = {source->load, source->path, source->document, NULL};
    size_t taken_before = taken->list.count;
    bool merged = true;
    map->text = NULL;
    for (const yaml_node_pair_t *pair = first; merged && pair < end; pair++) {
        merged = admit(source, node_at(source, pair->key), 1);
        names_intern(taken, scalar_of(node_at(source, pair->key)));
    }
    for (const yaml_node_pair_t *pair = first; merged && pair < end; pair++)
        if (is_merge_key(node_at(source, pair->key)))
            merged = merge_one_or_each(merge_borrowed, &lender, node_at(source, pair->value), map);
    for (const yaml_node_pair_t *pair = first; merged && pair < end; pair++) {
        const yaml_node_t *key = node_at(source, pair->key);
        if (!is_merge_key(key) && names_find(taken, scalar_of(key)) >= taken_before)
            merged = merge_pair(&own, key, node_at(source, pair->value), map);
    }
    names_free(&fresh);
    return merged;
}

static bool merge_item(const struct source *source, const yaml_node_t *yaml, struct setting *list)
{
    struct origin origin = origin_at(source->path, yaml->start_mark);
    return merge_node(source, yaml, tree_append(source->load->settings, list, origin));
}

static bool merge_value(const struct source *source, const yaml_node_t *yaml, struct setting *node)
{
    bool included = strcmp((const char *)yaml->tag, "!include") == 0;
    if (yaml->tag[0] == '!' && !included)
        return refuse(source, yaml, "YAML reads a leading ! as a tag; put the value in quotes");
    if (yaml->type == YAML_MAPPING_NODE)
        return merge_map(source, yaml, node);
    if (is_null(yaml)) {
        /* A section whose keys are all commented out keeps what it had. */
        if (node->is_list)
            tree_clear(node);
        return true;
    }
    if (!node->parent)
        return refuse(source, yaml, "this is no settings file; it must hold lines of `key: value`");
    if (yaml->type == YAML_SEQUENCE_NODE) {
        tree_clear(node);
        node->is_list = true;
        return merge_one_or_each(merge_item, source, yaml, node);
    }
    if (included)
        return include_file(source, yaml, node);
    tree_set_text(source->load->settings, node, scalar_of(yaml));
    return true;
}

static bool merge_node(const struct source *source, const yaml_node_t *yaml, struct setting *node)
{
    struct load *load = source->load;
    if (load->depth > SETTINGS_MAX_DEPTH) {
        error_set(load->error, "nested more than %d deep; does a file or an alias include itself?",
                  SETTINGS_MAX_DEPTH);
        return blame(source, yaml);
    }
    load->depth++;
    bool merged = admit(source, yaml, 1) && merge_value(source, yaml, node);
    load->depth--;
    return merged;
}

static void start_parser(yaml_parser_t *parser, struct slice yaml)
{
    if (!yaml_parser_initialize(parser))
        out_of_memory();
    yaml_parser_set_input_string(parser, yaml.data, yaml.length);
}

static bool syntax_error(const yaml_parser_t *parser, struct slice yaml, const char *path,
                         struct error *error)
{
    yaml_mark_t mark = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < MIN_OF(parser->problem_offset, yaml.length); i++)
            mark.line += yaml.data[i] == '\n';
    error_set(error, "not valid YAML: %s%s%s", parser->problem ? parser->problem : "out of memory",
              parser->context ? " " : "", parser->context ? parser->context : "");
    return origin_prefix(origin_at(path, mark), error);
}

/* libyaml's work grows with the square of the nesting and of the anchors, so bound them first. */
static bool check_shape(struct slice yaml, const char *path, struct error *error)
{
    yaml_parser_t parser;
    start_parser(&parser, yaml);
    int depth = 0;
    int anchors = 0;
    bool fits = true;
    for (bool ended = false; fits && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            fits = syntax_error(&parser, yaml, path, error);
            break;
        }
        bool map = event.type == YAML_MAPPING_START_EVENT;
        bool list = event.type == YAML_SEQUENCE_START_EVENT;
        depth += map || list;
        depth -= event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT;
        anchors += (map && event.data.mapping_start.anchor) ||
                   (list && event.data.sequence_start.anchor) ||
                   (event.type == YAML_SCALAR_EVENT && event.data.scalar.anchor);
        ended = event.type == YAML_STREAM_END_EVENT;
        if (depth > SETTINGS_MAX_DEPTH)
            fits = error_set(error, "nested more than %d deep", SETTINGS_MAX_DEPTH);
        else if (anchors > SETTINGS_MAX_ANCHORS)
            fits = error_set(error, "more than %d anchors", SETTINGS_MAX_ANCHORS);
        if (!fits)
            origin_prefix(origin_at(path, event.start_mark), error);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return fits;
}

static bool merge_documents(struct load *load, struct slice yaml, const char *path,
                            struct setting *node)
{
    if (!check_shape(yaml, path, load->error))
        return false;
    yaml_parser_t parser;
    start_parser(&parser, yaml);
    bool merged = true;
    for (bool ended = false; merged && !ended;) {
        yaml_document_t document;
        if (!yaml_parser_load(&parser, &document)) {
            merged = syntax_error(&parser, yaml, path, load->error);
            break;
        }
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        ended = !root;
        merged = ended || merge_node(&(struct source){load, path, &document, NULL}, root, node);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    return merged;
}

static bool read_whole(const char *path, struct text *content, struct error *error)
{
    enum { STEP = 1 << 16 };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(error, "cannot read settings from %s: %s", path, strerror(errno));
    for (size_t got = STEP; got == STEP && content->length <= SETTINGS_MAX_FILE_BYTES;) {
        got = fread(text_reserve(content, STEP), 1, STEP, file);
        content->length += got;
    }
    int cause = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (cause)
        return error_set(error, "cannot read settings from %s: %s", path, strerror(cause));
    if (content->length > SETTINGS_MAX_FILE_BYTES)
        return error_set(error, "%s: a settings file may hold at most %d MB", path,
                         SETTINGS_MAX_FILE_BYTES >> 20);
    return true;
}

static bool merge_file(struct load *load, const char *path, struct setting *node)
{
    struct text content = {0};
    bool merged = read_whole(path, &content, load->error);
    load->spent += content.length;
    merged = merged && merge_documents(load, text_slice(&content), path, node);
    text_free(&content);
    return merged;
}

bool yaml_merge_text(struct settings *settings, struct slice yaml, const char *name,
                     struct error *error)
{
    struct load load = {.settings = settings, .error = error, .main_path = name};
    return merge_documents(&load, yaml, name, &settings->root);
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    struct load load = {.settings = settings, .error = error, .main_path = path};
    settings->folder = folder_of(&settings->arena, path);
    return merge_file(&load, arena_string(&settings->arena, slice_of_string(path)),
                      &settings->root);
}

bool settings_include(struct settings *settings, const char *path, struct error *error)
{
    struct text beside = {0};
    text_format(&beside, "%s/%s%c", settings->folder ? settings->folder : ".", path, '\0');
    bool is_beside = settings->folder && path[0] != '/' && access(beside.data, F_OK) == 0;
    path = arena_string(&settings->arena, slice_of_string(is_beside ? beside.data : path));
    text_free(&beside);
    struct load load = {.settings = settings, .error = error, .main_path = path};
    return merge_file(&load, path, &settings->root);
}
