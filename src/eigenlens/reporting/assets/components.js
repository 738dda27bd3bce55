// The charts with a mark or a curve for each component.

const wholeTicks = (count) => ({ dtick: count <= 12 ? 1 : undefined, showgrid: false, zeroline: false });

chart("scree", [], () => {
  const { numbers, shares, cumulative, kept, threshold, label, top } = data.scree;
  const hovertext = data.titles.map((title, at) => `${plain(title)}<br>So far: ${cumulative[at].toFixed(1)}%`);
  const bar = (name, color, ...span) => ({
    type: "bar", name, marker: { color }, x: numbers.slice(...span), y: shares.slice(...span),
    hovertext: hovertext.slice(...span), hoverinfo: "text",
  });
  const range = [numbers[0] - 0.7, numbers.at(-1) + 0.7];
  const yaxis = top < 100 ? "y2" : "y", shareAxis = (title, end, more) => axis(title, { range: [0, 1.03 * end], dtick: end / 5, ticksuffix: "%", ...more });
  const traces = [
    bar("Kept", BLUE, 0, kept),
    bar("Left out", GREY, kept),
    { name: "Running total", mode: numbers.length > 30 ? "lines" : "lines+markers", x: numbers, y: cumulative, yaxis, line: { color: INK, width: 1.5 }, hovertext, hoverinfo: "text" },
    { name: label, mode: "lines", x: range, y: [threshold, threshold], yaxis, line: { color: RED, width: 1.2, dash: "dash" }, hoverinfo: "skip" },
  ];
  return draw("scree", traces, {
    ...WITH_LEGEND, barmode: "overlay", xaxis: axis(capital(data.noun), { range, ...wholeTicks(numbers.length) }),
    yaxis: shareAxis("Share of the variance", top),
    yaxis2: shareAxis("Running total", 100, { overlaying: "y", side: "right", tickmode: "linear", showgrid: false, automargin: true }),
  });
});

chart("intervals", [], () => {
  const { names, variances, low, high, groups } = data.intervals;
  const trace = {
    mode: "markers", x: upTo(names.length), y: variances, marker: { color: BLUE, size: 8 }, hoverinfo: "text",
    hovertext: names.map((name, at) => `${name}: ${number(low[at], 3)} to ${number(high[at], 3)}`),
    error_y: { array: high.map((end, at) => end - variances[at]), arrayminus: low.map((end, at) => variances[at] - end), color: BLUE },
  };
  const shapes = groups.map(([first, last]) => ({
    type: "rect", yref: "paper", x0: first - 0.4, x1: last + 0.4, y0: 0, y1: 1, fillcolor: ORANGE, opacity: 0.18, line: { width: 0 }, layer: "below",
  }));
  note("intervals", groups.length && "Shaded components cannot be told from their neighbours.");
  return draw("intervals", [trace], {
    shapes, xaxis: namedAxis(names, { range: [-0.6, names.length - 0.4] }),
    yaxis: axis("Variance", { rangemode: "tozero" }),
  });
});

chart("curve", [], () => {
  const [x, shares] = data.curve, trace = { x, y: shares.map((share) => 100 * share), line: { color: BLUE }, hoverinfo: "x+y" };
  const end = data.scree.cumulative.at(-1);
  note("curve", `The dashed line is the ${end.toFixed(1)}% that it holds in the end.`);
  return draw("curve", [trace], {
    shapes: [rule(true, end, RED)], xaxis: axis("Rows presented", { type: "log", dtick: 1 }),
    yaxis: axis("Share of the variance", { rangemode: "tozero", ticksuffix: "%" }),
  });
});

if (data.traces) offer("stretch", data.traces.map(({ name }) => name));

chart("traces", ["stretch"], () => {
  const { start, curves } = data.traces[chosen("stretch")], names = data.titles.slice(0, curves.length);
  const traces = curves.map((curve, at) => ({
    mode: "lines", x0: start, y: curve.map((value) => at - 0.55 * value), line: { color: BLUE, width: 0.8 }, hoverinfo: "x",
  }));
  note("traces", names.length < data.titles.length && `The first ${names.length} are drawn.`);
  return draw("traces", traces, {
    ...listLayout(names), height: Math.max(300, 70 + 28 * names.length), xaxis: axis("Row index", { zeroline: false, exponentformat: "none" }),
  });
});
