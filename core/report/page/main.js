// Names the runs, puts the sections together, and reloads the page of a run that is under way.

const folders = runs.map((run) => run.folder.split("/"));
const commonDepth = folders[0].findIndex(
  (part, i) => folders.some((other) => other[i] !== part || other.length === i + 1));
const commonFolder = folders[0].slice(0, commonDepth).join("/");

// As a task's only loss, or a loss's only term, repeats the sum that it is part of.
function repeatsSum(run, {key, step, mean}) {
  const sums = [key.match(/^(.*\/loss)\/[^/]+$/)?.[1], key.replace(/\/[^/]+\/loss$/, "/loss")];
  return run.curves.some((other) =>
      other.key !== key && sums.includes(other.key) && other.step === step && other.mean === mean);
}

function prepareRuns() {
  const telling = new Set(runs.flatMap((run) =>
      run.curves.filter((curve) => curve.key === run.summary?.best?.monitor ||
          !curve.key.includes("/loss") || !repeatsSum(run, curve)).map(({key}) => key)));
  runs.forEach((run, i) => {
    const {best} = (run.summary ??= {});
    if (typeof best?.monitor !== "string" || ![best.step, best.value].every(Number.isFinite))
      run.summary.best = null;
    run.id = run.name = folders[i].slice(commonDepth).join("/");
    run.colour = seriesColour(i);
    run.lines = run.curves.filter(({key}) => telling.has(key)).map((curve) => new Line(run, curve));
    run.settings = new Map(configLines(run.config ?? [])
                             .filter((line) => line.text != null)
                             .map((line) => [line.key, line.text]));
  });
  const keys = comparing ? differingKeys() : [];
  if (keys.length > 3) return;
  for (const run of runs)
    run.name = [
      run.id, ...keys.map((key) => `${key.split(".").at(-1)}=${run.settings.get(key) ?? "–"}`)
    ].join(" ");
}

function themeButton() {
  const other = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  return el("button", {
    "aria-label": "Switch between light and dark",
    onclick() {
      view.theme = other();
      applyTheme();
      redraw();
    },
  },
    "◐ Theme");
}

function buildPage() {
  const parts = comparing ? {
    Runs: runsSection,
    Curves: curvesSection,
    Samples: samplesSection,
    System: systemSection,
    Settings: settingsSection
  }
                          : {
                              Curves: curvesSection,
                              Samples: samplesSection,
                              Mistakes: mistakesSection,
                              Histograms: histogramsSection,
                              Model: modelSection,
                              Profile: profileSection,
                              System: systemSection,
                              Config: configSection
                            };
  const sections = Object.entries(parts).map(([name, make]) => [name, attempt(make)]).filter(([,
    content]) => content);
  const head = attempt(() => (comparing ? comparisonHead() : runHead(runs[0])));
  const {title, mark, body} = head instanceof Node ? {title: runs[0].name, body: head} : head;
  document.title = `${title} · kiln`;
  document.body.append(
    el("header", el("div.row", el("h1", title), mark, themeButton()), body),
    el("nav", el("div", sections.map(([name]) => el("a", {href: `#${name.toLowerCase()}`}, name)))),
    el("main", sections.map(([name,
      content]) => el("section", {id: name.toLowerCase()}, el("h2", name), content))),
    el("footer", `Written by kiln ${data.version} on ${date(data.date)}.`), tip);
}

// It waits for a reader who is busy, and gives up on a run that has been silent for an hour.
function followRun() {
  let touched = 0;
  for (const type of ["pointermove", "pointerdown", "keydown", "scroll"])
    addEventListener(type, () => (touched = Date.now()), {passive: true});
  if (Date.now() / 1000 > data.date + 10 * data.refresh + 3600) return;
  setInterval(() => {
    if (Date.now() > touched + 15000 && !document.hidden && getSelection().isCollapsed)
      location.reload();
  }, 1000 * Math.max(data.refresh, 10));
}

applyTheme();
prepareRuns();
buildPage();
addEventListener("resize", redraw);
addEventListener("scroll", () => (tip.hidden = true), {passive: true});
addEventListener(
  "beforeprint", () => document.querySelectorAll("canvas").forEach((canvas) => canvas.plot.draw()));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  applyTheme();
  redraw();
});
if (data.refresh) followRun();
