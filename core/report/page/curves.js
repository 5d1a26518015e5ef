// Sorts the runs' curves into charts, and gives them their controls.

const splitOf = (key) => key.match(/^(train|val)\//)?.[1];
const isLayerKey = (key) => !splitOf(key) && key.split("/").length > 2;
const hasWords = (key, words) =>
  words.toLowerCase().split(/\s+/).every((word) => key.toLowerCase().includes(word));
const keyFilter = (value, refill) => el("input", {
  type: "search",
  placeholder: "Filter keys",
  "aria-label": "Filter keys",
  value,
  oninput: (event) => refill(event.target.value)
});

// One run's train and val share a chart, and so do all its layers' values of one statistic.
function chartTitle(key) {
  if (comparing) return key;
  return isLayerKey(key) ? key.replace(/\/.*\//, "/*/") : key.replace(/^(train|val)\//, "");
}

function tracesOf(lines) {
  return lines.map((line, i) => {
    if (comparing) return {line, name: line.run.name, colour: line.run.colour};
    if (!isLayerKey(line.key))
      return {line, name: line.key, colour: seriesColour(splitOf(line.key) === "val" ? 1 : 0)};
    const colour = lines.length > 8 ? rampColour(i / (lines.length - 1)) : seriesColour(i);
    return {line, name: line.key.split("/").slice(1, -1).join("/"), colour};
  });
}

function legend(traces) {
  const entry = ({line, name, colour}) =>
    el("span", swatch(colour), name, " ", el("b", number(line.curve.last[1])));
  if (traces.length <= 8) return el("div.legend", traces.map(entry));
  return el("div.legend", entry(traces[0]), `… ${traces.length - 2} more …`, entry(traces.at(-1)));
}

function chartCard([title, lines]) {
  const traces = tracesOf(lines);
  const chart = new Chart(title, traces);
  const log = el("button", {
    "aria-pressed": chart.isLog,
    "aria-label": `Log scale for ${title}`,
    onclick() {
      view.logs = setMember(view.logs, title, !view.logs.includes(title));
      log.ariaPressed = chart.isLog;
      chart.draw();
    },
  },
    "log");
  const isBroken = lines.some((line) => line.curve.broken);
  return card(title, log, chart.canvas, !comparing && legend(traces),
    isBroken && el("div.legend.bad", "× marks values that are not finite"));
}

// What is monitored and the loss come first, then what is validated, trained, or neither.
function chartRank([title, lines]) {
  if (/^((train|val)\/)?loss$/.test(title)) return 0;
  if (lines.some((line) => line.key === line.run.summary.best?.monitor)) return -1;
  const splits = lines.map((line) => splitOf(line.key));
  return splits.includes("val") ? 1 : splits.includes("train") ? 2 : title === "lr" ? 3 : 4;
}

// Its content is made when it is first opened.
function folded(name, count, make, isOpen) {
  const details = el("details", el("summary", name, el("span.muted", ` · ${count}`)));
  details.addEventListener("toggle", () => {
    view.open = setMember(view.open, name, details.open);
    if (details.open && details.children.length === 1) details.append(el("div", attempt(make)));
  });
  details.open = isOpen || view.open.includes(name);
  return details;
}

function chartGrids(lines) {
  const charts =
    [...groupBy(lines, (line) => chartTitle(line.key))].sort((a, b) => chartRank(a) - chartRank(b));
  const main = charts.filter(([, [line]]) => !isLayerKey(line.key));
  const families = groupBy(charts.filter((chart) => !main.includes(chart)),
    ([title]) => (comparing ? title.split("/")[0] : "Layers and tensors"));
  // The first stand in twos, as many as leave whole rows of three.
  const large = [2, 4, 6].find((count) => count >= main.length || (main.length - count) % 3 === 0);
  return [
    el("div.grid.halves", main.slice(0, large).map(chartCard)),
    main.length > large && paged(el("div.grid"), main.slice(large), chartCard),
    [...families].map(([name, own]) => folded(name, plural(own.length, "chart"),
                        () => paged(el(comparing ? "div.grid" : "div.grid.halves"), own, chartCard),
                        own.length <= 6)),
  ];
}

function curveControls(refill, hasManyKeys) {
  const smoothing = el("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.05,
    value: view.smoothing,
    oninput() {
      view.smoothing = smoothing.valueAsNumber;
      redraw();
    },
  });
  const axes = ["step", "time"].map((axis) => el("button", {
    onclick() {
      view.axis = axis;
      setZoom(null);
    },
  },
                                      axis));
  const filter = hasManyKeys && keyFilter(view.filter, refill);
  const reset = el("button", {onclick: () => setZoom(null)}, "Reset zoom");
  const hint = el("span.muted.small", "Drag across a chart to zoom");
  function update() {
    for (const button of axes) button.ariaPressed = button.textContent === view.axis;
    reset.hidden = !view.zoom;
    hint.hidden = !reset.hidden;
  }
  zoomListeners.push(update);
  update();
  return el("div.row.controls", el("label", "Smoothing", smoothing),
    el("div.row", {role: "group", "aria-label": "Horizontal axis"}, axes), filter, reset, hint);
}

const runBoxes = [];

function showRuns(some, isShown) {
  for (const run of some) view.hidden = setMember(view.hidden, run.folder, !isShown);
  for (const [run, box] of runBoxes) box.checked = !view.hidden.includes(run.folder);
  redraw();
}

function runToggle(run, text) {
  const box = el("input", {
    type: "checkbox",
    style: {accentColor: run.colour},
    onchange: () => showRuns([run], box.checked)
  });
  box.checked = !view.hidden.includes(run.folder);
  runBoxes.push([run, box]);
  return el("label.toggle", {title: run.folder}, box, text);
}

const runLegend = () => el("div.row.controls.small", runs.map((run) => runToggle(run, run.name)));

const linesOf = (wanted) => runs.flatMap((run) => run.lines.filter((line) => wanted(line.key)));

function curvesSection() {
  const lines = linesOf((key) => !key.startsWith("system/"));
  if (!lines.length)
    return empty(
      runs.some(isUnderWay) ? "Curves appear with the first logged step." : "No step was logged.");
  const hasManyKeys = unique(lines.map((line) => line.key)).length > 10;
  const charts = el("div");
  function refill(words) {
    view.filter = words;
    const matching = lines.filter((line) => hasWords(line.key, words));
    forgetPlots(charts);
    charts.replaceChildren(
      el("div", matching.length ? chartGrids(matching) : empty("No key has all those words.")));
  }
  refill(hasManyKeys ? view.filter : "");
  const elsewhere = comparing ? "A run’s own report has more." : "The run’s folder has them all.";
  const isCut = runs.some((run) => run.keys_left_out);
  return [
    curveControls(refill, hasManyKeys), comparing && runs.length <= 16 && runLegend(), charts,
    isCut && note(`Some keys are left out, to keep the page small. ${elsewhere}`)
  ];
}

function systemSection() {
  const charts = groupBy(
    linesOf((key) => key.startsWith("system/")), (line) => line.key.slice("system/".length));
  const hasCurve = [...charts.values()].flat().some((line) => line.columns.step.length > 1);
  return hasCurve &&
    el(charts.size % 3 ? "div.grid.halves.low" : "div.grid", [...charts].map(chartCard));
}
