/* rules.json. Its "engines" and "lists" are a rule's sections and tests. */
#include <inttypes.h>

#include "analysis.h"
#include "sounder/state.h"

static void add_pattern(struct text *json, struct slice pattern)
{
    struct text spelt = {0};
    add_hex_runs(&spelt, pattern, " \"'/:;\\`|", true);
    json_bytes(json, "pattern", text_slice(&spelt));
    json_number(json, "length", pattern.length);
    text_free(&spelt);
}

static bool is_followed_relatively(const struct section *section, const struct op *op)
{
    return op + 1 < section->ops + section->op_count && step_describe(op + 1).relative;
}

static void add_content_fields(struct text *json, const struct step_description *step,
                               bool says_start, bool is_fast)
{
    static const char *const bounds[CONTENT_BOUNDS] = {"offset", "depth", "distance", "within"};
    add_pattern(json, step->pattern);
    json_bool(json, "nocase", step->nocase);
    json_bool(json, "negated", step->negated);
    json_bool(json, "starts_with",
              says_start && step->bounds[BOUND_DEPTH].number == (int64_t)step->pattern.length);
    json_bool(json, "ends_with", step->at_end);
    json_bool(json, "is_mpm", is_fast);
    for (size_t i = 0; i < CONTENT_BOUNDS; i++) {
        if (!step->bounds[i].given || step->bounds[i].variable)
            continue;
        struct text number = {0};
        text_format(&number, "%" PRId64, step->bounds[i].number);
        json_raw(json, bounds[i], text_slice(&number));
        text_free(&number);
    }
    json_bool(json, "fast_pattern", step->fast_pattern);
}

static void add_matches(struct text *json, const struct analysed_rule *analysed,
                        const struct section *section)
{
    for (const struct op *op = section->ops; op < section->ops + section->op_count; op++) {
        struct step_description step = step_describe(op);
        struct slice name =
            step.pattern.length ? SLICE("content") : option_name(analysed->rule, op->span);
        json_open_object(json, NULL);
        json_bytes(json, "name", name);
        json_bytes(json, "option", option_text(analysed->rule, op->span));
        if (step.pattern.length || slice_equal(name, SLICE("pcre"))) {
            json_open_object(json, step.pattern.length ? "content" : "pcre");
            if (step.pattern.length) {
                add_content_fields(json, &step, option_says(analysed->rule, op, "startswith"),
                                   op == analysed->fast_step);
            } else {
                json_bool(json, "relative", step.relative);
                json_bool(json, "negated", step.negated);
            }
            json_bool(json, "relative_next", is_followed_relatively(section, op));
            json_close_object(json);
        }
        json_close_object(json);
    }
}

static bool is_on_packets(const struct analysed_rule *analysed, const struct section *section)
{
    return section->buffer == BUFFER_PAYLOAD && analysed->type != TYPE_TRANSACTION;
}

static void add_engine(struct text *json, const struct analysed_rule *analysed,
                       const struct section *section, enum direction direction)
{
    json_open_object(json, NULL);
    json_bytes(json, "name",
               section->buffer == BUFFER_PAYLOAD ? SLICE("stream")
                                                 : buffer_report_name(section->buffer));
    json_string(json, "direction", direction == TO_SERVER ? "toserver" : "toclient");
    json_bool(json, "is_mpm", section == analysed->description.section);
    json_bytes(json, "app_proto", rule_app_name(analysed->rule));
    json_number(json, "progress", buffer_table[section->buffer].stage);
    json_open_array(json, "matches");
    add_matches(json, analysed, section);
    json_close_array(json);
    json_close_object(json);
}

static void add_engines(struct text *json, const struct analysed_rule *analysed)
{
    const struct rule *rule = analysed->rule;
    json_open_array(json, "engines");
    for (size_t i = 0; i < rule->section_count; i++) {
        if (is_on_packets(analysed, &rule->sections[i]))
            continue;
        if (rule->directions & DIRECTIONS_TO_SERVER)
            add_engine(json, analysed, &rule->sections[i], TO_SERVER);
        if (rule->directions & DIRECTIONS_TO_CLIENT)
            add_engine(json, analysed, &rule->sections[i], TO_CLIENT);
    }
    json_close_array(json);
}

static void open_list(struct text *json, const char *name)
{
    json_open_object(json, name);
    json_open_array(json, "matches");
}

static void close_list(struct text *json)
{
    json_close_array(json);
    json_close_object(json);
}

static void add_named(struct text *json, struct slice name)
{
    json_open_object(json, NULL);
    json_bytes(json, "name", name);
    json_close_object(json);
}

static void add_variables(struct text *json, const struct rule *rule, bool changed)
{
    struct variable_use use;
    for (size_t i = 0; flow_options_use(rule->flow_options, i, &use); i++)
        if ((use.role >= VARIABLE_SET) == changed)
            add_named(json, use.is_integer ? SLICE("flowint") : SLICE("flowbits"));
}

static bool tests_packets(const struct rule *rule)
{
    return rule->test_count || rule->flags & RULE_FLOW_OPTION ||
           (rule->flow_options && flow_options_test(rule->flow_options));
}

static bool has_payload_list(const struct analysed_rule *analysed)
{
    for (size_t i = 0; i < analysed->rule->section_count; i++)
        if (is_on_packets(analysed, &analysed->rule->sections[i]))
            return true;
    return false;
}

static void add_packet_engine(struct text *json, const char *name, bool has_literal)
{
    json_open_object(json, NULL);
    json_string(json, "name", name);
    json_bool(json, "is_mpm", has_literal);
    json_close_object(json);
}

static void add_lists(struct text *json, const struct analysed_rule *analysed)
{
    const struct rule *rule = analysed->rule;
    json_open_array(json, "pkt_engines");
    if (has_payload_list(analysed))
        add_packet_engine(json, "payload", analysed->description.section != NULL);
    if (tests_packets(rule))
        add_packet_engine(json, "packet", false);
    json_close_array(json);
    json_raw(json, "frame_engines", SLICE("[]"));
    json_open_object(json, "lists");
    if (tests_packets(rule)) {
        open_list(json, "packet");
        if (rule->flags & RULE_FLOW_OPTION)
            add_named(json, SLICE("flow"));
        for (size_t i = 0; i < rule->test_count; i++)
            add_named(json, option_name(rule, rule->tests[i].span));
        add_variables(json, rule, false);
        close_list(json);
    }
    if (has_payload_list(analysed)) {
        open_list(json, "payload");
        for (size_t i = 0; i < rule->section_count; i++)
            if (is_on_packets(analysed, &rule->sections[i]))
                add_matches(json, analysed, &rule->sections[i]);
        close_list(json);
    }
    if (rule->flow_options && flow_options_change(rule->flow_options)) {
        open_list(json, "postmatch");
        add_variables(json, rule, true);
        close_list(json);
    }
    const struct shared_options *shared = rule->shared_options;
    if (shared && (shared->threshold.type || shared->filter.type)) {
        open_list(json, "threshold");
        add_named(json, shared->threshold.type ? SLICE("threshold") : SLICE("detection_filter"));
        close_list(json);
    }
    json_close_object(json);
}

struct mark {
    const char *name;
    bool holds;
};

static void add_marks(struct text *json, const char *key, const struct mark *marks, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        if (marks[i].holds)
            json_string(json, NULL, marks[i].name);
    json_close_array(json);
}

static bool tests_size(const struct rule *rule)
{
    for (size_t i = 0; i < rule->test_count; i++)
        if (slice_equal(option_name(rule, rule->tests[i].span), SLICE("dsize")))
            return true;
    return false;
}

static void add_traits(struct text *json, const struct analysed_rule *analysed)
{
    const struct rule *rule = analysed->rule;
    enum rule_type type = analysed->type;
    const struct mark requirements[] = {
        {"payload", analysed->description.scope == SCOPE_PAYLOADS},
        {"flow", rule->facts & FACT_FLOW || rule->flow_options || rule->apps != APPS_ANY},
        {"engine_event", rule->flags & RULE_NEEDS_ANOMALY},
    };
    const struct mark flags[] = {
        {"src_any", !rule->source},
        {"dst_any", !rule->destination},
        {"sp_any", !rule->source_ports},
        {"dp_any", !rule->destination_ports},
        {"noalert", rule->flags & RULE_NO_ALERT},
        {"dsize", tests_size(rule)},
        {"applayer", rule->apps != APPS_ANY},
        {"need_packet",
         (type == TYPE_PACKET && rule->section_count) || type == TYPE_PACKET_AND_STREAM},
        {"need_stream", type == TYPE_STREAM || type == TYPE_PACKET_AND_STREAM},
        {"need_flowvar", rule->flow_options && flow_options_need_state(rule->flow_options)},
        {"toserver", rule->directions & DIRECTIONS_TO_SERVER},
        {"toclient", rule->directions & DIRECTIONS_TO_CLIENT},
        {"prefilter", analysed->description.section != NULL},
        {"src_is_target", rule->flags & RULE_TARGET_SOURCE},
        {"dst_is_target", rule->flags & RULE_TARGET_DESTINATION},
    };
    add_marks(json, "requirements", requirements, COUNT_OF(requirements));
    add_marks(json, "flags", flags, COUNT_OF(flags));
}

static void add_literal(struct text *json, const struct analysed_rule *analysed)
{
    const struct rule_description *description = &analysed->description;
    struct step_description step = {.pattern = description->literal, .nocase = description->nocase};
    const struct op *op = analysed->fast_step;
    if (op)
        step = step_describe(op);
    json_open_object(json, "mpm");
    json_bytes(json, "buffer", buffer_report_name(description->section->buffer));
    add_content_fields(json, &step, option_says(analysed->rule, op, "startswith"), true);
    json_bool(json, "relative_next", op && is_followed_relatively(description->section, op));
    json_close_object(json);
}

void analysis_add_json(const struct analysed_rule *analysed, struct text *json)
{
    static const char *const types[] = {
        [TYPE_IP_ONLY] = "ip_only",    [TYPE_DECODER_EVENTS] = "de_only",
        [TYPE_PACKET] = "pkt",         [TYPE_PACKET_AND_STREAM] = "pkt_stream",
        [TYPE_STREAM] = "stream",      [TYPE_APP_LAYER] = "app_layer",
        [TYPE_TRANSACTION] = "app_tx",
    };
    const struct rule *rule = analysed->rule;
    json_open_object(json, NULL);
    json_bytes(json, "raw", rule->text);
    json_number(json, "id", rule->sid);
    json_number(json, "gid", rule->gid);
    json_number(json, "rev", rule->rev);
    json_bytes(json, "msg", rule->message);
    json_bytes(json, "app_proto", rule_app_name(rule));
    json_string(json, "type", types[analysed->type]);
    add_traits(json, analysed);
    add_engines(json, analysed);
    add_lists(json, analysed);
    if (analysed->description.section)
        add_literal(json, analysed);
    if (analysed->warnings.length) {
        json_open_array(json, "warnings");
        for (struct slice rest = text_slice(&analysed->warnings); rest.length;)
            json_bytes(json, NULL, slice_split(&rest, '\n'));
        json_close_array(json);
    }
    json_close_object(json);
    text_add_char(json, '\n');
}
