// The data, the reader's choices, and the helpers that every part of the page uses. The Makefile
// joins these files into one module. Users' text enters the page only as text nodes and attributes.

// Its objects have no prototype, so that `el` cannot take one from a run's files for attributes.
const data = JSON.parse(document.getElementById("data").textContent,
  (_, value) => (value && typeof value === "object" && !Array.isArray(value)
      ? Object.setPrototypeOf(value, null)
      : value));
const runs = data.runs;
const comparing = runs.length > 1;

// What the reader has chosen. It outlives the reloads of a run that is under way.
const view = {
  smoothing: 0.3,
  axis: "step",
  zoom: null,
  filter: "",
  theme: null,
  logs: [],   // the charts whose scale is not the one that they start with
  hidden: [], // runs, by their folders
  open: [],   // parts that can be folded
};
const viewName = `kiln ${location.pathname}`;
try {
  Object.assign(view, JSON.parse(sessionStorage.getItem(viewName)));
  addEventListener("pagehide", () => sessionStorage.setItem(viewName, JSON.stringify(view)));
} catch {
  // A sandboxed frame has no storage.
}

function setMember(list, item, isMember) {
  return list.filter((other) => other !== item).concat(isMember ? [item] : []);
}

// el("td.number", { title: "…" }, "3.5"). Children may be lists; false and null ones are left out.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on"))
      node.addEventListener(key.slice(2), value);
    else if (key === "style")
      Object.assign(node.style, value);
    else if (value != null)
      node.setAttribute(key, value);
  }
  node.append(...children.flat(3).filter((child) => child != null && child !== false));
  return node;
}

const card = (title, extras, ...body) =>
  el("div.card", el("div.row", el("h3.grow", title), extras), body);
const note = (...text) => el("p.muted", text);
const empty = (text) => el("div.empty", text);
const swatch = (colour) => el("span.swatch", {style: {background: colour}});
const bar = (share) => el("span.bar", el("span", {style: {width: `${100 * clamp(share, 0, 1)}%`}}));

// A damaged file costs only the part that shows it.
function attempt(make) {
  try {
    return make(runs);
  } catch (error) {
    console.warn(error);
    return empty("This part cannot be shown: a file of the run is damaged.");
  }
}

// Shows the items a page at a time.
function paged(container, items, make, size = 24) {
  let shown = 0;
  const more = el("button.more", {onclick: showMore});
  function showMore() {
    container.append(...items.slice(shown, (shown += size)).map(make));
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${integer(items.length - shown)} left)`;
  }
  showMore();
  return [container, more];
}

// A column has a `title`, the `value` of a row by which it sorts, and optionally the `cell` to
// show.
function table(columns, rows, sortedBy) {
  const lines = rows.map((row) => ({
    row,
    node: el("tr", columns.map((column) => {
      const content = (column.cell ?? column.value)(row) ?? "–";
      return el(`td${column.style ?? ""}`, {title: content.length > 30 ? content : null}, content);
    })),
  }));
  const body = el("tbody", lines.map((line) => line.node));
  const heads =
    columns.map((column) => el(`th${column.style?.includes("number") ? ".number" : ""}`,
                  {scope: "col"}, el("button", {onclick: () => sort(column)}, column.title)));
  function sort(column) {
    const head = heads[columns.indexOf(column)];
    const falling = head.ariaSort ? head.ariaSort === "ascending" : column.falling;
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = falling ? "descending" : "ascending";
    lines.sort((first, second) => {
      const [a, b] = [column.value(first.row), column.value(second.row)];
      if (a == null || b == null) return (a == null) - (b == null);
      const order = isNaN(a - b) ? String(a).localeCompare(b, "en", {numeric: true}) : a - b;
      return falling ? -order : order;
    });
    body.append(...lines.map((line) => line.node));
  }
  if (sortedBy) sort(sortedBy);
  return el("div.scroll", {tabindex: 0}, el("table", el("thead", el("tr", heads)), body));
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const unique = (values) => [...new Set(values)];
const numbers = (text) => Float64Array.from(text ? text.split(",") : [], Number);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

// The first index whose value is at least `x`, in rising values.
function search(values, x) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < x)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

function nearest(values, x) {
  const after = Math.min(search(values, x), values.length - 1);
  return after > 0 && x - values[after - 1] < values[after] - x ? after - 1 : after;
}

const integer = (value) => Math.round(value).toLocaleString("en-US");
const plural = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "NaN";
  const size = Math.abs(value);
  if (size >= 1e4 && size < 1e9) return integer(value);
  const rounded = Number(value.toPrecision(digits));
  const isPlain = !size || (size >= 1e-4 && size < 1e4);
  return (isPlain ? String(rounded) : rounded.toExponential().replace("+", "")).replace(/^-/, "−");
}

function abbreviated(value, digits) {
  const [size, suffix] =
    [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([least]) => Math.abs(value) >= least) ?? [1, ""];
  return number(value / size, digits) + suffix;
}

// With its zeros, so that a column lines up.
const result = (value) =>
  (Math.abs(value) >= 1e-4 && Math.abs(value) < 999 ? value.toPrecision(4).replace("-", "−")
                                                    : number(value));

function duration(seconds) {
  if (seconds < 59.5) return `${number(seconds, seconds < 10 ? 2 : 3)} s`;
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const whole = Math.round(seconds);
  const first = units.findIndex(([size]) => whole >= size);
  const [[large, largeName], [small, smallName]] = units.slice(first);
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
}

function bytes(count) {
  const power = clamp(Math.floor(Math.log2(count) / 10), 0, 4);
  return `${number(count / 1024 ** power, 3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const date = (seconds) =>
  new Date(seconds * 1000).toLocaleString("en-GB", {dateStyle: "medium", timeStyle: "short"});

const theme = {};

// Colours are CSS values, so that a change of theme moves them; `paint` resolves one for a canvas.
function seriesColour(index) {
  return index < 10 ? `var(--series-${index})`
                    : `hsl(${(index * 137.5) % 360} 55% var(--lightness))`;
}

const rampColour = (share) => `hsl(${260 - 240 * share} 62% var(--lightness))`;

function paint(colour) {
  return colour.replace(/var\((.*?)\)/g,
    (_, name) =>
      (theme[name] ??= getComputedStyle(document.documentElement).getPropertyValue(name)));
}

function applyTheme() {
  const root = document.documentElement;
  root.dataset.theme =
    view.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  for (const name in theme) delete theme[name];
  paint("var(--series)")
    .trim()
    .split(" ")
    .forEach((colour, i) => root.style.setProperty(`--series-${i}`, colour));
}

const tip = el("div.tip", {role: "status", hidden: ""});

// Beside a place in the window, and within it.
function showTip(x, y, ...content) {
  tip.replaceChildren(...content);
  tip.hidden = false;
  tip.style.left = "0";
  const {width, height} = tip.getBoundingClientRect();
  const left = x + 16 + width < document.documentElement.clientWidth ? x + 16 : x - 16 - width;
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top =
    `${clamp(left < 4 ? y - height - 28 : y - height / 2, 4, innerHeight - height - 4)}px`;
}
