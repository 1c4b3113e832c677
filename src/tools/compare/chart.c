/*
 * Speed-up over threads, as SVG. Measurements are solid and predictions are dashed. Both axes are
 * logarithmic, so that 1, 2 and 4 threads stay apart beside 64, and a linear speed-up is straight.
 */
#include <math.h>
#include <stdlib.h>

#include "present.h"

enum { WIDTH = 440, HEIGHT = 300, LEFT = 50, RIGHT = 18, TOP = 12, BOTTOM = 44 };
enum { LABEL_ROOM = 20, DODGE = 4, INSET = 12, FEW_DOUBLINGS = 3 };

struct point {
    size_t scheduler;
    unsigned threads;
    struct spread speedup;
};

struct chart {
    struct text *html;
    const struct compare_options *options;
    bool predicted;
    ARRAY_OF(struct point) points; /* by scheduler, then by threads */
    double most_threads;
    int bottom, top; /* of the speed-ups, as powers of two */
};

static double x_of(const struct chart *chart, double threads)
{
    return LEFT + INSET +
           log2(threads) / log2(chart->most_threads) * (WIDTH - LEFT - RIGHT - 2 * INSET);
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
        if (prediction->scheduler == record)
            *ARRAY_PUSH(&chart->points) =
                (struct point){scheduler, prediction->threads, prediction->speedup};
    }
    for (size_t i = 0; !chart->predicted && i < study->measurements.count; i++) {
        const struct measurement *measurement = &study->measurements.items[i];
        if (measurement->scheduler == record || measurement == study_find(study, record, 1))
            *ARRAY_PUSH(&chart->points) =
                (struct point){scheduler, measurement->threads, measurement->speedup};
    }
}

static void choose_scales(struct chart *chart)
{
    double lowest = 1, highest = 2;
    chart->most_threads = 2;
    for (size_t i = 0; i < chart->points.count; i++) {
        lowest = fmin(lowest, chart->points.items[i].speedup.low);
        highest = fmax(highest, chart->points.items[i].speedup.high);
        chart->most_threads = fmax(chart->most_threads, chart->points.items[i].threads);
    }
    chart->bottom = (int)floor(log2(lowest * 1.01)); /* a hair below a line needs no other */
    chart->top = (int)ceil(log2(highest));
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
        double x = x_of(chart, chart->points.items[i].threads);
        if (x - last < LABEL_ROOM)
            continue;
        text_format(chart->html, "<text x=%.1f y=%d text-anchor=middle>%u</text>", x,
                    HEIGHT - BOTTOM + 18, chart->points.items[i].threads);
        last = x;
    }
    double end = fmin(chart->most_threads, exp2(chart->top));
    text_format(chart->html,
                "<text x=%d y=%d text-anchor=middle>threads</text>"
                "<path class=linear d='M%.1f %.1fL%.1f %.1f'/>\n",
                (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, x_of(chart, 1), y_of(chart, 1),
                x_of(chart, end), y_of(chart, end));
}

/* Schedulers often tie, so their bars of spread stand a little apart. */
static double x_of_point(const struct chart *chart, const struct point *point)
{
    double middle = (double)(chart->options->scheduler_count - 1) / 2;
    return x_of(chart, point->threads) +
           (point->threads > 1 ? ((double)point->scheduler - middle) * DODGE : 0);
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
                        "<title>%s on %u: %.2f×</title></circle>",
                        x, y_of(chart, point->speedup.low), y_of(chart, point->speedup.high), x,
                        y_of(chart, point->speedup.median),
                        chart->options->schedulers[scheduler]->name, point->threads,
                        point->speedup.median);
    }
    text_add_string(chart->html, "</g>\n");
}

void chart_of_speedups(const struct study *study, bool predicted, struct text *html)
{
    struct chart chart = {.html = html, .options = study->options, .predicted = predicted};
    for (size_t i = 0; i < chart.options->scheduler_count; i++)
        gather(&chart, study, i);
    choose_scales(&chart);
    text_format(html, "<svg viewBox='0 0 %d %d' role=img aria-label='%s speed-up by threads'>\n",
                WIDTH, HEIGHT, predicted ? "Predicted" : "Measured");
    draw_axes(&chart);
    for (size_t i = 0; i < chart.options->scheduler_count; i++)
        draw_curve(&chart, i);
    text_add_string(html, "</svg>\n");
    free(chart.points.items);
}
