// Rows rebuilt from k components. Every picture, profile and error was computed beforehand.

const slider = data.slider;
const isOdd = (at) => at >= slider.ids.length - slider.nOdd;

if (slider) {
  Object.assign(byId("k"), { max: slider.counts.length - 1, value: slider.counts.indexOf(data.kept) });
  if (byId("example")) offer("example", slider.ids.map((id, at) => id + (isOdd(at) ? " (among the oddest)" : "")));
}

function rebuiltPictures(stop) {
  const figures = slider.ids.map((id, at) => element(
    "figure", {},
    picture(slider.originals[at], id), picture(slider.rebuilt[stop][at], `${id}, rebuilt`),
    element("figcaption", {}, id + (isOdd(at) ? " (odd)" : ""), element("br"), `error ${number(slider.errors[stop][at], 3)}`),
  ));
  byId("slider").replaceChildren(...figures);
  note("slider", "Originals are above, and what is rebuilt is below.");
}

function rebuiltProfile(stop) {
  const { names, positions, mean, scale } = slider, row = chosen("example");
  const ofRow = (values) => values.slice(row * names.length, (row + 1) * names.length);
  const line = (name, y, color, dash) => ({
    name, y, x: positions ?? upTo(names.length), mode: positions ? "lines" : "lines+markers", line: { color, dash, width: 1.8 },
    hovertext: y.map((value, at) => `${name}<br>${plain(names[at])}: ${number(mean[at] + scale[at] * value)}`), hoverinfo: "text",
  });
  // One range for every k, so that only the curve moves.
  const range = extent([slider.originals, ...slider.rebuilt].flatMap(ofRow).filter(Number.isFinite), 0.08);
  const traces = [line("Original", ofRow(slider.originals), INK), line("Rebuilt", ofRow(slider.rebuilt[stop]), ORANGE, positions ? "solid" : "dash")];
  note("slider", `This row's error is ${number(slider.errors[stop][row])}${slider.unit}.`, slider.note);
  return draw("slider", traces, {
    ...WITH_LEGEND, yaxis: axis(slider.yTitle, { range }),
    xaxis: positions ? axis(plain(slider.xTitle)) : namedAxis(names, { range: [-0.5, names.length - 0.5] }),
  });
}

chart("slider", ["k", "example"], () => {
  const stop = chosen("k"), count = slider.counts[stop], { errors, shares, n_rows: nRows } = slider.losses;
  byId("count").value = byId("k").ariaValueText = count;
  byId("loss").replaceChildren(
    `Over ${nRows.toLocaleString("en")} row${nRows === 1 ? "" : "s"}, `, element("b", { id: "lost" }, `${(100 * shares[stop]).toFixed(1)}%`),
    ` of the ${slider.whole} is lost, and the root mean square error of a cell is `,
    element("b", { id: "error" }, number(errors[stop])), `${slider.unit}.${slider.gaps}`, count > data.kept ? ` The model keeps ${data.kept}.` : "",
  );
  return data.gallery ? rebuiltPictures(stop) : rebuiltProfile(stop);
});
