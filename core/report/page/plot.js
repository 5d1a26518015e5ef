// Canvases that are drawn only while they are in view, and their scales and axes.

const plots = new Map(); // of the canvases in view, and near it
const watcher = new IntersectionObserver((entries) => {
  for (const {target, isIntersecting} of entries) {
    if (isIntersecting)
      plots.set(target, target.plot).get(target).draw();
    else
      plots.delete(target);
  }
}, {rootMargin: "400px"});

function forgetPlots(container) {
  for (const canvas of container.querySelectorAll("canvas")) {
    watcher.unobserve(canvas);
    plots.delete(canvas);
  }
}

let redrawing = 0;
function redraw() {
  redrawing ||= requestAnimationFrame(() => {
    redrawing = 0;
    for (const plot of plots.values()) plot.draw();
  });
}

// A subclass has `render(pen)`, which draws in CSS pixels.
class Plot {
  constructor(label) {
    this.canvas = el("canvas", {tabindex: 0, role: "img", "aria-label": label});
    this.canvas.plot = this;
    watcher.observe(this.canvas);
  }

  // Handlers of the pointer also get its place on the canvas.
  on(type, handler) {
    this.canvas.addEventListener(type, (event) => {
      const {left, top} = this.canvas.getBoundingClientRect();
      handler(event, event.clientX - left, event.clientY - top);
    });
  }

  onKeys(actions) {
    this.on("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
        return;
      event.preventDefault();
      actions[event.key](event);
    });
  }

  // A finger leaves as soon as it lifts, and its tip should stay.
  onLeave(handler) {
    const leave = (event) => {
      if (event.type === "pointerleave" && event.pointerType === "touch") return;
      tip.hidden = true;
      handler();
      this.draw();
    };
    for (const type of ["pointerleave", "pointercancel", "blur"]) this.on(type, leave);
  }

  showTip(x, y, ...content) {
    const {left, top} = this.canvas.getBoundingClientRect();
    showTip(left + x, top + y, ...content);
  }

  draw() {
    const {canvas} = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    if (!this.width) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.lineJoin = pen.lineCap = "round";
    pen.textBaseline = "middle";
    this.render(pen);
  }

  say(pen, text) {
    label(pen, text, this.width / 2, this.height / 2, "center");
  }
}

function label(pen, text, x, y, align) {
  pen.fillStyle = paint("var(--muted)");
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function rule(pen, colour, x0, y0, x1, y1) {
  const crisp = (value) => Math.round(value) + 0.5;
  pen.strokeStyle = paint(colour);
  pen.lineWidth = 1;
  pen.beginPath();
  pen.moveTo(crisp(x0), crisp(y0));
  pen.lineTo(crisp(x1), crisp(y1));
  pen.stroke();
}

function dot(pen, colour, x, y, radius) {
  pen.fillStyle = paint(colour);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

// Maps values to pixels; `invert` maps back.
function scale([low, high], [start, end], isLog) {
  const warp = isLog ? Math.log10 : (value) => value;
  const [from, slope] = [warp(low), (end - start) / (warp(high) - warp(low))];
  const to = (value) => start + (warp(value) - from) * slope;
  to.invert = (pixel) =>
    (isLog ? 10 ** (from + (pixel - start) / slope) : from + (pixel - start) / slope);
  return to;
}

// A range with a margin, and some width even if its ends meet.
function widen([low, high], margin, isLog) {
  if (isLog) return widen([Math.log10(low), Math.log10(high)], margin).map((power) => 10 ** power);
  const room =
    high - low > 1e-9 * Math.abs(high) ? (high - low) * margin : Math.abs(high) / 10 || 1;
  return [low - room, high + room];
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 50) || 0;
  return Array.from({length}, (_, i) => (first + i) * step);
}

function tickText(value, largest) {
  return largest >= 1e4 && largest < 1e12 ? abbreviated(value, 7) : number(value, 7);
}

// Each of these gives about `count` pairs of a value and its text.
function linearTicks(range, count, leastStep = 0) {
  const values = multiples(range, Math.max(roundStep((range[1] - range[0]) / count), leastStep));
  const largest = Math.max(...values.map(Math.abs));
  const isPlain = largest >= 1e-4 && largest < 1;
  return values.map(
    (value) => [value,
      isPlain ? String(Number(value.toPrecision(7))).replace("-", "−") : tickText(value, largest)]);
}

function logTicks(range, count) {
  const [low, high] = range.map(Math.log10);
  if (high - low < 0.9) return linearTicks(range, count);
  const factors = high - low <= count / 2.5 ? [1, 2, 5] : high - low <= count / 2 ? [1, 3] : [1];
  return multiples([Math.floor(low), high], Math.ceil((high - low) / count))
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((value) => value >= range[0] && value <= range[1])
    .map((value) => [value, tickText(value, value)]);
}

function timeTicks(range, count) {
  const rough = (range[1] - range[0]) / count;
  const round = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
  const step = rough <= 5 ? roundStep(rough)
                          : round.find((size) => size >= rough) ?? 86400 * roundStep(rough / 86400);
  return multiples(range, step)
    .map((value) => [value, step < 1 || !value ? `${number(value, 7)} s` : duration(value)]);
}

// Labels under a box, kept inside the canvas.
function drawXAxis(pen, box, x, ticks) {
  rule(pen, "var(--line)", box.left, box.bottom, box.right, box.bottom);
  for (const [value, text] of ticks) {
    const half = pen.measureText(text).width / 2;
    rule(pen, "var(--line)", x(value), box.bottom, x(value), box.bottom + 3);
    label(
      pen, text, clamp(x(value), half, pen.canvas.clientWidth - half), box.bottom + 13, "center");
  }
}
