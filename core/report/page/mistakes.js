// Confusion matrices, scores by class, and the worst samples.

const MATRIX_CLASSES = 20;

// Of many classes, those of the most frequent confusions.
function matrixClasses(classes, wrong) {
  if (classes.length <= MATRIX_CLASSES + 5) return classes.map((_, i) => i);
  return unique([...wrong.flatMap(([target, pred]) => [target, pred]), ...classes.keys()]).slice(0, MATRIX_CLASSES);
}

function countText(count) {
  const [size, suffix] = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([size]) => count >= size) ?? [1, ""];
  return count < 1000 ? String(count) : `${number(count / size, count < 10 * size ? 2 : 3)}${suffix}`.replace(/(\d\d)\.\d/, "$1");
}

// A cell is shaded by its share of the row: hits in blue, and confusions in red.
function matrix(classes, shown, countOf, totals) {
  const isLong = shown.some((i) => classes[i].length > 3);
  const cell = (target, pred) => {
    const count = countOf(target, pred);
    const share = count / totals[target] || 0;
    const depth = count && 6 + 84 * (target === pred ? share : Math.sqrt(share));
    const title = `${classes[target]} as ${classes[pred]}: ${integer(count)} (${percent(share)})`;
    const background = count ? `color-mix(in srgb, var(${target === pred ? "--busy" : "--bad"}) ${depth}%, var(--card))` : "var(--page)";
    return el("td", { title, style: { background, color: depth > 62 ? "var(--card)" : "" } }, count ? countText(count) : "");
  };
  return el("div.matrix-frame", el(shown.length > 12 ? "table.matrix.dense" : "table.matrix",
    el("thead", el("tr", el("th"), shown.map((i) => el("th", { scope: "col", title: classes[i] }, el(isLong ? "span.upright" : "span", classes[i]))))),
    el("tbody", shown.map((target) =>
      el("tr", el("th", { scope: "row", title: classes[target] }, classes[target]), shown.map((pred) => cell(target, pred)))))));
}

const shareColumn = (title, value) =>
  ({ title, style: ".number", value, cell: (row) => (value(row) == null ? null : [percent(value(row)), bar(value(row))]) });

function confusionCards(title, { classes, confusion }) {
  const counts = new Map(confusion.map(([target, pred, count]) => [target * classes.length + pred, count]));
  const countOf = (target, pred) => counts.get(target * classes.length + pred) ?? 0;
  const [totals, guesses] = [classes.map(() => 0), classes.map(() => 0)];
  for (const [target, pred, count] of confusion) {
    totals[target] += count;
    guesses[pred] += count;
  }
  const wrong = confusion.filter(([target, pred]) => target !== pred).sort((a, b) => b[2] - a[2]);
  const shown = matrixClasses(classes, wrong);
  const recall = shareColumn("Recall", (i) => countOf(i, i) / totals[i]);
  const present = [...classes.keys()].filter((i) => totals[i]).sort((a, b) => recall.value(a) - recall.value(b));
  const confusedWith = groupBy(wrong, ([target]) => target);
  const columns = [
    { title: "Class", value: (i) => classes[i] },
    { title: "Count", style: ".number", value: (i) => totals[i], cell: (i) => integer(totals[i]), falling: true },
    { title: "Precision", style: ".number", value: (i) => (guesses[i] ? countOf(i, i) / guesses[i] : null), cell: (i) => (guesses[i] ? percent(countOf(i, i) / guesses[i]) : null) },
    recall,
    { title: "Most taken for", value: (i) => classes[confusedWith.get(i)?.[0][1]] },
  ];
  const which = shown.length < classes.length ? `The ${shown.length} most confused of ${integer(classes.length)} classes. ` : "";
  return el("div.grid.halves",
    card(title, null, matrix(classes, shown, countOf, totals), el("div.legend", `${which}True classes run down, and predicted ones across.`)),
    card("By class", present.length > 200 && el("span.muted.small", "the 200 with the lowest recall"), table(columns, present.slice(0, 200), recall)));
}

function scoresCard(key, { classes, values }) {
  const score = shareColumn("Score", (i) => values[i]);
  return card(key, null, table([{ title: "Class", value: (i) => classes[i] }, score], [...classes.keys()], score));
}

// The thumbnails lie side by side in one picture, with gaps of two pixels.
function thumbnail({ picture, thumbnail: [height, width], worst }, i) {
  const style = { width: `${(100 * (worst.length * (width + 2) - 2)) / width}%`, left: `${(-100 * i * (width + 2)) / width}%` };
  return el("div.thumbnail", { style: { aspectRatio: `${width} / ${height}` } },
    el(width <= 64 ? "img.pixels" : "img", { src: picture, alt: "", style }));
}

function worstSamples(mistakes) {
  const { worst, classes } = mistakes;
  if (!worst.length) return null;
  const text = (values) => values.map((value) => (classes ? classes[value] : number(value, 5))).join(", ");
  const [hasValues, hasOdds] = [worst[0].target.length > 0, "pred_probability" in worst[0]];
  const errorText = ({ error }) => (classes ? percent(error) : number(error));
  const errorName = classes ? "Wrong" : "Error";
  const order = el("span.muted.small", hasOdds ? "least probability of the true class first" : "largest error first");
  if (mistakes.picture) {
    return card("Worst samples", order, el("div.gallery", worst.map((sample, i) =>
      el("figure", { title: sample.sample }, thumbnail(mistakes, i), el("figcaption",
        hasValues && el("div", el("span.muted", "true "), el("b", text(sample.target))),
        hasValues && el("div", el("span.muted", "got "), el("span.bad", text(sample.pred)), hasOdds && ` ${Math.round(100 * sample.pred_probability)}%`),
        !hasOdds && el("div", `${errorName} ${errorText(sample)}`),
        el("div.muted.clipped", { dir: "rtl", style: { textAlign: "left" } }, el("bdi", sample.sample.split("/").slice(-2).join("/"))))))));
  }
  const style = classes ? "" : ".number";
  const valueColumn = (title, key) => ({ title, style, value: (sample) => (classes ? text(sample[key]) : sample[key][0]), cell: (sample) => text(sample[key]) });
  return card("Worst samples", order, table([
    { title: "Sample", value: (sample) => sample.sample, cell: (sample) => el("span", { title: sample.sample }, sample.sample.split("/").slice(-2).join("/")) },
    ...(hasValues ? [valueColumn("True", "target"), valueColumn("Predicted", "pred")] : []),
    hasOdds ? shareColumn("Confidence", (sample) => sample.pred_probability)
      : { title: errorName, style: ".number", value: (sample) => sample.error, cell: errorText, falling: true },
  ], worst));
}

function mistakesSection([{ mistakes, summary }]) {
  const parts = [];
  if (mistakes) {
    const { step, samples, split, split_size: size, confusion } = mistakes;
    const hits = confusion && sum(confusion.map(([target, pred, count]) => (target === pred ? count : 0)));
    const all = confusion && sum(confusion.map((cell) => cell[2]));
    parts.push(
      note(`The weights of step ${integer(step)}, on ${samples < size ? `${integer(samples)} of the` : "all"} ${integer(size)} ${split === "val" ? "validation" : split} samples`,
        all ? `: ${integer(all - hits)} of ${plural(all, "label")} wrong (${percent(1 - hits / all)}).` : "."),
      confusion && confusionCards("Confusion matrix", mistakes), worstSamples(mistakes));
  }
  for (const [key, own] of Object.entries(summary.tables ?? {})) {
    const make = () => [own.confusion ? confusionCards(key, own) : scoresCard(key, own)];
    parts.push(folded(key, "as last measured", make, !mistakes));
  }
  return parts.length > 0 && parts;
}
