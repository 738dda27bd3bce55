// The charts with a point for each row.

const rows = data.rows, everyRow = upTo(rows.ids.length), nAxes = rows.scores.length;
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down"];
const OUTLINES = ["M5 0a5 5 0 1 0 .01 0", "M.5 .5h9v9h-9z", "M5 0l5 9.5h-10z", "M5 0l5 5-5 5-5-5z", "M0 .5h10l-5 9.5z"];
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const POINTS = WEBGL && everyRow.length > 2000 ? "scattergl" : "scatter";
const DOT = { size: Math.min(Math.max(45 / everyRow.length ** 0.28, 3.5), 8), opacity: everyRow.length > 1000 ? 0.7 : 0.85 };
const hiddenGroups = new Set();

const graded = (colours) => colours.map((colour, at) => [at / (colours.length - 1), colour]);
const colouring = () => data.colourings[chosen("colour") - 1];
// With a single component, the rows' order takes the first axis.
const pair = () => (nAxes > 1 ? [chosen("across"), chosen("up")] : [-1, 0]);
const along = (at) => (at < 0 ? rows.indices : rows.scores[at]);
const titleOf = (at) => (at < 0 ? "Row index" : data.titles[at]);

offer("across", choices(nAxes));
offer("up", choices(nAxes), Math.min(1, nAxes - 1));
if (nAxes > 2) offer("depth", choices(nAxes), 2);
offer("colour", ["None", ...data.colourings.map(({ name }) => name)], data.colourings[0].isLabel ? 1 : 0);
byId("names").checked = rows.named && everyRow.length <= 50;

// No two axes show one component: the one that had it takes what was given up.
const axisControls = ["across", "up", "depth"].slice(0, Math.min(nAxes, 3));
let onAxes = axisControls.map(chosen);
axisControls.forEach((id, side) => byId(id).addEventListener("input", () => {
  const other = onAxes.indexOf(chosen(id));
  if (other >= 0 && other !== side) {
    byId(axisControls[other]).value = onAxes[side];
    changed(axisControls[other]);
  }
  onAxes = axisControls.map(chosen);
}));

function hover(row) {
  const by = colouring(), name = `<b>${plain(rows.ids[row])}</b>`;
  if (!by) return name;
  return `${name}<br>${plain(by.name)}: ${plain(by.groups[by.values[row]]?.name ?? number(by.values[row], 6))}`;
}

function coloured(columns, type) {
  const by = colouring(), solid = type === "scatter3d";
  const trace = (members, marker) => ({
    type, mode: "markers", ...Object.fromEntries(columns.map((column, side) => ["xyz"[side], pick(column, members)])),
    text: members.map(hover), hoverinfo: "text", marker: { ...DOT, size: DOT.size * (solid ? 0.65 : 1), ...marker },
  });
  if (!by) return [trace(everyRow, { color: BLUE })];
  if (by.groups.length) {
    return by.groups.flatMap((group, at) => (hiddenGroups.has(at) ? [] : trace(
      everyRow.filter((row) => by.values[row] === at),
      { color: group.colour, symbol: SYMBOLS[solid ? 0 : group.marker] },
    )));
  }
  const known = everyRow.filter((row) => !Number.isNaN(by.values[row]));
  const scale = { color: pick(by.values, known), colorscale: graded(VIRIDIS), cmin: by.limits[0], cmax: by.limits[1] };
  return [trace(known, scale), trace(everyRow.filter((row) => Number.isNaN(by.values[row])), { color: GREY })];
}

function ellipse({ group, mean, covariance }, [i, j]) {
  const a = Math.sqrt(covariance[i][i]), b = a && covariance[i][j] / a;
  const c = Math.sqrt(Math.max(covariance[j][j] - b * b, 0)), colour = colouring().groups[group].colour;
  const ring = upTo(73).map((step) => [Math.cos, Math.sin].map((part) => rows.reach * part((step * Math.PI) / 36)));
  return {
    type: POINTS, mode: "lines", hoverinfo: "skip", line: { color: colour, width: 1.5 },
    x: ring.map(([u]) => mean[i] + a * u), y: ring.map(([u, v]) => mean[j] + b * u + c * v),
  };
}

function key(group, at) {
  const button = element("button", { type: "button", title: "Show or hide" });
  button.innerHTML = `<svg viewBox="0 0 10 10"><path fill="${group.colour}" d="${OUTLINES[group.marker]}"/></svg>`;
  button.append(group.name);
  button.ariaPressed = !hiddenGroups.has(at);
  button.onclick = () => {
    if (!hiddenGroups.delete(at)) hiddenGroups.add(at);
    button.ariaPressed = !hiddenGroups.has(at);
    changed("legend");
  };
  return button;
}

byId("colour").addEventListener("input", () => hiddenGroups.clear());

chart("legend", ["colour"], () => {
  const by = colouring(), ramp = element("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${VIRIDIS})`;
  const [low, high] = (by?.limits ?? []).map((limit) => element("span", {}, number(limit)));
  byId("legend").replaceChildren(...(!by ? [] : by.groups.length ? by.groups.map(key) : [low, ramp, high]));
});

const PLANE = ["across", "up", "colour", "legend"];

chart("scores", [...PLANE, "ellipses", "names"], () => {
  const shown = pair(), columns = shown.map(along), by = colouring(), named = byId("names").checked;
  const clouds = (nAxes > 1 && by?.clouds) || [];
  const rings = clouds.filter(({ group }) => byId("ellipses").checked && !hiddenGroups.has(group)).map((cloud) => ellipse(cloud, shown));
  const [first, second] = pick(rows.spreads, shown), ratio = Math.max(first / second, second / first);
  const ranges = columns.map((column, side) => extent(column.concat(...rings.map((ring) => ring["xy"[side]])), named ? 0.1 : 0.05));
  const within = frame("scores", ranges, ratio < rows.unequal);
  const outward = (row) => Math.hypot(columns[0][row] / first || 0, columns[1][row] / second);
  const visible = named ? everyRow.filter((row) => !by?.groups.length || !hiddenGroups.has(by.values[row])) : [];
  const outermost = visible.sort((a, b) => outward(b) - outward(a)).slice(0, 60);
  const annotations = placed(within, outermost.map((row) => [columns[0][row], columns[1][row]]), pick(rows.ids, outermost), "crowd");
  byId("ellipses").parentElement.hidden = !clouds.length;
  note("scores", rings.length && rows.ellipses, ratio >= rows.unequal && "The axes have different scales.",
    named && annotations.length < visible.length && "Outer rows are named first, as far as there is room.", rows.note);
  return draw("scores", [...coloured(columns, POINTS), ...rings], { ...within.layout(...shown.map(titleOf)), annotations });
});

function arrowsOf(record) {
  const shown = pair(), entry = record.pairs[[Math.min(...shown), Math.max(...shown)]];
  const tips = entry.shown.map((at) => shown.map((side) => (entry.stretch ?? 1) * record.values[side][at]));
  return { tips, names: pick(record.names, entry.shown), remark: entry.note };
}

if (data.biplots.length) offer("scaling", data.biplots.map(({ scaling }) => capital(scaling)));

chart("biplot", [...PLANE, "scaling"], () => {
  const biplot = data.biplots[chosen("scaling")], { tips, names, remark } = arrowsOf(biplot);
  const columns = pair().map((at) => rows.scores[at].map((score) => score / biplot.divisors[at]));
  const within = frame("biplot", columns.map((column, side) => extent(column.concat(tips.map((tip) => 1.3 * tip[side])), 0.05)), true);
  const traces = coloured(columns, POINTS);
  traces.forEach(({ marker }) => (marker.opacity = 0.55));
  note("biplot", remark, rows.note);
  return draw("biplot", traces, { ...within.layout(...pair().map(titleOf)), annotations: arrowsTo(within, tips, names) });
});

chart("circle", ["across", "up"], () => {
  const { tips, names, remark } = arrowsOf(data.circle), within = frame("circle", [[-1.2, 1.2], [-1.1, 1.1]], true);
  const marks = {
    mode: "markers", x: tips.map(([x]) => x), y: tips.map(([, y]) => y), marker: { size: 12, opacity: 0 }, hoverinfo: "text",
    text: tips.map((tip, at) => `<b>${plain(names[at])}</b><br>${tip.map((value) => value.toFixed(2)).join(", ")}`),
  };
  const shapes = [{ type: "circle", x0: -1, y0: -1, x1: 1, y1: 1, line: { color: FAINT, width: 1 } }];
  const layout = within.layout(...pair().map((at) => `Correlation with ${titleOf(at)}`));
  note("circle", remark);
  return draw("circle", [marks], { ...layout, shapes, annotations: arrowsTo(within, tips, names) });
});

chart("solid", [...PLANE, "depth"], () => {
  if (!WEBGL) return note("solid", "This view needs WebGL, which this browser has turned off.");
  const shown = [...pair(), chosen("depth")], width = byId("solid").clientWidth;
  const sides = shown.map((at, side) => [`${"xyz"[side]}axis`, { title: { text: titleOf(at) }, showspikes: false, nticks: 6, tickfont: { size: 10 } }]);
  const camera = { eye: width < 450 ? { x: 1.75, y: -1.75, z: 1 } : { x: 1.45, y: -1.45, z: 0.85 }, center: { x: 0, y: 0, z: -0.15 } };
  note("solid", rows.note);
  return draw("solid", coloured(shown.map(along), "scatter3d"), {
    height: Math.min(Math.max(0.9 * width, 340), 470), margin: { l: 0, r: 0, t: 0, b: 0 }, dragmode: "turntable", uirevision: "kept",
    scene: { ...Object.fromEntries(sides), aspectmode: "cube", camera },
  });
});

chart("outliers", [], () => {
  const found = data.outliers, columns = [found.x, found.y], limits = [found.x_limit, found.y_limit];
  // On a logarithmic axis, everything under a hundredth of the limit sits at its edge.
  const floors = limits.map((limit, side) => (found.logarithmic[side] ? limit / 100 : 0));
  const shown = columns.map((column, side) => column.map((value) => Math.max(value, floors[side])));
  const scaled = (value, side) => (found.logarithmic[side] ? Math.log10(value) : value);
  const ranges = shown.map((column, side) => extent([...column, limits[side] ?? 0, floors[side]].map((value) => scaled(value, side)), 0.05));
  const within = frame("outliers", ranges, false), layout = within.layout(found.x_title, found.y_title);
  [layout.xaxis, layout.yaxis].forEach((each, side) => (each.type = found.logarithmic[side] ? "log" : "linear"));
  const traces = [false, true].map((flagged) => {
    const members = everyRow.filter((row) => found.flagged[row] === flagged);
    const marker = { ...DOT, color: flagged ? RED : BLUE, ...(flagged && { symbol: "triangle-up", size: DOT.size + 2 }) };
    const text = members.map((row) => `<b>${plain(rows.ids[row])}</b><br>${number(found.x[row])}, ${number(found.y[row])}`);
    return { type: POINTS, mode: "markers", x: pick(shown[0], members), y: pick(shown[1], members), marker, text, hoverinfo: "text" };
  });
  const marks = found.worst.map((row) => shown.map((column, side) => scaled(column[row], side)));
  const shapes = limits.flatMap((limit, side) => (limit === null ? [] : rule(side === 1, limit)));
  note("outliers", found.verdict, rows.note);
  return draw("outliers", traces, { ...layout, shapes, annotations: placed(within, marks, pick(rows.ids, found.worst), "few") });
});
