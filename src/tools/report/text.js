// Formatting and elements. Text from logs enters the page only through element() and say(), as
// text nodes. The build joins the scripts, this one first.
"use strict";

const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];
// Control characters, and those that hide or reorder text.
const UNSEEN = /[\0-\t\v-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

const byId = id => document.getElementById(id);
const count = number => Number(number).toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const clock = seconds => new Date(seconds * 1000).toISOString().slice(0, -5).replace("T", " ");
const isObject = value => typeof value === "object" && value !== null;
const plain = value => isObject(value) ? JSON.stringify(value) : String(value ?? "");
const joinedBy = (separator, ...parts) => parts.map(plain).filter(Boolean).join(separator);
const joined = (...parts) => joinedBy(" ", ...parts);

function visible(text) {
  return text.replace(UNSEEN, character => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(code < 256 ? 2 : 4, "0");
  });
}

function roughDuration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size || size === 1);
  return counted(Math.round(seconds / size), unit);
}

function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds % size === 0);
  return counted(seconds / size, unit);
}

// EVE writes IPv6 addresses in full.
function shortAddress(address) {
  if (!/^([0-9a-f]{4}:){7}[0-9a-f]{4}$/.test(address)) return address;
  return new URL(`http://[${address}]`).hostname.slice(1, -1);
}

function endpoint(event, end) {
  const address = shortAddress(plain(event[`${end}_ip`])), port = plain(event[`${end}_port`]);
  return !port ? address : address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}

function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  node.append(...children.map(child => child instanceof Node ? child : visible(plain(child))));
  return node;
}

function button(kind, action, pressed, ...children) {
  const node = element(`button.${kind}`, ...children);
  node.onclick = action;
  if (pressed !== null) node.setAttribute("aria-pressed", pressed);
  return node;
}

const say = (id, text) => { byId(id).textContent = visible(text); };
const dot = level => element(`i.dot.level${level}`);
const titled = node => Object.assign(node, {title: node.textContent});
const figure = text => element("span.number", text);
const facts = pairs => element("dl.facts", ...pairs.filter(([, value]) => value instanceof Node || plain(value))
  .flatMap(([name, value]) => [element("dt", name), element("dd", value)]));

function meter(share, kind = "i") {
  const fill = element(kind);
  fill.style.width = `${100 * share}%`;
  return element("span.meter", fill);
}
