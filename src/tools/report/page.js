
// Filters, counts and lists the data that report.c and tally.c write.

const LEVELS = ["High", "Medium", "Low"];
const CELL_WIDTH = 5, HOST_LEFT_OUT = -2;
const FEWEST_BARS = 24, MOST_BARS = 120, TICKS = 6, ROWS_AT_ONCE = 50;
const BAR_SECONDS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400];

const NO_FILTER = {words: "", address: "", level: null, rule: null, host: null, sensor: null, period: null};
let filter = NO_FILTER;
let data;

// Filtering

function refilter(change) {
  filter = {...filter, ...change};
  render();
}

const toggle = (key, value) => () => refilter({[key]: filter[key] === value ? null : value});
const hasHostFilter = () => filter.host !== null || filter.address !== "";
const inPeriod = time => !filter.period || (time >= filter.period[0] && time < filter.period[1]);
const sensorPasses = sensor => filter.sensor === null || filter.sensor === sensor;
const hostIsSought = name => name.startsWith(filter.address);
const hostPasses = name => filter.host !== null ? name === filter.host : hostIsSought(name);

// Each ranking ignores the choice made in it, so that its other rows stay in reach.
function select() {
  const words = filter.words.toLowerCase().split(/\s+/);
  const sought = data.rules.map(rule =>
    (filter.level === null || rule.level === filter.level) && words.every(word => rule.words.includes(word)));
  const rulePasses = index => sought[index] && (filter.rule === null || filter.rule === index);
  const passing = data.hosts.map(host => hostPasses(host.name)), anyHost = !hasHostFilter();
  const zeros = list => new Float64Array(list.length);
  const found = {
    total: 0, unplaced: 0, steps: new Map(), rules: zeros(data.rules), sent: zeros(data.hosts), received: zeros(data.hosts),
    sensors: zeros(data.sensors),
    listed: data.listed.filter(entry =>
      rulePasses(entry.rule) && sensorPasses(entry.sensor) && inPeriod(entry.time) && (anyHost || entry.hosts.some(hostPasses))),
  };
  for (let at = 0, {cells} = data; at < cells.length; at += CELL_WIDTH) {
    const time = data.start + cells[at] * data.step, rule = cells[at + 1];
    const source = cells[at + 2], destination = cells[at + 3], alerts = cells[at + 4];
    if (!sought[rule] || !inPeriod(time)) continue;
    const hasHost = anyHost || (source >= 0 && passing[source]) || (destination >= 0 && passing[destination]);
    const sensor = data.cell_sensors?.[at / CELL_WIDTH] ?? null;
    if (sensor !== null && hasHost && rulePasses(rule)) found.sensors[sensor] += alerts;
    if (!sensorPasses(sensor)) continue;
    if (hasHost) found.rules[rule] += alerts;
    if (!rulePasses(rule)) continue;
    if (source === HOST_LEFT_OUT || destination === HOST_LEFT_OUT) found.unplaced += alerts;
    if (source >= 0) found.sent[source] += alerts;
    if (destination >= 0 && destination !== source) found.received[destination] += alerts;
    if (!hasHost) continue;
    found.total += alerts;
    if (!found.steps.has(time)) found.steps.set(time, LEVELS.map(() => 0));
    found.steps.get(time)[data.rules[rule].level] += alerts;
  }
  found.hostsAreWhole = !filter.period && filter.sensor === null && data.rules.every((_, index) => rulePasses(index));
  if (found.hostsAreWhole) {
    found.sent = data.hosts.map(host => host.sent);
    found.received = data.hosts.map(host => host.received);
  }
  const isExact = anyHost || data.hosts.find(host => host.name === filter.host)?.isPlaced;
  found.atLeast = found.unplaced && !isExact ? "≥ " : "";
  return found;
}

// Views

function showRows(id, heading, items, makeRow) {
  const list = byId(id);
  let shown = 0;
  const more = button("more", showMore, null);
  function showMore() {
    more.before(...items.slice(shown, shown += ROWS_AT_ONCE).map(makeRow));
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  list.replaceChildren(items.length ? element("div.row.heading", ...heading) : element("p.faint", "None."), more);
  showMore();
}

function barSeconds(span) {
  let seconds = BAR_SECONDS.find(size => size % data.step === 0 && span <= size * MOST_BARS) ?? Math.max(data.step, 86400);
  while (span > seconds * MOST_BARS) seconds *= 2;
  return seconds;
}

function sweepable(bars, choose) {
  let anchor = null;
  const sweep = index => bars.forEach((bar, at) =>
    bar.classList.toggle("swept", anchor !== null && at >= Math.min(anchor, index) && at <= Math.max(anchor, index)));
  bars.forEach((bar, index) => {
    bar.onmousedown = () => { anchor = index; };
    bar.onmouseenter = () => sweep(index);
  });
  document.onmouseup = event => {
    const swept = bars.flatMap((bar, at) => bar.matches(".swept") || bar.contains(event.target) ? [at] : []);
    if (anchor !== null && swept.length) choose(swept[0], swept.at(-1) + 1);
    anchor = null;
  };
}

function renderChart(found) {
  const [from, to] = filter.period ?? [data.start, Math.max(data.last + 1, data.start + FEWEST_BARS)];
  const seconds = barSeconds(to - from), start = from - from % seconds;
  const stacks = Array.from({length: Math.ceil((to - start) / seconds)}, () => LEVELS.map(() => 0));
  for (const [time, levels] of found.steps)
    levels.forEach((alerts, level) => { stacks[Math.floor((time - start) / seconds)][level] += alerts; });
  const sum = stack => stack.reduce((a, b) => a + b);
  const tallest = Math.max(1, ...stacks.map(sum)), unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(tallest / 4)));
  const top = Math.ceil(tallest / unit) * unit;
  const bars = stacks.map((stack, index) => {
    const bar = element("div.bar");
    bar.title = `${clock(start + index * seconds)}\n${found.atLeast}${counted(sum(stack), "alert")}`;
    stack.forEach((alerts, level) => {
      if (alerts) bar.appendChild(element(`i.level${level}`)).style.height = `${100 * alerts / top}%`;
    });
    return bar;
  });
  sweepable(bars, (first, end) => refilter({period: [start + first * seconds, start + end * seconds]}));
  const perTick = Math.ceil(bars.length / TICKS), ticks = [];
  for (let index = 0; index < bars.length; index += perTick) {
    const text = clock(start + index * seconds);
    ticks.push(element("span", seconds >= 86400 ? text.slice(0, 10) : to - from > 86400 ? text.slice(5, 16) : text.slice(11)));
    ticks.at(-1).style.flexGrow = Math.min(perTick, bars.length - index);
  }
  byId("bars").replaceChildren(...bars);
  byId("ticks").replaceChildren(...ticks);
  byId("scale").replaceChildren(...[top, top / 2, 0].map(value => element("span", count(value))));
  say("chart-note", `${duration(seconds)} a bar, UTC · click or drag to zoom in`);
}

function ranked(list, amountOf) {
  return [...list.keys()].filter(amountOf).sort((a, b) => amountOf(b) - amountOf(a));
}

function renderRules(found) {
  const order = ranked(data.rules, index => found.rules[index]);
  say("rules-note", counted(order.length, "rule"));
  showRows("rules", [element("span", "Message"), figure("sid"), element("span.meter"), figure("Alerts")], order, index => {
    const rule = data.rules[index];
    return button("row", toggle("rule", index), filter.rule === index,
      titled(element("span", dot(rule.level), rule.title)), element("span.number.faint", rule.sid),
      meter(found.rules[index] / found.rules[order[0]], `i.level${rule.level}`), figure(found.atLeast + count(found.rules[index])));
  });
}

function renderHosts(found) {
  const alertsOf = index => found.sent[index] + found.received[index];
  const order = ranked(data.hosts, index => hostIsSought(data.hosts[index].name) ? alertsOf(index) : 0);
  say("hosts-note", counted(order.length, "host") + (found.unplaced ? " shown" : ""));
  const heading = [element("span", "Address"), figure("From"), figure("To"), element("span.meter"), figure("Alerts")];
  showRows("hosts", heading, order, index => {
    const {name, isPlaced} = data.hosts[index];
    const atLeast = found.unplaced && !found.hostsAreWhole && !isPlaced ? "≥ " : "";
    return button("row", toggle("host", name), filter.host === name, titled(element("span.mono", name)),
      ...[found.sent, found.received].map(side => element("span.number.faint", count(side[index]))),
      meter(alertsOf(index) / alertsOf(order[0])), figure(atLeast + count(alertsOf(index))));
  });
}

// A sensor without alerts has a row too: its last event shows whether it still works.
function renderSensors(found) {
  const alerts = data.cell_sensors ? found.sensors : data.sensors.map(sensor => sensor.alerts);
  const order = [...data.sensors.keys()].sort((a, b) => alerts[b] - alerts[a]);
  byId("fleet").hidden = !order.length;
  say("sensors-note", counted(order.length, "sensor") + (data.cell_sensors ? "" : " · too many to filter by"));
  const heading = [element("span", "Name"), figure("Last event (UTC)"), figure("Events"), element("span.meter"), figure("Alerts")];
  showRows("sensors", heading, order, index => {
    const {name, latest, events} = data.sensors[index];
    return button("row", data.cell_sensors ? toggle("sensor", index) : null, filter.sensor === index,
      titled(element("span", name)), element("span.number.faint", latest === undefined ? "" : clock(latest)),
      element("span.number.faint", count(events)), meter(alerts[index] / (alerts[order[0]] || 1)),
      figure(found.atLeast + count(alerts[index])));
  });
}

function nameLookedUp(entry) {
  const dns = data.answers.get(entry.lookup)?.event.dns;
  return dns && questionOf(dns).rrname;
}

function renderAlerts(found) {
  const isWhole = found.listed.length === found.total && !found.atLeast;
  const total = Math.max(found.total, found.listed.length);
  say("alerts-note", `${isWhole ? "all" : `a sample of ${count(found.listed.length)} from`} ${found.atLeast}${count(total)}, newest first`);
  const heading = ["Time (UTC)", "Rule", "From", "To", "Context"].map(name => element("span", name));
  showRows("alerts", heading, found.listed, entry => {
    const {event} = entry, rule = data.rules[entry.rule];
    return button("row", () => openAlert(entry), null, element("span.mono.faint", clock(entry.time)),
      titled(element("span", dot(rule.level), event.alert?.signature ?? rule.title)),
      ...["src", "dest"].map(end => titled(element("span.mono", endpoint(event, end)))),
      titled(element("span.faint", gist(event, applicationOf(event)) || joined(protocolOf(event), nameLookedUp(entry)))));
  });
}

function renderFilters(found) {
  byId("severities").replaceChildren(...LEVELS.map((name, level) =>
    button("chip", toggle("level", level), filter.level === level, dot(level), name)));
  const labels = {rule: data.rules[filter.rule]?.title, host: filter.host, sensor: data.sensors[filter.sensor]?.name,
    period: filter.period?.map(clock).join(" to ")};
  byId("chosen").replaceChildren(...Object.keys(labels).filter(key => filter[key] !== null)
    .map(key => button("chip", () => refilter({[key]: null}), true, `✕ ${labels[key]}`)));
  byId("caveat").hidden = !found.atLeast;
  say("caveat", `Counts marked ≥ are lower bounds: a host of ${counted(found.unplaced, "alert")} here did not fit in ` +
    "the page. For exact counts, report on a part of the log.");
  const isFiltered = Object.keys(filter).some(key => filter[key] !== NO_FILTER[key]);
  const figures = [
    ...isFiltered ? [["Matching", found.atLeast + count(found.total)]] : [],
    ["Alerts", count(data.alert_count)], ["Rules", (data.beyond_rules ? "≥ " : "") + count(data.rules.length)],
    ["Hosts", (data.beyond_hosts ? "≥ " : "") + count(data.host_count)], ["Events", count(data.event_count)],
    ...data.damaged ? [["Damaged lines", count(data.damaged)]] : []];
  byId("figures").replaceChildren(...figures.map(([name, value]) => element("div", element("dt", name), element("dd", value))));
}

function render() {
  const found = select();
  for (const view of [renderFilters, renderChart, renderSensors, renderRules, renderHosts, renderAlerts]) view(found);
  return found;
}

function renderOmissions(unplaced) {
  const shortened = data.entries.filter(entry => entry.shortened).length;
  const notes = [
    [data.damaged, "damaged line", `passed over, the first at ${data.damaged_path}:${data.damaged_line}.`],
    [data.alert_count - data.listed.length, "alert", "counted but not listed. Every rule has an equal share of the list."],
    [data.flows.reduce((sum, flow) => sum + flow.left_out, 0), "event", "of the listed alerts' flows."],
    [data.listed.filter(entry => "lookup" in entry && !data.answers.has(entry.lookup)).length, "DNS look-up", "before listed alerts."],
    [shortened, "event", "with long values shortened."],
    [unplaced, "alert", "with a host that filters cannot see. Counts that this may lower are marked ≥."],
    [data.host_count - data.hosts.length, "host", "with few alerts."],
    [data.beyond_hosts, "alert", "with a host that found the table of hosts full."],
    [data.beyond_rules, "alert", "counted together under “All other rules”."],
  ].filter(([amount]) => amount);
  byId("omitted").replaceChildren(...notes.map(([amount, noun, rest]) => element("li", `${counted(amount, noun)} ${rest}`)));
  byId("omissions").hidden = !notes.length;
}

// Start

async function unpack() {
  const text = atob(byId("data").textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return parse(await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text());
}

// Flow ids become strings, since a script's numbers have only 53 bits.
const parse = json => JSON.parse(json.replace(/("(?:flow|parent)_id"\s*:\s*)(\d+)(?=\s*[,}])/g, '$1"$2"'));

// Bytes that are not UTF-8 arrive as \xNN, which JSON lacks.
function parsedOrWrapped(text) {
  try {
    return parse(text.replace(/\\./g, escape => escape === "\\x" ? "\\\\x" : escape));
  } catch {
    return {text};
  }
}

// A host is placed if the cells name it in all its alerts.
function placeHosts() {
  const placed = new Float64Array(data.hosts.length), {cells} = data;
  for (let at = 0; at < cells.length; at += CELL_WIDTH) {
    const source = cells[at + 2], destination = cells[at + 3];
    if (source >= 0) placed[source] += cells[at + 4];
    if (destination >= 0 && destination !== source) placed[destination] += cells[at + 4];
  }
  return data.hosts.map(([name, sent, received], index) =>
    ({name: shortAddress(name), sent, received, isPlaced: placed[index] === sent + received}));
}

function prepare() {
  data.start = data.first - data.first % data.step;
  data.hosts = placeHosts();
  for (const rule of data.rules) {
    rule.level = Math.min(rule.severity || LEVELS.length, LEVELS.length) - 1;
    rule.title ||= `Rule ${rule.sid}`;
    rule.words = `${rule.title} ${rule.category} ${rule.gid}:${rule.sid}`.toLowerCase();
  }
  for (const sensor of data.sensors) sensor.name ||= "Without a name";
  for (const flow of data.flows) flow.entries = [];
  data.answers = new Map();
  for (const entry of data.entries) {
    entry.event ??= parsedOrWrapped(entry.text);
    forgetPlaceholders(entry.event);
    if ("answer" in entry) data.answers.set(entry.answer, entry);
    entry.hosts = [entry.event.src_ip, entry.event.dest_ip].map(address => shortAddress(plain(address)));
    for (const flow of [entry.flow, entry.parent]) data.flows[flow]?.entries.push(entry);
  }
  data.listed = data.entries.filter(entry => "rule" in entry).reverse().sort((a, b) => b.time - a.time);
}

async function start() {
  say("subject", "Loading…");
  data = await unpack();
  prepare();
  const files = data.files.length > 3 ? counted(data.files.length, "log") : data.files.join(", ");
  say("subject", `${files} · ${data.alert_count ? `${clock(data.first)} to ${clock(data.last)} UTC` : "no alerts"}`);
  byId("chart").parentNode.hidden = !data.alert_count;
  byId("search").oninput = ({target}) => refilter({words: target.value.trim()});
  byId("address").oninput = ({target}) => refilter({address: shortAddress(target.value.trim().toLowerCase()), host: null});
  byId("detail").onclick = ({target, currentTarget}) => { if (target === currentTarget) target.close(); };
  renderOmissions(render().unplaced);
}

start().catch(error => say("subject", `This browser cannot show the report: ${error}`));
