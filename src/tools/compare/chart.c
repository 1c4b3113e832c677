/*
 * Charts as SVG. In those of speed-ups, measurements are solid and predictions are dashed.
 * Speed-ups and threads are on logarithmic axes, so that 1, 2 and 4 threads stay apart beside 64,
 * and a linear speed-up is straight. The values of a sweep stand evenly apart, since they may begin
 * with 0.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "present.h"

enum { WIDTH = 440, HEIGHT = 300, LEFT = 50, RIGHT = 18, TOP = 12, BOTTOM = 44 };
enum { CHARACTER_WIDTH = 8, DODGE = 4, INSET = 12, FEW_DOUBLINGS = 3 };
enum { WIDE = 880, LOW = 170, TIME_LABELS = 6 }; /* the chart of flows */

struct point {
    size_t scheduler;
    double value, place; /* on the horizontal axis; the place goes from 0 to 1 */
    struct spread speedup;
};

struct chart {
    struct text *html;
    const struct compare_options *options;
    bool predicted;
    const char *label, *unit;      /* of the horizontal axis */
    ARRAY_OF(struct point) points; /* by scheduler, then by place */
    int bottom, top;               /* of the speed-ups, as powers of two */
};

static double x_of(double place)
{
    return LEFT + INSET + place * (WIDTH - LEFT - RIGHT - 2 * INSET);
}

static double y_of(const struct chart *chart, double speedup)
{
    return HEIGHT - BOTTOM -
           (log2(speedup) - chart->bottom) / (chart->top - chart->bottom) * (HEIGHT - TOP - BOTTOM);
}

static void gather(struct chart *chart, const struct study *study, size_t scheduler)
{
    const struct scheduler *record = chart->options->schedulers[scheduler];
    for (size_t i = 0; chart->predicted && i < study->predictions.count; i++) {
        const struct prediction *prediction = &study->predictions.items[i];
        if (prediction->scheduler == record && !prediction->variant)
            *ARRAY_PUSH(&chart->points) =
                (struct point){scheduler, prediction->threads, 0, prediction->speedup};
    }
    for (size_t i = 0; !chart->predicted && i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        if ((measurement->scheduler == record && !measurement->variant) ||
            measurement == study_find(study, record, 1, 0))
            *ARRAY_PUSH(&chart->points) =
                (struct point){scheduler, measurement->threads, 0, measurement->speedup};
    }
}

static struct spread speedup_of(const struct study *study, bool predicted, size_t scheduler,
                                size_t variant)
{
    const struct compare_options *options = study->options;
    if (predicted)
        return study->predictions
            .items[((variant + 1) * options->predicted.count - 1) * options->scheduler_count +
                   scheduler]
            .speedup;
    return study_find(study, options->schedulers[scheduler], highest_threads(study, false), variant)
        ->speedup;
}

/* The other knobs keep their first values. */
static void gather_sweep(struct chart *chart, const struct study *study, enum knob knob,
                         size_t scheduler)
{
    const struct sweep *sweep = &chart->options->sweeps[knob];
    struct point points[MOST_VALUES];
    for (size_t i = 0; i < sweep->count; i++) {
        size_t rank = 0, variant = i * sweeps_count(chart->options->sweeps, knob);
        for (size_t j = 0; j < sweep->count; j++)
            rank +=
                j < i ? sweep->values[j] <= sweep->values[i] : sweep->values[j] < sweep->values[i];
        points[rank] =
            (struct point){scheduler, sweep->values[i], (double)rank / (double)(sweep->count - 1),
                           speedup_of(study, chart->predicted, scheduler, variant)};
    }
    for (size_t i = 0; i < sweep->count; i++)
        *ARRAY_PUSH(&chart->points) = points[i];
}

/* It reaches from `lowest` to `highest`, and further if the points do. */
static void choose_scale(struct chart *chart, double lowest, double highest)
{
    for (size_t i = 0; i < chart->points.count; i++) {
        lowest = fmin(lowest, chart->points.items[i].speedup.low);
        highest = fmax(highest, chart->points.items[i].speedup.high);
    }
    chart->bottom = (int)floor(log2(lowest * 1.01)); /* a hair below a line needs no other */
    chart->top = MAX_OF((int)ceil(log2(highest)), chart->bottom + 1);
}

static void draw_grid_line(const struct chart *chart, double speedup)
{
    double y = y_of(chart, speedup);
    text_format(chart->html,
                "<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f text-anchor=end>%.3g×</text>",
                LEFT, y, WIDTH - RIGHT, LEFT - 7, y + 4, speedup);
}

static void draw_axes(const struct chart *chart)
{
    for (int power = chart->bottom; power <= chart->top; power++) {
        draw_grid_line(chart, exp2(power));
        if (power < chart->top && chart->top - chart->bottom <= FEW_DOUBLINGS)
            draw_grid_line(chart, 1.5 * exp2(power));
    }
    double last = -INFINITY;
    for (size_t i = 0; i < chart->points.count && !chart->points.items[i].scheduler; i++) {
        char value[CELL_ROOM];
        int length = snprintf(value, sizeof value, "%.10g", chart->points.items[i].value);
        double x = x_of(chart->points.items[i].place), reach = (length + 1) * CHARACTER_WIDTH / 2.0;
        if (x - reach < last)
            continue;
        text_format(chart->html, "<text x=%.1f y=%d text-anchor=middle>%s</text>", x,
                    HEIGHT - BOTTOM + 18, value);
        last = x + reach;
    }
    text_format(chart->html, "<text x=%d y=%d text-anchor=middle>%s%s%s</text>\n",
                (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, chart->label,
                *chart->unit == ' ' ? "," : "", *chart->unit == ' ' ? chart->unit : "");
}

/* Schedulers often tie, so their bars of spread stand a little apart. */
static double x_of_point(const struct chart *chart, const struct point *point)
{
    double middle = (double)(chart->options->scheduler_count - 1) / 2;
    return x_of(point->place) +
           (point->place > 0 ? ((double)point->scheduler - middle) * DODGE : 0);
}

static void draw_curve(const struct chart *chart, size_t scheduler)
{
    const struct point *points = chart->points.items, *end = points + chart->points.count;
    text_format(chart->html, "<g class='curve c%zu%s'><polyline points='", scheduler,
                chart->predicted ? " predicted" : "");
    for (const struct point *point = points; point < end; point++)
        if (point->scheduler == scheduler)
            text_format(chart->html, "%.1f,%.1f ", x_of_point(chart, point),
                        y_of(chart, point->speedup.median));
    text_add_string(chart->html, "'/>");
    for (const struct point *point = points; point < end; point++) {
        double x = x_of_point(chart, point);
        if (point->scheduler == scheduler)
            text_format(chart->html,
                        "<path d='M%.1f %.1fV%.1f'/><circle cx=%.1f cy=%.1f r=3.5>"
                        "<title>%s, %s %.10g%s: %.2f×</title></circle>",
                        x, y_of(chart, point->speedup.low), y_of(chart, point->speedup.high), x,
                        y_of(chart, point->speedup.median),
                        chart->options->schedulers[scheduler]->name, chart->label, point->value,
                        chart->unit, point->speedup.median);
    }
    text_add_string(chart->html, "</g>\n");
}

static void begin_chart(struct chart *chart)
{
    text_format(chart->html, "<svg viewBox='0 0 %d %d' role=img aria-label='%s speed-up: %s'>\n",
                WIDTH, HEIGHT, chart->predicted ? "Predicted" : "Measured", chart->label);
    draw_axes(chart);
}

static void end_chart(struct chart *chart)
{
    for (size_t i = 0; i < chart->options->scheduler_count; i++)
        draw_curve(chart, i);
    text_add_string(chart->html, "</svg>\n");
    free(chart->points.items);
}

void chart_of_speedups(const struct study *study, bool predicted, struct text *html)
{
    struct chart chart = {html, study->options, predicted, .label = "threads", .unit = ""};
    for (size_t i = 0; i < chart.options->scheduler_count; i++)
        gather(&chart, study, i);
    double most = fmax(highest_threads(study, predicted), 2);
    for (size_t i = 0; i < chart.points.count; i++)
        chart.points.items[i].place = log2(chart.points.items[i].value) / log2(most);
    choose_scale(&chart, 1, 2);
    begin_chart(&chart);
    double end = fmin(most, exp2(chart.top));
    text_format(html, "<path class=linear d='M%.1f %.1fL%.1f %.1f'/>\n", x_of(0), y_of(&chart, 1),
                x_of(log2(end) / log2(most)), y_of(&chart, end));
    end_chart(&chart);
}

void chart_of_sweep(const struct study *study, enum knob knob, bool predicted, struct text *html)
{
    struct chart chart = {html, study->options, predicted, .label = knob_table[knob].heading,
                          .unit = knob_table[knob].unit};
    for (size_t i = 0; i < chart.options->scheduler_count; i++)
        gather_sweep(&chart, study, knob, i);
    choose_scale(&chart, INFINITY, 0);
    begin_chart(&chart);
    end_chart(&chart);
}

static void draw_flows(const struct trace_description *trace, bool most, double top,
                       struct text *html)
{
    double step = (double)(WIDE - LEFT - RIGHT) / (double)trace->moment_count;
    text_format(html, "<path class='area c%d' d='M%d %d", most ? 0 : 3, LEFT, LOW - BOTTOM);
    for (size_t i = 0; i < trace->moment_count; i++) {
        const struct moment *moment = &trace->moments[i];
        double flows = most ? (double)moment->most_at_once : moment->usually_at_once;
        text_format(html, "V%.1fh%.2f", LOW - BOTTOM - flows / top * (LOW - TOP - BOTTOM), step);
    }
    text_format(html, "V%dZ'/>\n", LOW - BOTTOM);
}

void chart_of_flows(const struct study *study, struct text *html)
{
    const struct trace_description *trace = &study->trace;
    double top = (double)MAX_OF(trace->most_at_once, 1);
    text_format(html, "<svg viewBox='0 0 %d %d' role=img aria-label='Flows at once over time'>\n",
                WIDE, LOW);
    draw_flows(trace, true, top, html);
    draw_flows(trace, false, top, html);
    text_format(html,
                "<path class=grid d='M%d %dH%d'/><text x=%d y=%d text-anchor=end>%s</text>"
                "<text x=%d y=%d text-anchor=end>0</text>",
                LEFT, TOP, WIDE - RIGHT, LEFT - 7, TOP + 4, grouped(top).text, LEFT - 7,
                LOW - BOTTOM + 4);
    size_t stride = (trace->moment_count + TIME_LABELS - 1) / TIME_LABELS;
    for (size_t parts = stride; parts <= trace->moment_count; parts += stride)
        text_format(html, "<text x=%.1f y=%d text-anchor=end>%.3g s</text>",
                    LEFT +
                        (double)(WIDE - LEFT - RIGHT) * (double)parts / (double)trace->moment_count,
                    LOW - BOTTOM + 18, trace->moments[parts - 1].seconds);
    text_format(html,
                "<text x=%d y=%d text-anchor=middle>the trace, in steps of equally many "
                "packets</text></svg>\n",
                (LEFT + WIDE - RIGHT) / 2, LOW - 6);
}
