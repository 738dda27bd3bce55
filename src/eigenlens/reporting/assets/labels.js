// Frames of a known size in pixels, and names placed in them so that none covers another.

const GAPS = [4, 13, 25, 40, 58, 82, 110], TURNS = [0, 30, -30, 60, -60, 90, -90, 135, -135, 180];
const ruler = document.createElement("canvas").getContext("2d");

function extent(values, padding) {
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const room = padding * (high - low) || Math.abs(low) || 1;
  return [low - room, high + room];
}

// With `equal`, a unit is as long on one axis as on the other.
function frame(id, ranges, equal) {
  const width = byId(id).clientWidth, height = Math.min(Math.max(0.9 * width, 340), 500);
  const size = [width - MARGIN.l - MARGIN.r, height - MARGIN.t - MARGIN.b];
  let units = ranges.map(([low, high], side) => (high - low) / size[side]);
  if (equal) units = units.map(() => Math.max(...units));
  ranges = ranges.map(([low, high], side) => [-1, 1].map((sign) => (low + high + sign * units[side] * size[side]) / 2));
  return {
    size,
    pixels: (point) => point.map((value, side) => (value - ranges[side][0]) / units[side]),
    layout: (across, up) => ({
      height,
      xaxis: axis(across, { range: ranges[0] }),
      yaxis: axis(up, { range: ranges[1], ...(equal && { scaleanchor: "x" }) }),
    }),
  };
}

// The marks are the tips of "arrows" from the origin, which are kept clear; a "few" points; or a
// "crowd" of them, in which a name is left out unless it has room close by.
function placed(frame, marks, names, kind) {
  const arrows = kind === "arrows";
  const fontSize = arrows ? 12 : 10.5, tips = marks.map(frame.pixels), boxes = [];
  const origin = arrows ? frame.pixels([0, 0]) : frame.size.map((side) => side / 2);
  const steps = arrows ? upTo(24).map((step) => (step + 1) / 24) : [1];
  const clear = tips.flatMap((tip) => steps.map((step) => tip.map((end, side) => origin[side] + step * (end - origin[side]))));
  const near = (a, b, x, y) => Math.abs(a[0] - b[0]) < x && Math.abs(a[1] - b[1]) < y;
  ruler.font = `${fontSize}px ${FONT}`;
  return tips.flatMap((tip, index) => {
    const half = [ruler.measureText(names[index]).width / 2 + 3, 0.65 * fontSize + 2];
    const outward = Math.atan2(tip[1] - origin[1], tip[0] - origin[0]);
    let best = { cost: kind === "crowd" ? 30 : Infinity };
    for (const gap of GAPS) for (const turn of TURNS) {
      const way = [Math.cos, Math.sin].map((part) => part(outward + (turn * Math.PI) / 180));
      const reach = gap + Math.min(...half.map((side, at) => side / Math.abs(way[at])));
      // A name at the edge slides inward.
      const place = tip.map((from, at) => Math.min(Math.max(from + way[at] * reach, half[at]), frame.size[at] - half[at]));
      let cost = gap + Math.abs(turn) / 9;
      if (cost >= best.cost || boxes.some((box) => near(place, box.place, half[0] + box.half[0], half[1] + box.half[1]))) continue;
      cost += 30 * clear.filter((point) => near(place, point, ...half)).length;
      if (cost < best.cost) best = { cost, place, gap, half };
    }
    if (!best.place) return [];
    boxes.push(best);
    return {
      name: "label", x: marks[index][0], y: marks[index][1], text: plain(names[index]),
      ax: best.place[0] - tip[0], ay: tip[1] - best.place[1], xanchor: "center", yanchor: "middle",
      font: { size: fontSize, color: arrows ? INK : FAINT }, borderpad: 0, standoff: 2, arrowhead: 0, arrowwidth: 0.6,
      arrowcolor: best.gap > GAPS[0] ? FAINT : "rgba(0,0,0,0)", bgcolor: `rgba(255,255,255,${arrows ? 0.75 : 0})`,
    };
  });
}

function arrowsTo(frame, tips, names) {
  const from = { ax: 0, ay: 0, axref: "x", ayref: "y", text: "", arrowhead: 2, arrowwidth: 1.3, arrowcolor: INK };
  return [...tips.map(([x, y]) => ({ x, y, ...from })), ...placed(frame, tips, names, "arrows")];
}
