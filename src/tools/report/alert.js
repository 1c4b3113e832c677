
// One alert, with the rest of its flow.

const NO_FOLDER = "LOGFOLDER", FILES_AT_ONCE = 4;

const partTitle = (title, note = "") => element("h3", title, element("span", note));
const selectable = text => element("code", text);

function decoded(base64) {
  try {
    return typeof base64 === "string" ? atob(base64) : "";
  } catch {
    return "";
  }
}

function hexDump(bytes) {
  const hex = (number, width) => number.toString(16).padStart(width, "0");
  return bytes.match(/[^]{1,16}/g).map((row, index) => {
    const codes = [...row].map(character => hex(character.charCodeAt(0), 2)).join(" ");
    return `${hex(16 * index, 4)}  ${codes.padEnd(47)}  ${row.replace(/[^ -~]/g, ".")}`;
  }).join("\n");
}

function payloadViews(event) {
  const payload = decoded(event.payload), packet = decoded(event.packet);
  const text = (payload || plain(event.payload_printable)).replaceAll("\r\n", "\n").replace(/[^\n -~]/g, ".");
  const views = [["Text", text], ["Hex", payload && hexDump(payload)], ["Packet", packet && hexDump(packet)]]
    .filter(([, content]) => content);
  if (!views.length) {
    return element("p.faint", "payload" in event || "payload_printable" in event ? "The alert has no payload." :
      "The log has none. Set payload: yes under the alert type of eve-log.");
  }
  const box = element("div");
  const show = chosen => box.replaceChildren(
    element("div.tools", ...views.map(([name], index) => button("chip", () => show(index), index === chosen, name))),
    element(views[chosen][0] === "Text" ? "pre" : "pre.dump", views[chosen][1]));
  const isBinary = payload.replace(/[\t\r\n -~]/g, "").length > payload.length / 3;
  show(isBinary ? 1 : 0);
  return box;
}

function eventRow(entry, isCurrent) {
  const {event} = entry, type = plain(event.event_type), moment = momentOf(event);
  const node = element(isCurrent ? "details.current" : "details", element("summary",
    element("span.mono.faint", isNaN(moment) ? "" : new Date(moment).toISOString().slice(-13, -1)),
    element("b", type), element("span", gist(event, type), entry.shortened ? " (shortened)" : "")));
  node.addEventListener("toggle", () => node.append(fieldsOf(event)), {once: true});
  return node;
}

function lookupPart(entry) {
  if (!("lookup" in entry)) return [];
  const answer = data.answers.get(entry.lookup);
  if (!answer) return [partTitle("DNS look-up", "the log has one, but this page had no room for it")];
  const seconds = (momentOf(entry.event) - momentOf(answer.event)) / 1000;
  return [partTitle("DNS look-up", seconds >= 0 ? `${roughDuration(seconds)} before the alert` : ""), eventRow(answer, false)];
}

// An alert on a ClientHello knows less than the flow's own TLS event.
function transactionPart(event, events) {
  const type = applicationOf(event);
  const later = type === "tls" ? events.find(other => other.event_type === "tls")?.tls : null;
  const fields = type && fieldsOf({...event[type], ...isObject(later) ? later : {}});
  return fields?.firstChild ? [partTitle(type.toUpperCase().replace("_", " ")), fields] : [];
}

function fileCard(file, isAlerted, folder) {
  const hash = plain(file.sha256), isStored = file.stored === true && /^[0-9a-f]{64}$/.test(hash);
  const flaws = [file.state === "TRUNCATED" && "truncated", file.gaps === true && "with gaps"].filter(Boolean);
  return element(isAlerted ? "div.file.current" : "div.file", facts([
    ["Name", file.filename], ["Size", joinedBy(", ", measured(file.size, "byte"), ...flaws)], ["Type", file.magic],
    ["SHA-256", hash && selectable(hash)], ["MD5", plain(file.md5) && selectable(file.md5)],
    ["Stored", isStored ? selectable(`${folder}/filestore/${hash.slice(0, 2)}/${hash}`) : ""]]));
}

// An alert tells of its files as far as they had come, so their own events are preferred.
function filesPart(event, events, folder) {
  const ended = events.filter(other => other.event_type === "fileinfo" && isObject(other.fileinfo));
  const isAlerted = other => "tx_id" in event && other.flow_id === event.flow_id && other.fileinfo.tx_id === event.tx_id;
  const begun = listOf(event.files).filter(file => !ended.some(({fileinfo}) =>
    fileinfo.tx_id === file.tx_id && fileinfo.filename === file.filename));
  const cards = [
    ...[...begun, ...ended.filter(isAlerted).map(other => other.fileinfo)].map(file => fileCard(file, true, folder)),
    ...ended.filter(other => !isAlerted(other)).map(other => fileCard(other.fileinfo, false, folder))];
  if (!cards.length) return [];
  const rest = cards.splice(FILES_AT_ONCE);
  const more = button("more", () => more.replaceWith(...rest), null, `Show ${counted(rest.length, "more file")}`);
  return [partTitle("Files"), ...cards, ...rest.length ? [more] : []];
}

function packetsPart(flow, folder) {
  if (!flow) return [];
  return [partTitle("Packets", "if pcap-log stored them" + (folder === NO_FOLDER ? `; fill in ${NO_FOLDER}` : "")),
    element("pre.command", `sounder extract --flow-id ${flow.id} -l ${folder} -w flow-${flow.id}.pcap`)];
}

function openAlert(entry) {
  const {event} = entry, rule = data.rules[entry.rule], flow = data.flows[entry.flow];
  const dialog = byId("detail"), folder = data.folders[entry.log] || NO_FOLDER;
  const narrow = (label, change) => button("chip", () => { dialog.close(); refilter(change); }, null, label);
  const entries = flow?.entries ?? [entry], events = entries.map(other => other.event);
  const record = events.find(other => other.event_type === "flow");
  dialog.replaceChildren(element("article",
    element("div.tools", narrow("Only this rule", {rule: entry.rule}),
      ...[...new Set(entry.hosts)].filter(Boolean).map(host => narrow(`Only ${host}`, {host})),
      button("chip.close", () => dialog.close(), null, "Close")),
    element("h2", dot(rule.level), event.alert?.signature ?? rule.title),
    facts([
      ["Time", `${clock(entry.time)} UTC`], ["Sensor", data.sensors[entry.sensor]?.name],
      ["Rule", joined(`${plain(event.alert?.gid ?? rule.gid)}:${plain(event.alert?.signature_id ?? rule.sid)}`, rule.category)],
      ["Severity", event.alert?.severity], ["From", endpoint(event, "src")], ["To", endpoint(event, "dest")],
      ["Protocol", protocolOf(event)], ["Traffic", trafficOf(record?.flow ?? event.flow)],
      ["Community ID", event.community_id], ["Rule text", event.alert?.rule]]),
    ...lookupPart(entry), ...transactionPart(event, events), ...filesPart(event, events, folder),
    ...packetsPart(flow, folder),
    partTitle("Payload", entry.shortened ? "long values of this alert were shortened" : ""),
    payloadViews(event),
    partTitle("Flow", !flow ? "this alert has no flow_id" :
      `${flow.id} · ${counted(entries.length, "event")}` + (flow.left_out ? `, and ${count(flow.left_out)} left out` : "")),
    ...entries.map(other => eventRow(other, other === entry))));
  dialog.showModal();
  dialog.scrollTop = 0;
}
