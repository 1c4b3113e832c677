
// What an event says, in a line or in full.

const MOST_FIELDS = 300, MOST_GIST_VALUES = 4;
// What EVE writes in the place of a value that it does not know.
const PLACEHOLDERS = {tls: ["version", "UNDETERMINED"], smb: ["dialect", "unknown"]};

const listOf = value => Array.isArray(value) ? value.filter(isObject) : [];
const momentOf = event => Date.parse(plain(event.timestamp));
const after = (sign, value) => plain(value) && `${sign} ${plain(value)}`;
const measured = (value, noun) => typeof value === "number" ? counted(value, noun) : "";

function forgetPlaceholders(event) {
  for (const [type, [name, placeholder]] of Object.entries(PLACEHOLDERS))
    if (event[type]?.[name] === placeholder) delete event[type][name];
  if (event.app_proto === "failed") delete event.app_proto;
}

const questionOf = dns => dns.queries?.[0] ?? dns.query?.[0] ?? dns;

function dnsGist(dns) {
  const question = questionOf(dns);
  const answers = dns.answers ? listOf(dns.answers).map(answer => answer.rdata) :
    [dns.rdata, ...Object.values(isObject(dns.grouped) ? dns.grouped : {}).flat()];
  const isResponse = dns.type === "response" || dns.type === "answer";
  const outcome = joined(dns.rcode === "NOERROR" ? "" : dns.rcode, ...answers.slice(0, MOST_FIELDS));
  return joined(question.rrtype, question.rrname, after("→", outcome || (isResponse ? "no answer" : "")));
}

function trafficOf(flow) {
  const side = way => {
    const amounts = joinedBy(", ", measured(flow?.[`pkts_to${way}`], "packet"), measured(flow?.[`bytes_to${way}`], "byte"));
    return amounts && `${amounts} to the ${way}`;
  };
  return joinedBy("; ", side("server"), side("client"));
}

const GISTS = {
  http: http => joined(http.http_method, plain(http.hostname) + plain(http.url), after("→", http.status)),
  dns: dnsGist,
  mdns: dnsGist,
  tls: tls => joined(tls.version, tls.sni, tls.subject),
  quic: quic => joined(quic.sni),
  ssh: ssh => joined(ssh.client?.software_version, ssh.server?.software_version),
  smtp: smtp => joined(smtp.mail_from ?? smtp.helo, after("→", [smtp.rcpt_to].flat().map(plain).join(" "))),
  smb: smb => joined(plain(smb.command).replace(/^SMB\d_COMMAND_/, ""), smb.share, smb.named_pipe, smb.filename,
    joinedBy("\\", smb.ntlmssp?.domain, smb.ntlmssp?.user), smb.status === "STATUS_SUCCESS" ? "" : after("→", smb.status)),
  ftp: ftp => joined(ftp.command, ftp.command_data, after("→", [ftp.completion_code].flat().map(plain).join(" "))),
  nfs: nfs => joined(nfs.procedure, nfs.filename, nfs.status === "OK" ? "" : after("→", nfs.status)),
  sip: sip => joined(sip.request_line, sip.response_line),
  fileinfo: file => joinedBy(" · ", file.filename, measured(file.size, "byte")),
  anomaly: anomaly => joined(anomaly.event),
  alert: alert => joined(alert.signature),
  flow: flow => joined(flow.state, trafficOf(flow)),
};

// A type without a gist of its own shows its first texts.
function gist(event, type) {
  if (!Object.hasOwn(event, type) || !isObject(event[type])) return "";
  if (Object.hasOwn(GISTS, type)) return GISTS[type](event[type]);
  const texts = flatten(event[type], "").map(([, value]) => value).filter(value => typeof value === "string");
  return joined(...texts.slice(0, MOST_GIST_VALUES));
}

const protocolOf = event => joined(event.proto, event.app_proto);

// The member in which an alert describes its transaction.
function applicationOf(event) {
  return [plain(event.app_proto).replace("-", "_"), "http", "dns", "tls", "quic", "ssh", "smtp", "smb"]
    .find(type => Object.hasOwn(event, type) && isObject(event[type])) ?? "";
}

function flatten(value, name) {
  if (!isObject(value)) return [[name, value]];
  if (Array.isArray(value) && !value.some(isObject)) return [[name, value.join(", ")]];
  return Object.entries(value).flatMap(([key, member]) => flatten(member, name ? `${name}.${key}` : key));
}

function fieldsOf(value) {
  const fields = flatten(value, ""), excess = fields.length - MOST_FIELDS;
  return facts([...fields.slice(0, MOST_FIELDS), ["…", excess > 0 ? `and ${counted(excess, "field")}` : ""]]);
}
