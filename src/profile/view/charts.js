// Text from the report only ever becomes text nodes and attribute values.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const figure = value => value == null ? "–"
  : value.toLocaleString("en", value >= 99.95 ? {maximumFractionDigits: 0} : {maximumSignificantDigits: 3});
const percent = value => value == null ? "–" : value.toFixed(1) + "%";
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; ++unit) value /= step;
  return `${figure(value)} ${units[unit]}`;
}
const bytes = count => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const duration = seconds => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);

// On logarithmic axes: a sloping roof and a point for each level of memory, under the peaks of the main precision.
function rooflineChart({value, unit, ceilings, levels}) {
  const [left, right, top, bottom] = [58, 622, 12, 290];
  const peak = Math.max(...ceilings.map(ceiling => ceiling.peak));
  const decades = values => [Math.floor(Math.log10(Math.min(...values) / 1.5)), Math.ceil(Math.log10(Math.max(...values) * 1.5))];
  const [x0, x1] = decades([1, ...levels.flatMap(level => [level.intensity, 2 * peak / level.bandwidth])]);
  const [y0, y1] = decades([value, peak, peak / 20]);
  const x = v => left + (right - left) * (Math.log10(v) - x0) / (x1 - x0);
  const y = v => bottom - (bottom - top) * (Math.log10(v) - y0) / (y1 - y0);
  const line = (xa, ya, xb, yb, colour, width = 1) =>
    svg("line", {x1: xa, y1: ya, x2: xb, y2: yb, style: `stroke: var(--${colour})`, "stroke-width": width});
  const label = (at, up, anchor, text, kind = "faint") => svg("text", {x: at, y: up, "text-anchor": anchor, class: kind}, text);
  const powers = (first, last) => Array.from({length: last - first + 1}, (_, i) => 10 ** (first + i));
  const tick = v => v.toLocaleString("en", {notation: "compact", maximumSignificantDigits: 1});
  const steepest = Math.max(1, ...levels.map(level => level.bandwidth));

  return svg("svg", {viewBox: "0 0 640 348", role: "img", "aria-label": "Roofline"},
    powers(x0, x1).map(v => [line(x(v), top, x(v), bottom, "rule"), label(x(v), bottom + 15, "middle", tick(v))]),
    powers(y0, y1).map(v => [line(left, y(v), right, y(v), "rule"), label(left - 6, y(v) + 4, "end", tick(v))]),
    label((left + right) / 2, bottom + 31, "middle", "operations a byte"),
    svg("text", {transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle", class: "faint"}, unit),
    ceilings.map(ceiling => [
      line(Math.max(x(ceiling.peak / steepest), left), y(ceiling.peak), right, y(ceiling.peak), "ink", 1.5),
      label(right - 4, y(ceiling.peak) + (ceiling.peak === peak ? -5 : 14), "end", `${ceiling.name}: ${figure(ceiling.peak)}`, "")]),
    levels.map((level, i) => {
      const start = Math.max(10 ** x0, 10 ** y0 / level.bandwidth), colour = `fill: var(--${level.id})`;
      return [
        line(x(start), y(start * level.bandwidth), x(peak / level.bandwidth), y(peak), level.id, 1.5),
        svg("circle", {cx: x(level.intensity), cy: y(value), r: 8 - i, style: `${colour}; stroke: var(--panel)`},
          svg("title", {}, `${level.name}: ${figure(level.intensity)} operations a byte, under a roof of ${figure(level.roof)} ${unit}`)),
        svg("text", {x: left + i * 92, y: 342, style: colour}, `● ${level.name}`)];
    }));
}

// The compute units on the left and DRAM on the right, with each link as thick as its traffic.
function memoryChart(memory) {
  const side = memory.filter(level => ["lds", "scalar", "instruction"].includes(level.id));
  const path = memory.filter(level => !side.includes(level));
  const most = Math.max(1, ...memory.map(level => level.bytes)), step = 1240 / Math.max(path.length, side.length);
  const box = (level, i, onPath) => {
    const y = onPath ? 4 : 118;
    const x = 50 + i * step, width = 136, edge = x + step - width, colour = `var(--${level.id}, var(--faint))`;
    const moved = level.read_bytes == null ? bytes(level.bytes)
      : `${bytes(level.read_bytes)} read` + (level.write_bytes ? `, ${bytes(level.write_bytes)} written` : "");
    const hits = level.hits != null && level.requests ? `${percent(100 * level.hits / level.requests)} hits` : "";
    const text = (dy, words, kind = "") => svg("text", {x: edge + width / 2, y: y + dy, "text-anchor": "middle", class: kind}, words);
    const from = onPath ? x : x + 14;
    return svg("g", {},
      !onPath && svg("path", {d: `M50 103H${from}V${y + 42}`, style: "fill: none; stroke: var(--faint)"}),
      svg("line", {x1: from, x2: edge, y1: y + 42, y2: y + 42, "stroke-width": 1 + 13 * level.bytes / most, style: `stroke: ${colour}`}),
      moved.split(", ").map((words, row) => svg("text", {x: (from + edge) / 2, y: y + 14 + 14 * row, "text-anchor": "middle"}, words)),
      svg("text", {x: (from + edge) / 2, y: y + 66, "text-anchor": "middle", class: "faint"}, `${figure(level.rate)} GB/s`),
      svg("rect", {x: edge, y, width, height: 84, rx: 5, style: `fill: var(--paper); stroke: ${colour}`}),
      fill(text(18, level.name), {"font-weight": "bold"}, []), text(33, bytes(level.size), "faint"), text(50, hits),
      level.busy_percent != null && [
        text(67, `${percent(level.busy_percent)} busy`),
        svg("rect", {x: edge + 8, y: y + 73, width: (width - 16) * level.busy_percent / 100, height: 5, style: `fill: ${colour}`})]);
  };
  return svg("svg", {viewBox: "0 0 1300 208", role: "img", "aria-label": "Memory hierarchy"},
    svg("rect", {x: 1, y: 4, width: 49, height: 198, rx: 5, style: "fill: var(--paper); stroke: var(--faint)"}),
    svg("text", {transform: "translate(30 103) rotate(-90)", "text-anchor": "middle", "font-weight": "bold"}, "Compute units"),
    path.map((level, i) => box(level, i, true)), side.map((level, i) => box(level, i, false)));
}
