// Confusion matrices, scores by class, and the worst samples.

const MATRIX_CLASSES = 20;

// Of many classes, those of the most frequent confusions.
function matrixClasses(classes, wrong) {
  if (classes.length <= MATRIX_CLASSES + 5) return classes.map((_, i) => i);
  const confused = wrong.flatMap(([target, pred]) => [target, pred]);
  return unique([...confused, ...classes.keys()]).slice(0, MATRIX_CLASSES);
}

// A cell is shaded by its share of the row: hits in blue, and confusions in red.
function matrix(classes, shown, countOf, totals) {
  const isLong = shown.some((i) => classes[i].length > 3);
  const cell = (target, pred) => {
    const count = countOf(target, pred);
    const share = count / totals[target] || 0;
    const depth = count && 6 + 84 * (target === pred ? share : Math.sqrt(share));
    const title = `${classes[target]} as ${classes[pred]}: ${integer(count)} (${percent(share)})`;
    const background = count
      ? `color-mix(in srgb, var(${target === pred ? "--busy" : "--bad"}) ${depth}%, var(--card))`
      : "var(--page)";
    return el("td", {title, style: {background, color: depth > 62 ? "var(--card)" : ""}},
      count ? abbreviated(count, count < 1000 ? 3 : 2) : "");
  };
  const top = (i) => el("th", {scope: "col", title: classes[i]},
    el(isLong ? "span.upright" : "span", classes[i]));
  const row = (i) => el("tr", el("th", {scope: "row", title: classes[i]}, classes[i]),
    shown.map((pred) => cell(i, pred)));
  return el("div.matrix-frame", el(shown.length > 12 ? "table.matrix.dense" : "table.matrix",
    el("thead", el("tr", el("th"), shown.map(top))), el("tbody", shown.map(row))));
}

const shareColumn = (title, value) => ({
  title,
  style: ".number",
  value,
  cell: (row) => (value(row) == null ? null : [percent(value(row)), bar(value(row))])
});

function confusionCards(title, {classes, confusion}) {
  const counts =
    new Map(confusion.map(([target, pred, count]) => [target * classes.length + pred, count]));
  const countOf = (target, pred) => counts.get(target * classes.length + pred) ?? 0;
  const [totals, guesses] = [classes.map(() => 0), classes.map(() => 0)];
  for (const [target, pred, count] of confusion) {
    totals[target] += count;
    guesses[pred] += count;
  }
  const wrong = confusion.filter(([target, pred]) => target !== pred).sort((a, b) => b[2] - a[2]);
  const shown = matrixClasses(classes, wrong);
  const recall = shareColumn("Recall", (i) => countOf(i, i) / totals[i]);
  const present =
    [...classes.keys()].filter((i) => totals[i]).sort((a, b) => recall.value(a) - recall.value(b));
  const confusedWith = groupBy(wrong, ([target]) => target);
  const columns = [
    {title: "Class", value: (i) => classes[i]},
    {
      title: "Count",
      style: ".number",
      value: (i) => totals[i],
      cell: (i) => integer(totals[i]),
      falling: true
    },
    {
      title: "Precision",
      style: ".number",
      value: (i) => (guesses[i] ? countOf(i, i) / guesses[i] : null),
      cell: (i) => (guesses[i] ? percent(countOf(i, i) / guesses[i]) : null)
    },
    recall,
    {title: "Most taken for", value: (i) => classes[confusedWith.get(i)?.[0][1]]},
  ];
  const which = shown.length < classes.length
    ? `The ${shown.length} most confused of ${integer(classes.length)} classes. `
    : "";
  return el("div.grid.halves",
    card(title, null, matrix(classes, shown, countOf, totals),
      el("div.legend", `${which}True classes run down, and predicted ones across.`)),
    card("By class",
      present.length > 200 && el("span.muted.small", "the 200 with the lowest recall"),
      table(columns, present.slice(0, 200), recall)));
}

function scoresCard(key, {classes, values}) {
  const score = shareColumn("Score", (i) => values[i]);
  return card(key, null,
    table([{title: "Class", value: (i) => classes[i]}, score], [...classes.keys()], score));
}

// The thumbnails lie side by side in one picture, with gaps of two pixels.
function thumbnail({picture, thumbnail: [height, width], worst}, i) {
  const style = {
    width: `${(100 * (worst.length * (width + 2) - 2)) / width}%`,
    left: `${(-100 * i * (width + 2)) / width}%`
  };
  return el("div.thumbnail", {style: {aspectRatio: `${width} / ${height}`}},
    el(width <= 64 ? "img.pixels" : "img", {src: picture, alt: "", style}));
}

const valuesText = ({classes}, values) =>
  values.map((value) => (classes ? classes[value] : number(value, 5))).join(", ");
const errorName = ({classes}) => (classes ? "Wrong" : "Error");
const errorText = ({classes}, {error}) => (classes ? percent(error) : number(error));
const shortName = ({sample}) => sample.split("/").slice(-2).join("/");
const hasOdds = (sample) => "pred_probability" in sample;

function worstFigure(mistakes, sample, i) {
  const [target, pred] = [valuesText(mistakes, sample.target), valuesText(mistakes, sample.pred)];
  const odds = hasOdds(sample) && ` ${Math.round(100 * sample.pred_probability)}%`;
  const caption = el("figcaption",
    sample.target.length > 0 && [
      el("div", el("span.muted", "true "), el("b", target)),
      el("div", el("span.muted", "got "), el("span.bad", pred), odds),
    ],
    !odds && el("div", `${errorName(mistakes)} ${errorText(mistakes, sample)}`),
    el("div.muted.clipped", {dir: "rtl"}, el("bdi", shortName(sample))));
  return el("figure", {title: sample.sample}, thumbnail(mistakes, i), caption);
}

function worstTable(mistakes) {
  const {worst, classes} = mistakes;
  const name = {
    title: "Sample",
    value: (sample) => sample.sample,
    cell: (sample) => el("span", {title: sample.sample}, shortName(sample)),
  };
  const values = [["True", "target"], ["Predicted", "pred"]].map(([title, key]) => ({
    title,
    style: classes ? "" : ".number",
    value: (sample) => (classes ? classes[sample[key][0]] : sample[key][0]),
    cell: (sample) => valuesText(mistakes, sample[key]),
  }));
  const confidence = shareColumn("Confidence", (sample) => sample.pred_probability);
  const error = {
    title: errorName(mistakes),
    style: ".number",
    value: (sample) => sample.error,
    cell: (sample) => errorText(mistakes, sample),
    falling: true,
  };
  const last = hasOdds(worst[0]) ? confidence : error;
  return table(worst[0].target.length ? [name, ...values, last] : [name, last], worst);
}

function worstSamples(mistakes) {
  const {worst, picture} = mistakes;
  if (!worst.length) return null;
  const order = hasOdds(worst[0]) ? "highest loss first" : "largest error first";
  const gallery = () => el("div.gallery", worst.map((each, i) => worstFigure(mistakes, each, i)));
  return card("Worst samples", el("span.muted.small", order),
    picture ? gallery() : worstTable(mistakes));
}

function mistakesNote({step, samples, split, split_size: size, confusion = []}) {
  const count = (cells) => sum(cells.map((cell) => cell[2]));
  const [all, wrong] = [count(confusion), count(confusion.filter((cell) => cell[0] !== cell[1]))];
  const some = samples < size ? `${integer(samples)} of the` : "all";
  const which = `${some} ${integer(size)} ${split === "val" ? "validation" : split} samples`;
  const score = `${integer(wrong)} of ${plural(all, "label")} wrong (${percent(wrong / all)})`;
  return note(`The weights of step ${integer(step)}, on ${which}`, all > 0 && `: ${score}`, ".");
}

function mistakesSection([{mistakes, summary}]) {
  const parts = [];
  if (mistakes) parts.push(mistakesNote(mistakes));
  if (mistakes?.confusion) parts.push(confusionCards("Confusion matrix", mistakes));
  if (mistakes) parts.push(worstSamples(mistakes));
  for (const [key, own] of Object.entries(summary.tables ?? {})) {
    const make = () => (own.confusion ? confusionCards(key, own) : scoresCard(key, own));
    parts.push(folded(key, "as last measured", make, !mistakes));
  }
  return parts.length > 0 && parts;
}
