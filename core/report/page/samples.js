// Pictures, texts and point clouds with a slider for the step, and histograms over time.

function pictureViewer(key) {
  const image = el("img.frame", {
    alt: key,
    onload() {
      const zoom =
        clamp(Math.floor(Math.min(1160 / image.naturalWidth, 400 / image.naturalHeight)), 1, 6);
      image.style.width = `${zoom * image.naturalWidth}px`;
      image.classList.toggle("pixels", image.clientWidth >= 2 * image.naturalWidth);
    },
  });
  return {node: image, show: (url) => (image.src = url)};
}

function textViewer() {
  const node = el("pre.frame", {tabindex: 0});
  return {node, show: (text) => (node.textContent = text)};
}

class Cloud extends Plot {
  constructor(key) {
    super(`The points of ${key}. Arrow keys turn them.`);
    Object.assign(this, {node: this.canvas, yaw: 0.5, pitch: 0.35});
    this.canvas.className = "cloud";
    this.on("pointerdown", (event) => this.canvas.setPointerCapture(event.pointerId));
    this.on("pointermove",
      (event) => event.buttons && this.turn(event.movementX / 100, event.movementY / 100));
    this.onKeys({
      ArrowLeft: () => this.turn(-0.15, 0),
      ArrowRight: () => this.turn(0.15, 0),
      ArrowUp: () => this.turn(0, -0.15),
      ArrowDown: () => this.turn(0, 0.15),
    });
  }

  turn(yaw, pitch) {
    this.yaw += yaw;
    this.pitch = clamp(this.pitch + pitch, -Math.PI / 2, Math.PI / 2);
    this.draw();
  }

  show(text) {
    const values = numbers(text);
    const points =
      Array.from({length: values.length / 6}, (_, i) => [...values.subarray(6 * i, 6 * i + 6)]);
    const centre = [0, 1, 2].map((axis) => sum(points.map((point) => point[axis])) / points.length);
    const offsets = points.map((point) => centre.map((middle, axis) => point[axis] - middle));
    const radius = Math.max(...offsets.map((offset) => Math.hypot(...offset))) || 1;
    this.points = points.map(
      (point, i) => [...offsets[i].map((value) => value / radius), `rgb(${point.slice(3)})`]);
    this.draw();
  }

  project([x, y, z, colour]) {
    const [across, along] = [
      x * Math.cos(this.yaw) + z * Math.sin(this.yaw),
      z * Math.cos(this.yaw) - x * Math.sin(this.yaw)
    ];
    const size = Math.min(this.width, this.height) / 2 - 8;
    return {
      x: this.width / 2 + size * across,
      y: this.height / 2 - size * (y * Math.cos(this.pitch) - along * Math.sin(this.pitch)),
      depth: y * Math.sin(this.pitch) + along * Math.cos(this.pitch),
      colour,
    };
  }

  render(pen) {
    for (const axis of [[1, 0, 0], [0, 1, 0], [0, 0, 1]]) {
      const [from, to] = [this.project(axis.map((value) => -value)), this.project(axis)];
      rule(pen, "var(--line)", from.x, from.y, to.x, to.y);
      label(pen, "xyz"[axis.indexOf(1)], to.x + 5, to.y, "left");
    }
    for (const {x, y, depth, colour} of this.points.map((point) => this.project(point))
           .sort((a, b) => a.depth - b.depth)) {
      pen.globalAlpha = 0.75 + 0.25 * depth;
      dot(pen, colour, x, y, 2.4 + 0.7 * depth);
    }
  }
}

const viewers = {
  image: pictureViewer,
  text: textViewer,
  points: (key) => new Cloud(key)
};

// A few steps side by side, from the first to the last.
function filmStrip(frames, choose) {
  const indices = unique([0, 1, 2, 3, 4, 5].map((i) => Math.round((i * (frames.length - 1)) / 5)));
  return el("div.film",
    indices.map((i) => el("button", {onclick: () => choose(i)},
                  el("img", {src: frames[i][1], alt: ""}), integer(frames[i][0]))));
}

function sampleCard({run, kind, key, frames, logged}) {
  const viewer = viewers[kind](key);
  const caption = el("span.muted.small");
  const last = frames.length - 1;
  const slider = el("input.grow", {
    type: "range",
    min: 0,
    max: last,
    value: last,
    "aria-label": `Step of ${key}`,
    oninput: update
  });
  function update() {
    const [step, content] = frames[slider.value];
    slider.ariaValueText = caption.textContent = `step ${integer(step)}`;
    viewer.show(content);
  }
  function choose(index) {
    slider.value = index;
    update();
  }
  update();
  const remarks = [
    comparing && key, kind === "points" && "drag to turn",
    logged > frames.length && `${frames.length} of ${integer(logged)} steps`
  ];
  return card(comparing ? [swatch(run.colour), run.name] : key,
    el("span.muted.small", remarks.filter(Boolean).join(" · ")),
    el("div.row.slider", last > 0 && slider, caption), viewer.node,
    kind === "image" && !comparing && last > 0 && filmStrip(frames, choose));
}

function samplesSection() {
  const reels = runs.flatMap(
    (run) => run.reels.filter((reel) => reel.kind !== "histogram").map((reel) => ({run, ...reel})));
  const byKey = [...groupBy(reels, (reel) => reel.key).values()].flat();
  return reels.length > 0 &&
    paged(
      el(reels.length > 2 && comparing ? "div.grid" : "div.grid.halves"), byKey, sampleCard, 12);
}

// A ridge for each step, the newest in front.
class Ridges extends Plot {
  constructor({key, frames}) {
    super(`Histograms of ${key}. Arrow keys choose a step.`);
    this.frames = frames.map(([step, text]) => {
      const [min, max, mean, deviation, ...bins] = numbers(text);
      return {step, min, max, mean, deviation, bins};
    });
    this.chosen = null;
    const choose = (event, x, y) =>
      this.choose(nearest(this.frames.map((_, i) => this.baseline(i)), y), x);
    this.on("pointermove", choose);
    this.on("pointerdown", choose);
    this.onLeave(() => (this.chosen = null));
    const walk = (by) => () =>
      this.choose((this.chosen ?? frames.length - 1 - by) + by, this.width / 2);
    this.onKeys({ArrowUp: walk(-1), ArrowLeft: walk(-1), ArrowDown: walk(1), ArrowRight: walk(1)});
  }

  get rise() {
    return this.frames.length > 1 ? Math.max(52, (this.height - 26) / this.frames.length * 1.3)
                                  : this.height - 26;
  }

  baseline(i) {
    const [top, bottom] = [4 + this.rise, this.height - 22];
    return bottom - ((bottom - top) * (this.frames.length - 1 - i)) / (this.frames.length - 1 || 1);
  }

  choose(i, x) {
    this.chosen = clamp(i, 0, this.frames.length - 1);
    this.draw();
    const {step, min, max, mean, deviation} = this.frames[this.chosen];
    this.showTip(x, this.baseline(this.chosen), el("b", `step ${integer(step)}`),
      el("div", `mean ${number(mean)} ± ${number(deviation)}`),
      el("div.muted", `${number(min)} to ${number(max)}`));
  }

  render(pen) {
    const {frames} = this;
    const range = widen(
      [
        Math.min(...frames.map((frame) => frame.min)), Math.max(...frames.map((frame) => frame.max))
      ],
      0.02);
    const box = {
      left: 12 + pen.measureText(integer(frames.at(-1).step)).width,
      right: this.width - 8,
      bottom: this.height - 22
    };
    const x = scale(range, [box.left, box.right]);
    const labelled = Math.ceil(frames.length / 6);
    frames.forEach((frame, i) => {
      rule(pen, "var(--grid)", box.left, this.baseline(i), box.right, this.baseline(i));
      if ((frames.length - 1 - i) % labelled === 0)
        label(pen, integer(frame.step), box.left - 7, this.baseline(i), "right");
    });
    frames.forEach(
      (_, i) => this.drawRidge(pen, x, i, seriesColour(0), 0.12 + (0.5 * (i + 1)) / frames.length));
    if (this.chosen !== null) this.drawRidge(pen, x, this.chosen, seriesColour(1), 0.7);
    drawXAxis(pen, box, x, linearTicks(range, this.width / 70));
  }

  drawRidge(pen, x, i, colour, alpha) {
    const {min, max, bins} = this.frames[i];
    const base = this.baseline(i);
    pen.beginPath();
    pen.moveTo(x(min), base);
    bins.forEach((height, bin) => pen.lineTo(x(min + ((max - min) * (bin + 0.5)) / bins.length),
                   base - (this.rise * height) / 100));
    pen.lineTo(x(max), base);
    for (const [fill, opacity] of [["var(--card)", 0.9], [colour, alpha]]) {
      Object.assign(pen, {fillStyle: paint(fill), globalAlpha: opacity});
      pen.fill();
    }
    Object.assign(pen, {strokeStyle: paint(colour), lineWidth: 1, globalAlpha: 1});
    pen.stroke();
  }
}

function histogramsSection([run]) {
  const reels = run.reels.filter((reel) => reel.kind === "histogram");
  if (!reels.length) return null;
  const list = el("div");
  const refill = (words) => {
    const matching = reels.filter(({key}) => hasWords(key, words));
    forgetPlots(list);
    list.replaceChildren(
      ...(matching.length ? paged(el("div.grid"), matching,
                              (reel) => card(reel.key, null, new Ridges(reel).canvas), 6)
                          : [empty("No key has all those words.")]));
  };
  refill("");
  return [
    el("div.row.controls", reels.length > 6 && keyFilter("", refill),
      el("span.muted.small",
        "Values run across and steps down. Each step is scaled to its fullest bin.")),
    list
  ];
}
