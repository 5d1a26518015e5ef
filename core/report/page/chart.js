// A chart of curves, with hover, smoothing, a log scale and zoom.

// A run's curve. Its points may be buckets of `span` rows, whose extremes are then kept apart.
class Line {
  constructor(run, curve) {
    Object.assign(this, {run, curve, key: curve.key});
  }

  get columns() {
    const names = ["step", "mean", "broken", "low", "low_step", "high", "high_step"];
    return (
      this.parsed ??= Object.fromEntries(names.map((name) => [name, numbers(this.curve[name])])));
  }

  // On the chosen axis: the means `x` and `y`, and the `raw` trace through every extreme.
  get points() {
    if (this.axis === view.axis) return this.placed;
    const {step, mean, low, low_step, high, high_step, broken} = this.columns;
    const place = (steps) => steps.map((at) => placeStep(this.run, at));
    const ends =
      Array
        .from(low,
          (_, i) => [[low_step[i], low[i]], [high_step[i], high[i]]].sort((a, b) => a[0] - b[0]))
        .flat();
    const raw = this.curve.span > 1 ? {
      x: place(Float64Array.from(ends, (end) => end[0])),
      y: Float64Array.from(ends, (end) => end[1])
    }
                                    : {x: place(step), y: mean};
    const gaps = (this.curve.gaps ?? []).map(place);
    this.axis = view.axis;
    return (this.placed = {x: place(step), y: mean, raw, broken: place(broken), gaps});
  }

  // Whether the way between two places on the axis leads through steps that have no value.
  isInterrupted(from, to) {
    return this.points.gaps.some(([before, after]) => to > before && from < after);
  }

  // An exponential average from both sides, so it does not lag, and leaves sparse points alone.
  smoothed(width) {
    const {x, y} = this.points;
    if (this.smooth?.width === width && this.smooth.x === x) return this.smooth.y;
    const [totals, weights] = [Float64Array.from(y), new Float64Array(y.length).fill(1)];
    for (const direction of width ? [1, -1] : []) {
      let [total, weight] = [0, 0];
      for (let i = direction > 0 ? 1 : y.length - 2; i >= 0 && i < y.length; i += direction) {
        const decay = Math.exp(-Math.abs(x[i] - x[i - direction]) / width);
        totals[i] += total = (total + y[i - direction]) * decay;
        weights[i] += weight = (weight + 1) * decay;
      }
    }
    this.smooth = {width, x, y: totals.map((total, i) => total / weights[i])};
    return this.smooth.y;
  }
}

function placeStep(run, step) {
  if (view.axis === "step") return step;
  const {step: steps, mean: times} = (run.times ??= new Line(run, run.clock).columns);
  const [lastStep, lastTime] = run.clock.last;
  const i = search(steps, step);
  const [step0, time0] = i ? [steps[i - 1], times[i - 1]] : [0, 0];
  const [step1, time1] = i < steps.length ? [steps[i], times[i]] : [lastStep, lastTime];
  return step1 > step0 ? time0 + ((time1 - time0) * (step - step0)) / (step1 - step0) : time0;
}

const zoomListeners = [];
function setZoom(range) {
  view.zoom = range;
  tip.hidden = true;
  for (const listener of zoomListeners) listener();
  redraw();
}

// Whether a linear scale would press most of the values against its floor.
function fallsFar(curves) {
  const means = Float64Array.from(curves.flatMap(({mean}) => [...mean])).sort();
  const top = Math.max(means.at(-1), ...curves.map(({high}) => Math.max(...high)));
  return means[0] > 0 && top > 50 * means[means.length >> 1];
}

class Chart extends Plot {
  // A trace is a `line` with a `name` and a `colour`.
  constructor(title, traces) {
    super(`Chart of ${title}. Arrow keys read its values, and plus and minus zoom.`);
    Object.assign(this, {title, traces, cursor: null, dragStart: null});
    this.startsLog = title.endsWith("loss") && fallsFar(traces.map(({line}) => line.columns));
    this.on("pointerdown", (event, x, y) => {
      if (event.button) return;
      this.dragStart = x;
      this.canvas.setPointerCapture(event.pointerId);
      this.point(x, y);
    });
    this.on("pointermove", (event, x, y) => this.point(x, y));
    this.on("pointerup", (event, x) => this.endDrag(x));
    this.on("dblclick", () => setZoom(null));
    this.onLeave(() => (this.cursor = this.dragStart = null));
    this.onKeys({
      ArrowLeft: (event) => this.walk(event.shiftKey ? -10 : -1),
      ArrowRight: (event) => this.walk(event.shiftKey ? 10 : 1),
      "+": () => this.zoomBy(0.5),
      "=": () => this.zoomBy(0.5),
      "-": () => this.zoomBy(2),
      Escape: () => setZoom(null),
    });
  }

  get isLog() {
    return this.startsLog !== view.logs.includes(this.title);
  }

  get shown() {
    return this.traces.filter(({line}) => !view.hidden.includes(line.run.folder));
  }

  get wholeRange() {
    const ends =
      this.shown.map(({line}) => placeStep(line.run, Math.max(line.run.step, line.curve.last[0])));
    return [0, Math.max(...ends) || 1];
  }

  valuesOf(line) {
    const isExact = line.key === "lr" || line.key.startsWith("system/");
    const span = Math.min(this.range[1] - this.range[0], line.points.x.at(-1) ?? 0);
    return line.smoothed(isExact ? 0 : 0.06 * view.smoothing ** 2 * span);
  }

  // Of what is in view, and of the lines that only cross it.
  valueRange() {
    let [low, high] = [Infinity, -Infinity];
    const isLog = this.isLog;
    for (const {line} of this.shown) {
      const {x, y} = line.points.raw;
      let [first, end] = [search(x, this.range[0]), search(x, this.range[1] * (1 + 1e-12))];
      if (end - first < 2 && end > 0 && first < x.length)
        [first, end] = [Math.max(first - 1, 0), Math.min(end + 1, x.length)];
      for (let i = first; i < end; i++)
        if (!isLog || y[i] > 0) [low, high] = [Math.min(low, y[i]), Math.max(high, y[i])];
    }
    if (low > high) return null;
    const isUsage = !isLog && high > 0 && this.traces[0].line.key.startsWith("system/");
    return isUsage ? [0, 1.1 * high] : widen([low, high], 0.06, isLog);
  }

  render(pen) {
    this.range = view.zoom ?? this.wholeRange;
    const values = this.valueRange();
    this.x = null;
    if (!this.shown.length) return this.say(pen, "No run with this value is shown");
    if (!values)
      return this.say(pen,
        this.isLog    ? "No values above 0"
          : view.zoom ? "No values in this range"
                      : "No finite values");
    const ticks = (this.isLog ? logTicks : linearTicks)(values, this.height / 38);
    const left = 10 + Math.max(24, ...ticks.map(([, text]) => pen.measureText(text).width));
    const box = (this.box = {left, right: this.width - 8, top: 6, bottom: this.height - 22});
    this.x = scale(this.range, [box.left, box.right]);
    this.y = scale(values, [box.bottom, box.top], this.isLog);
    for (const [value, text] of ticks) {
      rule(pen, "var(--grid)", box.left, this.y(value), box.right, this.y(value));
      label(pen, text, box.left - 7, this.y(value) + 1, "right");
    }
    const count = (box.right - box.left) / 62;
    drawXAxis(pen, box, this.x,
      view.axis === "time" ? timeTicks(this.range, count / 1.3)
                           : linearTicks(this.range, count, 1));
    pen.beginPath();
    pen.rect(box.left - 4, 0, this.width, box.bottom);
    pen.clip();
    const {shown} = this;
    this.drawNotes(pen);
    for (const trace of shown) this.drawRaw(pen, trace, clamp(1.2 / shown.length, 0.04, 0.34));
    for (const trace of shown) this.drawTrace(pen, trace, shown.length > 10 ? 1.1 : 1.8);
    if (this.cursor) this.drawCursor(pen);
  }

  // Those that all the shown runs have, as the phases of a sweep; the others would be no run's.
  get notes() {
    const [run, ...others] = unique(this.shown.map(({line}) => line.run));
    if (others.length && view.axis !== "step") return [];
    const isShared = ([step, text]) =>
      others.every(({notes}) => notes.some((own) => own[0] === step && own[1] === text));
    return [...groupBy(run.notes.filter(isShared), ([step]) => step)]
      .map(([step, own]) =>
          ({step, x: this.x(placeStep(run, step)), text: own.map(([, text]) => text).join("; ")}))
      .filter(({x}) => x >= this.box.left && x <= this.box.right);
  }

  // A label has the room up to the next rule. The tip has its whole text.
  drawNotes(pen) {
    this.notes.forEach(({x, text}, i, notes) => {
      pen.setLineDash([2, 4]);
      rule(pen, "var(--muted)", x, 0, x, this.box.bottom);
      pen.setLineDash([]);
      const room = (notes[i + 1]?.x ?? this.width) - x - 8;
      while (text.length > 3 && pen.measureText(text).width > room) text = `${text.slice(0, -2)}…`;
      if (pen.measureText(text).width <= room) label(pen, text, x + 5, 7, "left");
    });
  }

  stroke(pen, {line, colour}, {x, y}, width, alpha) {
    Object.assign(pen, {strokeStyle: paint(colour), lineWidth: width, globalAlpha: alpha});
    const isLog = this.isLog;
    const end = Math.min(search(x, this.range[1]) + 1, x.length);
    pen.beginPath();
    for (let i = Math.max(search(x, this.range[0]) - 1, 0); i < end; i++) {
      const place = [this.x(x[i]), isLog && y[i] <= 0 ? this.height : this.y(y[i])];
      if (line.isInterrupted(x[i - 1], x[i])) pen.moveTo(...place);
      pen.lineTo(...place);
    }
    pen.stroke();
    pen.globalAlpha = 1;
  }

  // Strokes that lie on each other would add up, so dense points give a bar for each pixel.
  drawRaw(pen, {line, colour}, alpha) {
    const {x, y} = line.points.raw;
    const [first, end] = [search(x, this.range[0]), search(x, this.range[1] * (1 + 1e-12))];
    if (end - first < this.width) return this.stroke(pen, {line, colour}, {x, y}, 1, alpha);
    Object.assign(pen, {fillStyle: paint(colour), globalAlpha: alpha});
    const heightOf = (i) => Math.min(this.y(y[i]) || this.height, this.height);
    for (let i = first; i < end;) {
      const column = Math.floor(this.x(x[i]));
      let top = heightOf(i > first && !line.isInterrupted(x[i - 1], x[i]) ? i - 1 : i);
      let bottom = top;
      for (; i < end && this.x(x[i]) < column + 1; i++)
        [top, bottom] = [Math.min(top, heightOf(i)), Math.max(bottom, heightOf(i))];
      const goesOn = i < end && !line.isInterrupted(x[i - 1], x[i]);
      pen.fillRect(column, top, goesOn ? Math.floor(this.x(x[i])) - column : 1, bottom - top);
    }
    pen.globalAlpha = 1;
  }

  drawTrace(pen, {line, colour}, width) {
    const {x, broken} = line.points;
    const y = this.valuesOf(line);
    this.stroke(pen, {line, colour}, {x, y}, width, 1);
    if (x.length <= (width > 1.5 ? 16 : 1))
      x.forEach((at, i) => dot(pen, colour, this.x(at), this.y(y[i]), 2.4));
    for (const at of broken) {
      rule(pen, "var(--bad)", this.x(at) - 3, 2, this.x(at) + 3, 8);
      rule(pen, "var(--bad)", this.x(at) - 3, 8, this.x(at) + 3, 2);
    }
    const best = line.run.summary.best;
    if (best?.monitor !== line.key || width < 1.5) return;
    const place = [this.x(placeStep(line.run, best.step)), this.y(best.value)];
    dot(pen, colour, ...place, 5);
    dot(pen, "var(--card)", ...place, 3);
  }

  // Each line's point that is nearest to the cursor; of many lines, only the nearest few.
  readings() {
    const at = this.x.invert(this.cursor.x);
    const all = this.shown.filter(({line}) => line.points.x.length).map((trace) => {
      const i = nearest(trace.line.points.x, at);
      const [x, y] = [this.x(trace.line.points.x[i]), this.y(trace.line.points.y[i])];
      return {...trace, i, x, y, distance: Math.hypot(x - this.cursor.x, y - this.cursor.y) || 0};
    });
    return all.length > 8 ? all.sort((a, b) => a.distance - b.distance).slice(0, 6) : all;
  }

  drawCursor(pen) {
    const {x} = this.cursor;
    if (this.dragStart !== null) {
      Object.assign(pen, {fillStyle: paint("var(--muted)"), globalAlpha: 0.16});
      pen.fillRect(this.dragStart, 0, x - this.dragStart, this.height);
      pen.globalAlpha = 1;
    }
    rule(pen, "var(--muted)", x, 0, x, this.height);
    const readings = this.readings();
    if (this.shown.length > 8 && readings.length) {
      const {line, colour} = readings[0];
      this.drawRaw(pen, readings[0], 0.4);
      this.stroke(pen, {line, colour}, {x: line.points.x, y: this.valuesOf(line)}, 3, 1);
    }
    for (const reading of readings) {
      dot(pen, "var(--card)", reading.x, reading.y, 5);
      dot(pen, reading.colour, reading.x, reading.y, 3.5);
    }
  }

  point(x, y) {
    if (!this.x) return;
    this.cursor = {x: clamp(x, this.box.left, this.box.right), y};
    this.draw();
    const rows = this.readings().map(({line, name, colour, i}) => {
      const {step, mean, low, high} = line.columns;
      const isBucket = line.curve.span > 1;
      return el("tr", el("td", swatch(colour), name), el("td.number", el("b", number(mean[i], 5))),
        el("td.muted", isBucket && `${number(low[i])} to ${number(high[i])}, near `,
          `step ${integer(step[i])}`));
    });
    const notes = this.notes.filter((note) => Math.abs(note.x - this.cursor.x) < 12).slice(0, 5);
    this.showTip(this.cursor.x, y, el("table", rows),
      ...notes.map(({step, text}) => el("div.muted", `step ${integer(step)}: ${text}`)));
  }

  endDrag(x) {
    const start = this.dragStart;
    this.dragStart = null;
    if (!this.x || start === null || Math.abs(x - start) < 8) return;
    const ends =
      [start, x].map((pixel) => this.x.invert(clamp(pixel, this.box.left, this.box.right)));
    this.cursor = null;
    if (ends[0] !== ends[1]) setZoom(ends.sort((a, b) => a - b));
  }

  walk(by) {
    if (!this.x) return;
    const {x} =
      this.shown.map(({line}) => line.points).reduce((a, b) => (b.x.length > a.x.length ? b : a));
    const i = this.cursor ? nearest(x, this.x.invert(this.cursor.x)) + by
                          : nearest(x, this.range[by > 0 ? 0 : 1]);
    this.point(this.x(x[clamp(i, 0, x.length - 1)]), this.height / 2);
  }

  zoomBy(factor) {
    const [low, high] = this.range;
    const centre = this.cursor && this.x ? this.x.invert(this.cursor.x) : (low + high) / 2;
    const [start, end] =
      [low, high].map((value) => clamp(centre + (value - centre) * factor, ...this.wholeRange));
    if (end - start > 1e-3) setZoom(end - start < this.wholeRange[1] ? [start, end] : null);
  }
}
