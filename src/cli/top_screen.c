#include "top_screen.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "sounder/daemon_control.h"
#include "summary.h"

#define PLAIN ""
#define HEADING "\033[1m"
#define TITLE "\033[7m"
#define ALARM "\033[1;31m"

enum { BAR_CELLS = 12, WORKER_COLUMNS = 38, CAP_COLUMNS = 39, MOST_COLUMNS = 500 };
enum { NEARLY_FULL_PERCENT = 90 };

struct screen {
    struct text *out;
    struct screen_shape shape;
    unsigned rows_used;
    const json_t *before, *now;
    double seconds; /* between the two */
};

/* Cuts at the screen's edge. A character of three or four bytes may take two columns. */
PRINTF_LIKE(3, 4)
static void add_line(struct screen *screen, const char *style, const char *format, ...)
{
    if (screen->rows_used == screen->shape.rows)
        return;
    char line[4 * MOST_COLUMNS];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct text safe = {0};
    text_add_printable(&safe, slice_of_string(line));
    size_t length = 0;
    for (unsigned columns = 0; length < safe.length; length++) {
        uint8_t byte = (uint8_t)safe.data[length];
        columns += byte >= 0xe0 ? 2 : (byte & 0xc0) != 0x80;
        if (columns >= screen->shape.columns)
            break;
    }
    bool styled = screen->shape.styled;
    text_format(screen->out, "%s%s", screen->rows_used++ ? "\n" : "", styled ? style : "");
    text_add(screen->out, slice_head(text_slice(&safe), length));
    text_add_string(screen->out, styled ? "\033[m\033[K" : "");
    text_free(&safe);
}

struct word {
    char text[256];
};

static struct word word_in(const json_t *object, const char *name)
{
    struct text text = {0};
    struct word word = {0};
    document_add_text(&text, json_object_get(object, name));
    if (text.length)
        memcpy(word.text, text.data, MIN_OF(text.length, sizeof word.text - 1));
    text_free(&text);
    return word;
}

static uint64_t number_in(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

static double growth_between(const json_t *before, const json_t *now, const char *name)
{
    return (double)number_in(now, name) - (double)number_in(before, name);
}

static double growth(const struct screen *screen, const char *name)
{
    return growth_between(screen->before, screen->now, name);
}

static struct figure rate(const struct screen *screen, double amount, const char *unit)
{
    return figure_scaled(amount / screen->seconds, unit);
}

static double percent(double part, double whole)
{
    return whole > 0 ? MIN_OF(100 * part / whole, 100) : 0;
}

static struct figure total(const struct screen *screen, const char *name)
{
    return figure_count(number_in(screen->now, name));
}

static struct word date_in(const json_t *object, const char *name, bool with_day)
{
    struct word word = {0};
    struct tm date;
    if (localtime_r(&(time_t){(time_t)number_in(object, name)}, &date))
        (void)strftime(word.text, sizeof word.text, with_day ? "%F %T" : "%T", &date);
    return word;
}

static void add_totals(struct screen *screen)
{
    unsigned up = (unsigned)(number_in(screen->now, "nanoseconds") / NANOSECONDS);
    bool reloading = json_is_true(json_object_get(screen->now, "reloading"));
    add_line(screen, TITLE, " Sounder %s   up %u d %02u:%02u:%02u   %s rules, loaded %s%s %*s",
             word_in(screen->now, "version").text, up / 86400, up / 3600 % 24, up / 60 % 60,
             up % 60, total(screen, "rules").text, date_in(screen->now, "last_reload", true).text,
             reloading ? " (reloading)" : "",
             screen->shape.styled ? (int)MIN_OF(screen->shape.columns, MOST_COLUMNS) : 0, "");
    uint64_t flows = number_in(screen->now, "flows"), ended = number_in(screen->now, "flows_ended");
    add_line(screen, PLAIN, "Rate    %s, %s, %s open flows, %.0f new a second",
             rate(screen, 8 * growth(screen, "bytes"), "b/s").text,
             rate(screen, growth(screen, "packets"), "pps").text,
             figure_count(flows - MIN_OF(ended, flows)).text,
             growth(screen, "flows") / screen->seconds);
    double dropped = growth(screen, "dropped"), shed = growth(screen, "shed_bytes");
    double unseen = growth(screen, "gap_bytes");
    add_line(screen, dropped + shed > 0 ? ALARM : PLAIN,
             "Loss    %.2f%% dropped (%s in all), %.2f%% shed, %.2f%% of TCP data not seen",
             percent(dropped, growth(screen, "offered")), total(screen, "dropped").text,
             percent(shed, growth(screen, "bytes")),
             percent(unseen, unseen + growth(screen, "stream_bytes")));
    add_line(screen, growth(screen, "events_lost") > 0 ? ALARM : PLAIN,
             "Alerts  %s in all, %.0f a second, %s events not logged", total(screen, "alerts").text,
             growth(screen, "alerts") / screen->seconds, total(screen, "events_lost").text);
    const json_t *items = json_object_get(screen->now, "interfaces");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *link = json_array_get(items, i);
        bool is_up = json_is_true(json_object_get(link, "up"));
        add_line(screen, is_up ? PLAIN : ALARM, "Link    %s is %s, ring %u%% full",
                 word_in(link, "name").text, is_up ? "up" : "down",
                 (unsigned)number_in(link, "ring_percent"));
    }
}

static void add_overflow(struct screen *screen)
{
    const json_t *earlier = json_object_get(screen->before, "peers");
    const json_t *later = json_object_get(screen->now, "peers");
    if (json_array_size(later) || number_in(screen->now, "overflow_flows_received"))
        add_line(screen, PLAIN, "Flows   %.0f a second to peers, %.0f from other sensors (%s)",
                 growth(screen, "overflow_flows_sent") / screen->seconds,
                 growth(screen, "overflow_flows_received") / screen->seconds,
                 rate(screen, growth(screen, "overflow_packets_received"), "pps").text);
    for (size_t i = 0; i < MIN_OF(json_array_size(earlier), json_array_size(later)); i++) {
        const json_t *before = json_array_get(earlier, i), *now = json_array_get(later, i);
        bool is_up = json_is_true(json_object_get(now, "up"));
        add_line(screen, is_up ? PLAIN : ALARM, "Peer    %s is %s, has %u%% room, gets %s, %s",
                 word_in(now, "name").text, is_up ? "up" : "silent",
                 (unsigned)number_in(now, "room_percent"),
                 rate(screen, 8 * growth_between(before, now, "bytes"), "b/s").text,
                 rate(screen, growth_between(before, now, "packets"), "pps").text);
    }
}

static void add_heading(struct screen *screen, const char *heading)
{
    add_line(screen, PLAIN, "%s", "");
    add_line(screen, HEADING, "%s", heading);
}

static void add_memory(struct screen *screen)
{
    add_heading(screen, "Memory against each cap");
    const json_t *caps = json_object_get(screen->now, "memory");
    size_t across = MAX_OF(MIN_OF(screen->shape.columns, MOST_COLUMNS) / CAP_COLUMNS, 1);
    for (size_t first = 0; first < json_array_size(caps); first += across) {
        struct text row = {0};
        double fullest = 0;
        for (size_t i = first; i < MIN_OF(first + across, json_array_size(caps)); i++) {
            const json_t *cap = json_array_get(caps, i);
            double used = (double)number_in(cap, "used"), limit = (double)number_in(cap, "limit");
            text_format(&row, "%-17s ", word_in(cap, "name").text);
            if (limit > 0)
                text_format(&row, "%3.0f%% of %-13s", percent(used, limit),
                            figure_scaled(limit, "B").text);
            else
                text_format(&row, "%-21s", figure_scaled(used, "B").text);
            fullest = MAX_OF(fullest, percent(used, limit));
        }
        add_line(screen, fullest >= NEARLY_FULL_PERCENT ? ALARM : PLAIN, "%.*s",
                 SLICE_FORMAT(text_slice(&row)));
        text_free(&row);
    }
}

static void add_workers(struct screen *screen)
{
    add_heading(screen, "Workers");
    const json_t *earlier = json_object_get(screen->before, "workers");
    const json_t *later = json_object_get(screen->now, "workers");
    unsigned across = MAX_OF(MIN_OF(screen->shape.columns, MOST_COLUMNS) / WORKER_COLUMNS, 1);
    struct text row = {0};
    for (unsigned i = 0; i < MIN_OF(json_array_size(earlier), json_array_size(later)); i++) {
        const json_t *before = json_array_get(earlier, i), *now = json_array_get(later, i);
        double load =
            percent(growth_between(before, now, "busy_nanoseconds") / 1e9, screen->seconds);
        if (i && i % across == 0) {
            add_line(screen, PLAIN, "%.*s", SLICE_FORMAT(text_slice(&row)));
            row.length = 0;
        }
        text_format(&row, "%3u [", i);
        for (int cell = 0; cell < BAR_CELLS; cell++)
            text_add_char(&row, cell + 0.5 < load * BAR_CELLS / 100 ? '#' : '.');
        text_format(&row, "] %3.0f%% %11s   ", load,
                    rate(screen, growth_between(before, now, "packets"), "pps").text);
    }
    if (row.length)
        add_line(screen, PLAIN, "%.*s", SLICE_FORMAT(text_slice(&row)));
    text_free(&row);
}

static void add_hot_flows(struct screen *screen)
{
    add_heading(screen, "Hottest flows");
    const json_t *items = json_object_get(screen->now, "hot_flows");
    size_t room = (screen->shape.rows - screen->rows_used) / 3;
    for (size_t i = 0; i < MIN_OF(room, json_array_size(items)); i++) {
        const json_t *flow = json_array_get(items, i);
        add_line(screen, PLAIN, "%11s  %-6s %s -> %s",
                 figure_scaled(8 * (double)number_in(flow, "bytes_per_second"), "b/s").text,
                 word_in(flow, "app_proto").text, word_in(flow, "source").text,
                 word_in(flow, "destination").text);
    }
}

static void add_alerts(struct screen *screen)
{
    add_heading(screen, "Latest alerts");
    const json_t *items = json_object_get(screen->now, "latest_alerts");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *alert = json_array_get(items, i);
        add_line(screen, number_in(alert, "priority") == 1 ? ALARM : PLAIN, "%s  [%s] %s  %s -> %s",
                 date_in(alert, "time", false).text, word_in(alert, "sid").text,
                 word_in(alert, "message").text, word_in(alert, "source").text,
                 word_in(alert, "destination").text);
    }
}

void top_screen_draw(struct text *out, struct screen_shape shape, const json_t *before,
                     const json_t *now)
{
    struct screen screen = {.out = out, .shape = shape, .before = before, .now = now};
    screen.seconds = MAX_OF(growth(&screen, "nanoseconds") / 1e9, 1e-3);
    add_totals(&screen);
    add_overflow(&screen);
    add_memory(&screen);
    add_workers(&screen);
    add_hot_flows(&screen);
    add_alerts(&screen);
}
