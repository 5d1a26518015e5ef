// The head of the page, and the tables that compare runs.

const STATUSES = ["running", "finished", "stopped", "failed", "killed", "pending"];
const MOST_SETTING_COLUMNS = 6;

// A page that its trainer keeps up to date is of a run under way, even where folders have no locks.
function statusOf({summary: {status}}) {
  return data.refresh ? "running" : STATUSES.includes(status) ? status : "unknown";
}

const isUnderWay = (run) => ["running", "pending"].includes(statusOf(run));
const statusMark = (run) => el(`span.status.${statusOf(run)}`, statusOf(run));
const experimentOf = (run) => run.settings.get("experiment_name")?.replace(/^null$/, "") || null;
const lastValue = (run, key) => run.lines.find((line) => line.key === key)?.curve.last[1];

// At the best step if the run has one, else the last.
function resultOf(run, key) {
  if (key.startsWith("test/")) return run.summary.test?.[key];
  if (key === run.summary.best?.monitor) return run.summary.best.value;
  return (key.startsWith("val/") ? run.at_best?.[key] : null) ?? lastValue(run, key);
}

// The monitored key comes first. The losses of single tasks come last, unless they repeat the sum,
// and the terms of a loss not at all.
function resultKeys(run) {
  const logged = run.lines.map((line) => line.key);
  const keys = [
    ...logged.filter((key) => key.startsWith("val/")), ...Object.keys(run.summary.test ?? {}),
    ...logged.filter((key) => key === "train/loss")
  ].filter((key) => !key.includes("/loss/"));
  const parts = keys.filter((key) => /\/.+\/loss$/.test(key));
  const differs = (key) => resultOf(run, key) !== resultOf(run, `${key.split("/")[0]}/loss`);
  return unique([
    run.summary.best?.monitor ?? [], keys.filter((key) => !parts.includes(key)), parts.filter(differs)
  ].flat());
}

function runTiles(run) {
  const tile = (name, value, remark) => el("div.tile", name, el("strong", value), remark);
  const {best, total_steps: total, finished_early: isEarly} = run.summary;
  const results = resultKeys(run).slice(0, 5).map((key) => {
    const atBest = best &&
      (key === best.monitor || key.startsWith("test/") ||
        (key.startsWith("val/") && run.at_best?.[key] != null));
    const step =
      atBest ? best.step : run.lines.find((line) => line.key === key)?.curve.last[0] ?? run.step;
    return tile(key, result(resultOf(run, key)),
      `${key === best?.monitor ? "best, " : ""}at step ${integer(step)}`);
  });
  const step = run.summary.step ?? run.step;
  if (!step) return null;
  const progress = [
    total > step && `of ${integer(total)}`, isEarly && "stopped early",
    run.epoch > 0 && `epoch ${integer(run.epoch)}`
  ];
  const speed =
    ["tokens", "samples"]
      .map((unit) => [unit, run.lines.find((line) => line.key === `${unit}_per_sec`)?.columns.mean])
      .find(([, means]) => means?.length);
  return el("div.tiles", results, tile("steps", integer(step), progress.filter(Boolean).join(", ")),
    run.step > 0 &&
      tile("time", duration(run.clock.last[1]),
        speed && `${number(speed[1].slice().sort()[speed[1].length >> 1], 3)} ${speed[0]}/s`));
}

function runHead(run) {
  const {recipe, hardware, error} = run.summary;
  const facts = [
    recipe?.start_time_us > 0 && `started ${date(recipe.start_time_us / 1e6)}`,
    hardware?.device,
    hardware?.ranks > 1 && `${hardware.ranks} ranks`,
    hardware?.cpu,
    isUnderWay(run) && `as of ${date(data.date)}`,
  ];
  return {
    title: experimentOf(run) ?? run.name,
    mark: statusMark(run),
    body: [
      el("p.muted", el("code", run.folder), facts.filter(Boolean).map((fact) => ` · ${fact}`)),
      error &&
        el("div.card.failure", el("h3.bad", "The run failed"), el("pre", {tabindex: 0}, error)),
      runTiles(run)
    ],
  };
}

function comparisonHead() {
  const experiments = unique(runs.map(experimentOf));
  const counts = [...groupBy(runs, statusOf)].map(
    ([status, own]) => el(`span.status.${status}`, `${own.length} ${status}`));
  const what = data.title ? `${data.title} of ${plural(runs.length, "job")}`
                          : `Comparison of ${plural(runs.length, "run")}`;
  const isOne = experiments.length === 1 && experiments[0];
  return {
    title: isOne || what,
    mark: counts,
    body: el("p.muted",
      [isOne && what, commonFolder && el("code", commonFolder)]
        .filter(Boolean)
        .flatMap((part) => [" · ", part])
        .slice(1))
  };
}

// The typed ones first, and without those that only follow another of their name, as optimizer.lr.
function differingKeys() {
  const typed = runs.flatMap(typedKeys);
  const valuesOf = (key) => runs.map((run) => run.settings.get(key));
  const keys = unique(runs.flatMap((run) => [...run.settings.keys()]))
    .filter((key) => !["run_dir", "results_dir"].includes(key) && unique(valuesOf(key)).length > 1)
    .sort((a, b) => typed.includes(b) - typed.includes(a));
  const groups = groupBy(keys, (key) => JSON.stringify([key.split(".").at(-1), valuesOf(key)]));
  return [...groups.values()].flatMap((alike) =>
    (typed.includes(alike[0]) ? alike.filter((key) => typed.includes(key)) : alike));
}

function resultColumns() {
  const rule = runs.find((run) => run.summary.best)?.summary.best;
  return unique([rule?.monitor ?? [], ...runs.map(resultKeys)].flat()).slice(0, 8).map((key) => {
    const value = (run) => resultOf(run, key);
    const falling = key === rule?.monitor && rule.mode === "max";
    const best = key === rule?.monitor &&
      Math[falling ? "max" : "min"](...runs.map(value).filter(Number.isFinite));
    const cell = (run) => (value(run) === undefined
        ? null
        : el(value(run) === best ? "span.best" : "span", result(value(run))));
    return {title: key, style: ".number", falling, value, cell};
  });
}

function runsSection() {
  const results = resultColumns();
  const keys = differingKeys();
  const settings = keys.slice(0, keys.length > MOST_SETTING_COLUMNS ? 3 : keys.length);
  const columns = [
    {title: "Run", value: (run) => run.id, cell: (run) => runToggle(run, run.id)},
    ...settings.map((key) => ({title: key, style: ".mono", value: (run) => run.settings.get(key)})),
    ...results,
    {
      title: "Steps",
      style: ".number",
      value: (run) => run.step,
      cell: ({step, summary}) => integer(summary.step ?? step) +
        (summary.total_steps > (summary.step ?? step) ? ` of ${integer(summary.total_steps)}` : "")
    },
    {
      title: "Time",
      style: ".number",
      value: (run) => run.clock.last[1],
      cell: (run) => (run.step ? duration(run.clock.last[1]) : null)
    },
    {
      title: "Status",
      value: statusOf,
      cell: (run) => el("span", {title: run.summary.error}, statusMark(run))
    },
  ];
  const list = table(columns, runs, results[0]);
  function showFirst(count) {
    const first = [...list.querySelectorAll("label")].slice(0, count).map((label) => label.title);
    showRuns(runs, false);
    showRuns(runs.filter((run) => first.includes(run.folder)), true);
  }
  const buttons = [["all", runs.length], ["the first 5", 5], ["none", 0]]
    .filter(([, count], i) => !i || count < runs.length)
    .map(([name, count]) => el("button", {onclick: () => showFirst(count)}, name));
  const hint = "Validation values are those of each run’s best step, if it has one.";
  return [
    el("div.row.controls", el("div.row", "Show\u00a0", buttons), el("span.muted.small", hint)),
    el("div.card", list),
  ];
}

function settingsSection() {
  const keys = differingKeys();
  const shared = runs.find((run) => run.config);
  if (!shared) return null;
  const lines = configLines(shared.config);
  const same = lines.filter(({key, text}) => text != null &&
      runs.every((run) => !run.config || run.settings.get(key) === text));
  const kept = lines.filter((line) => same.some(({key}) => isWithin(key, line.key)));
  const column = (title, value) => ({title, style: ".mono", value});
  const columns = [
    column("Setting", (key) => key),
    ...runs.map((run) => column([swatch(run.colour), run.id], (key) => run.settings.get(key))),
  ];
  const few = keys.length ? `differ in ${keys.join(", ")}` : "have the same settings";
  return [
    keys.length > MOST_SETTING_COLUMNS
      ? card("Settings that differ", null, table(columns, keys))
      : note(`The runs ${few}.`),
    folded("Settings that all share", same.length,
      () => el("div.card", configTree(kept, typedKeys(shared)))),
  ];
}
