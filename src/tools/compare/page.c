/* A study as one page, which runs no script and loads nothing. */
#include "present.h"

static const char HEAD[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';style-src "
    "'unsafe-inline'\">\n<style>\n"
    ":root{color-scheme:light dark;--page:#fbfaf8;--card:#fff;--ink:#1d2127;--soft:#616a76;"
    "--rule:#e3e1dc;--good:#17794a;--bad:#c22f2f;--warn:#946200}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1b1f26;--ink:#e6e8eb;"
    "--soft:#9aa3af;--rule:#303641;--good:#56c98c;--bad:#ff8080;--warn:#e8b84a}}\n"
    ".c0{--c:#8b93a1}.c1{--c:#dd9418}.c2{--c:#1ba784}.c3{--c:#3d82e6}.c4{--c:#a468d8}"
    ".c5{--c:#e0608c}.c6{--c:#a8763e}.c7{--c:#35b3c9}.c8{--c:#8aa82e}.c9{--c:#d2583c}\n"
    "body{margin:0 auto;max-width:60rem;padding:2rem 1rem;background:var(--page);color:var(--ink);"
    "font:15px/1.5 system-ui,sans-serif}\n"
    "h1{margin:0;font-size:1.7rem;overflow-wrap:anywhere}h2{margin:0 0 .7rem;font-size:1.05rem}\n"
    "p{margin:.3rem 0}.soft{color:var(--soft)}.note{color:var(--soft);font-size:.85rem;"
    "margin-top:.7rem}\n"
    ".advice{font-size:1.15rem;font-weight:600}.good{color:var(--good)}.bad{color:var(--bad)}"
    ".warn{color:var(--warn)}\n"
    "section{margin-top:1rem;padding:1rem 1.2rem;background:var(--card);border:1px solid "
    "var(--rule);border-radius:10px;overflow-x:auto}\n"
    ".charts{display:flex;flex-wrap:wrap;gap:1rem;justify-content:center}"
    "figure{margin:0;flex:1 1 22rem;max-width:28rem}figcaption{text-align:center}\n"
    "svg{display:block;width:100%}svg text{fill:var(--soft);font-size:12px}"
    ".grid{stroke:var(--rule)}.linear{stroke:var(--soft);stroke-dasharray:1 4;"
    "stroke-linecap:round}\n"
    ".curve{stroke:var(--c);fill:var(--c);stroke-width:1.8}.curve polyline{fill:none}"
    ".predicted polyline{stroke-dasharray:6 4}.predicted circle{fill:var(--card)}\n"
    "rect,.area{fill:var(--c)}.stages{height:2rem;border-radius:6px;margin-bottom:.7rem}\n"
    ".legend{text-align:center}.legend span{margin:0 .6rem;display:inline-block}"
    "i{display:inline-block;width:.7em;height:.7em;margin-right:.45em;border-radius:50%;"
    "background:var(--c)}\n"
    "table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "td,th{padding:.2rem .6rem;text-align:right;white-space:nowrap}.words{text-align:left}\n"
    "th{color:var(--soft);font-weight:500;border-bottom:1px solid var(--rule)}"
    ".group td{border-top:1px solid var(--rule)}.best{font-weight:650}.wide{width:100%}\n"
    "</style>\n";

static void add_escaped(struct text *html, const char *untrusted)
{
    struct text printable = {0};
    text_add_printable(&printable, slice_of_string(untrusted));
    for (size_t i = 0; i < printable.length; i++) {
        if (strchr("<>&\"'", printable.data[i]))
            text_format(html, "&#%d;", printable.data[i]);
        else
            text_add_char(html, printable.data[i]);
    }
    text_free(&printable);
}

static void add_header(struct text *html, const struct study *study)
{
    text_add_string(html, "<title>Sounder compare: ");
    add_escaped(html, study->options->trace_name);
    text_add_string(html, "</title>\n<p class=soft>Sounder compare</p><h1>");
    add_escaped(html, study->options->trace_name);
    text_add_string(html, "</h1>\n<p class=soft>");
    say_size(study, html);
    text_add_string(html, "<br>");
    say_flows(study, html);
    text_add_string(html, "</p>\n<section><p class=advice>");
    say_recommendation(study, html);
    text_format(html, "</p><p class=%s>", study->dissenter ? "bad" : "good");
    say_agreement(study, html);
    struct text words = {0};
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++, words.length = 0)
        if (say_doubt(study, doubt, &words))
            text_format(html, "</p><p class=warn>%.*s", SLICE_FORMAT(text_slice(&words)));
    text_free(&words);
    text_add_string(html, "</p></section>\n");
}

static void add_legend(struct text *html, const struct study *study)
{
    text_add_string(html, "<p class=legend>");
    for (size_t i = 0; i < study->options->scheduler_count; i++)
        text_format(html, "<span><i class=c%zu></i>%s</span>", i,
                    study->options->schedulers[i]->name);
}

static void add_charts(struct text *html, const struct study *study)
{
    text_add_string(html, "<section><h2>Speed-up over one thread</h2><div class=charts>\n"
                          "<figure><figcaption>Measured</figcaption>");
    chart_of_speedups(study, false, html);
    if (study->predictions.count) {
        text_add_string(html, "</figure><figure><figcaption>Predicted</figcaption>");
        chart_of_speedups(study, true, html);
    }
    text_add_string(html, "</figure></div>");
    add_legend(html, study);
    text_add_string(html, "<span class=soft>··· linear</span></p></section>\n");
}

static void add_sweep(struct text *html, const struct study *study, enum knob knob, bool predicted)
{
    unsigned threads = highest_threads(study, predicted);
    if (study->options->sweeps[knob].count < 2 || !threads || (!predicted && knob >= ENGINE_KNOBS))
        return;
    text_format(html, "<figure><figcaption>%s on %u thread%s</figcaption>",
                predicted ? "Predicted" : "Measured", threads, threads == 1 ? "" : "s");
    chart_of_sweep(study, knob, predicted, html);
    text_add_string(html, "</figure>");
}

static void add_sweeps(struct text *html, const struct study *study)
{
    if (sweeps_count(study->options->sweeps, KNOBS) == 1)
        return;
    text_add_string(html, "<section><h2>Sweeps</h2><div class=charts>\n");
    for (enum knob knob = 0; knob < KNOBS; knob++) {
        add_sweep(html, study, knob, false);
        add_sweep(html, study, knob, true);
    }
    text_add_string(html, "</div>");
    add_legend(html, study);
    text_add_string(html, "</p><p class=note>Speed-up over one thread. In each chart, the other "
                          "lists have their first values.</p></section>\n");
}

static void add_flows(struct text *html, const struct study *study)
{
    if (!study->trace.flows || !study->trace.moment_count)
        return;
    text_add_string(html, "<section><h2>Flows at once</h2>\n");
    chart_of_flows(study, html);
    text_add_string(html, "<p class=legend><span><i class=c3></i>on average</span>"
                          "<span><i class=c0></i>at most</span></p></section>\n");
}

static void add_phases(struct text *html, const struct study *study)
{
    text_add_string(html, "<section><h2>Where one thread's time goes</h2>\n<svg class=stages "
                          "viewBox='0 0 100 1' preserveAspectRatio=none role=img "
                          "aria-label='Shares of time by stage'>");
    double start = 0;
    for (enum phase phase = 0; phase < PHASES; phase++) {
        double percent = 100 * study->phases[phase];
        text_format(html, "<rect class=c%u x=%.2f width=%.2f height=1><title>%s</title></rect>",
                    phase, start, percent, phase_table[phase].name);
        start += percent;
    }
    text_add_string(html, "</svg>\n<table>\n");
    for (enum phase phase = 0; phase < PHASES; phase++)
        text_format(
            html,
            "<tr><td class=words><i class=c%u></i>%s<td>%.1f%%<td class='words soft wide'>%s\n",
            phase, phase_table[phase].name, 100 * study->phases[phase], phase_table[phase].help);
    text_add_string(html, "</table></section>\n");
}

static void add_table(struct text *html, const char *title, struct table table)
{
    if (table.rows.count)
        text_format(html, "<section><h2>%s</h2><table>\n", title);
    for (size_t i = 0; i < table.rows.count; i++) {
        const struct row *row = &table.rows.items[i];
        text_format(html, "<tr class='%s%s'>", row->begins_group ? "group" : "",
                    row->best ? " best" : "");
        for (unsigned column = 0; column < table.rows.items[0].count; column++)
            text_format(html, "<%s%s>%s", i ? "td" : "th",
                        table.words >> column & 1 ? " class=words" : "", row->cells[column]);
        text_add_char(html, '\n');
    }
    if (table.rows.count)
        text_format(html, "</table><p class=note>%.*s</p></section>\n",
                    SLICE_FORMAT(text_slice(&table.note)));
    table_free(&table);
}

void study_page(const struct study *study, struct text *html)
{
    text_add_string(html, HEAD);
    add_header(html, study);
    add_charts(html, study);
    add_sweeps(html, study);
    add_flows(html, study);
    add_phases(html, study);
    add_table(html, "Processor and memory", table_of_memory(study));
    add_table(html, "Measured", table_of_measurements(study));
    add_table(html, "Matchers", table_of_matchers(study));
    add_table(html, "Predicted, not measured", table_of_predictions(study));
    text_add_string(html, "</html>\n");
}
