const CHART = { width: 560, height: 300, left: 52, right: 24, top: 18, bottom: 42 };

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Round ticks that enclose `values`, and the map from a value to a coordinate between `from` and `to`.
function axis(values, from, to, leastStep) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = Math.max((most - least) / 6, leastStep);
  const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(rough))).find((one) => one >= rough);
  const first = Math.floor(least / step);
  const count = Math.max(Math.ceil(most / step) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, k) => Number(((first + k) * step).toPrecision(6)));
  return { ticks, at: (value) => from + ((value / step - first) / count) * (to - from) };
}

// Each series has a name and points [x, y, label]. Points with a label get a dot.
function chart(svg, series, xTitle, yTitle, leastXStep) {
  const { width, height, left, right, top, bottom } = CHART;
  const points = series.flatMap((one) => one.points);
  const x = axis(points.map((point) => point[0]), left, width - right, leastXStep);
  const y = axis(points.map((point) => point[1]), height - bottom, top, 1e-4);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("aria-label", `${yTitle} by ${xTitle}`);
  for (const tick of y.ticks) {
    add(svg, "line", { x1: left, x2: width - right, y1: y.at(tick), y2: y.at(tick) });
    add(svg, "text", { x: left - 8, y: y.at(tick) + 4, "text-anchor": "end" }, tick);
  }
  for (const tick of x.ticks) add(svg, "text", { x: x.at(tick), y: height - bottom + 18, "text-anchor": "middle" }, tick);
  add(svg, "text", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, xTitle);
  add(svg, "text", { transform: `translate(10 ${(top + height - bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle);
  series.forEach(({ name, points }, turn) => {
    const group = add(svg, "g", {});
    group.style.setProperty("--turn", turn);
    add(group, "title", {}, name);
    add(group, "polyline", { points: points.map(([u, v]) => `${x.at(u)},${y.at(v)}`).join(" ") });
    let labelled = [Infinity, Infinity];
    for (const [u, v, label] of points.filter((point) => point.length > 2)) {
      const [cx, cy] = [x.at(u), y.at(v)];
      add(add(group, "circle", { cx, cy, r: 3.5 }), "title", {}, `${name}, ${label}`);
      if (Math.hypot(cx - labelled[0], cy - labelled[1]) < 22) continue;
      add(group, "text", { x: cx + 6, y: cy + (turn % 2 ? -6 : 14) }, label);
      labelled = [cx, cy];
    }
  });
}

function charts(section, scene) {
  const measure = section.querySelector(".measure");
  measure.onchange = () => {
    const series = scene.results.map(({ denoiser, per_frame }) => ({
      name: denoiser,
      points: per_frame[measure.value].map((value, k, all) => [scene.frames[1] - all.length + k, value]),
    }));
    chart(section.querySelector(".over-time"), series, "Frame", measure.selectedOptions[0].text, 1);
  };
  measure.onchange();
  // Denoisers without history have no curve, and lie so far below that they would flatten the others'.
  const swept = scene.results.some(({ curve }) => curve.length > 1);
  const curves = scene.results.map(({ denoiser, curve }) => ({
    name: denoiser,
    points: swept && curve.length === 1 ? [] : curve.map((point) => [point.lag, point.temporal_psnr, point.stability]),
  }));
  chart(section.querySelector(".curve"), curves, "Lag in frames", "Temporal PSNR", 0.05);
}

// Both sides are drawn from stills into one canvas, so they always show the very same frame.
function player(section, scene) {
  const [left, right, errors, divider, frame, play, speed] =
    ["left", "right", "errors", "divider", "frame", "play", "speed"].map((name) => section.querySelector(`.${name}`));
  const canvas = section.querySelector("canvas");
  const names = [...scene.results.map((result) => result.denoiser), "reference"];
  const count = scene.clips.reference.length;
  const images = new Map();
  let drawing = 0;
  let playing = false;

  async function picture(side) {
    const clips = errors.checked ? scene.clips.errors : scene.clips.pictures;
    const url = (clips[side.selectedIndex] ?? scene.clips.reference)[frame.valueAsNumber];
    if (!images.has(url)) images.set(url, Object.assign(new Image(), { src: url }));
    await images.get(url).decode();
    return images.get(url);
  }

  async function draw() {
    const turn = ++drawing;
    const [first, second] = await Promise.all([picture(left), picture(right)]);
    if (turn !== drawing) return;
    const { width, height } = Object.assign(canvas, { width: first.width, height: first.height });
    const split = Math.round(divider.value * width);
    canvas.getContext("2d").drawImage(second, 0, 0);
    if (split) canvas.getContext("2d").drawImage(first, 0, 0, split, height, 0, 0, split, height);
    canvas.parentNode.style.setProperty("--at", split / width);
    section.querySelector("output").value = `Frame ${scene.frames[0] + frame.valueAsNumber}`;
  }

  play.onclick = async () => {
    const run = (playing = playing ? false : {});
    play.textContent = playing ? "Pause" : "Play";
    for (let due = performance.now(); run && playing === run; ) {
      frame.value = (frame.valueAsNumber + 1) % count;
      await draw();
      due = Math.max(due + 1000 / (FPS * speed.value), performance.now());
      await new Promise((resume) => setTimeout(resume, due - performance.now()));
    }
  };
  for (const side of [left, right]) side.append(...names.map((name) => new Option(name)));
  right.selectedIndex = Math.max(names.length - 2, 1);
  frame.max = count - 1;
  for (const control of [left, right, errors, divider, frame]) control.oninput = control.onchange = draw;
  draw();
}

for (const section of document.querySelectorAll("section")) {
  const scene = JSON.parse(section.querySelector("script").textContent);
  player(section, scene);
  charts(section, scene);
}
