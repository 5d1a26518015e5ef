// The model's diagram, the profile and the config.

function modelSection([{diagram}]) {
  if (!diagram) return null;
  const svg = new DOMParser().parseFromString(diagram, "image/svg+xml").documentElement;
  return el("div.card",
    el("div.scroll.diagram", {tabindex: 0, role: "img", "aria-label": "The model’s layers"}, svg));
}

function profileSection([{profile}]) {
  if (!profile) return null;
  const milliseconds = (seconds) => (1000 * seconds).toFixed(profile.step.seconds < 0.01 ? 3 : 2);
  const rate = (title, key) => ({
    title,
    style: ".number",
    falling: true,
    value: (row) => row[key],
    cell: (row) => (row[key] ? number(row[key] / 1e9, 3) : null)
  });
  const figures = [
    {
      title: "ms",
      style: ".number",
      falling: true,
      value: (row) => row.seconds,
      cell: (row) => milliseconds(row.seconds)
    },
    {...shareColumn("Of the step", (row) => row.share_of_step), falling: true},
    rate("GFLOP/s", "flops_per_sec"),
    rate("GB/s", "bytes_per_sec"),
  ];
  const words = (...keys) =>
    keys.map((key) => ({title: key[0].toUpperCase() + key.slice(1), value: (row) => row[key]}));
  const stages = profile.stages.filter((stage) => stage.share_of_step >= 0.0005);
  const speed =
    `${milliseconds(profile.step.seconds)} ms a step, ${number(profile.samples_per_sec)} samples/s`;
  const [peak, planned] = [profile.memory.peak_bytes, profile.memory.planned_bytes].map(bytes);
  const memory = `${peak} of memory at most, of ${planned} planned`;
  const steps = `Steps ${integer(profile.first_step)} to ${integer(profile.last_step)}`;
  return [
    note(`${steps} on ${profile.device}: ${speed}; ${memory}.`),
    card("Stages", null, el("div.stack", stages.map((stage, i) => el("div", {
      title: stage.stage,
      style: {flexGrow: 1000 * stage.share_of_step, background: seriesColour(i)}
    }))),
      el("div.legend",
        stages.map((stage, i) => el("span", swatch(seriesColour(i)), `${stage.stage} `,
                     el("b", percent(stage.share_of_step)))))),
    card("Slowest layers", null,
      table([...words("layer", "type"), ...figures], profile.layers, figures[0])),
    folded("Slowest kernels", profile.kernels.length,
      () => el("div.card",
        table([...words("kernel", "stage"), ...figures, ...words("shapes")], profile.kernels,
          figures[0]))),
  ];
}

// Every node of a config, in order. A branch has no `text`.
function configLines(pairs, above = []) {
  return pairs.flatMap(([name, value]) => {
    const path = [...above, name];
    const line = {name, key: path.join("."), top: path[0], depth: above.length};
    return Array.isArray(value) ? [line, ...configLines(value, path)] : [{...line, text: value}];
  });
}

// The groups `callback` and `logger` compose into settings of other names.
function typedKeys(run) {
  return run.overrides.flatMap(
    ({key, text}) => (["callback", "logger"].includes(key)
        ? (text.split("=")[1]?.match(/\w+/g) ?? []).map((name) => `${key}s.${name}`)
        : [key]));
}

const isWithin = (key, outer) => key === outer || key.startsWith(`${outer}.`);

// A component's name joins the line above it.
function shortened(lines) {
  const isName = (line, i) => line?.name === "_target_" && lines[i - 1]?.depth === line.depth - 1;
  return lines
    .map((line, i) => (isName(lines[i + 1], i + 1)
             ? {...line, key: lines[i + 1].key, text: el("b", lines[i + 1].text)}
             : line))
    .filter((_, i) => !isName(lines[i], i));
}

function configTree(lines, typed) {
  const row = ({name, key, depth, text}) =>
    el(typed.some((outer) => isWithin(key, outer)) ? "div.typed" : "div",
      {style: {paddingLeft: `calc(6px + ${2 * depth}ch)`}}, el("span.muted", `${name}: `), text);
  const blocks = [...groupBy(shortened(lines), (line) => line.top).values()];
  return el("div.config.mono",
    blocks.map((block) => el(
                 "div", {style: {breakInside: block.length > 20 ? "auto" : ""}}, block.map(row))));
}

const chips = (run) => run.overrides.map(({text}) => el("code.chip", text));

function configSection([run]) {
  if (!run.config) return null;
  return [
    el("div.row.controls", {style: {gap: "6px"}},
      el("span.muted",
        run.overrides.length ? "Overrides, marked below:" : "No overrides were typed."),
      chips(run)),
    el("div.card", configTree(configLines(run.config), typedKeys(run))),
  ];
}
