// The charts of the variables: loadings and pictures.

// Names go on an axis as its tick text, so that plotly takes none for a number or a date.
const namedAxis = (names, more) => ({
  tickvals: upTo(names.length), ticktext: names.map(plain), showgrid: false, zeroline: false, automargin: true, ...more,
});
const listLayout = (names) => ({
  height: Math.max(300, 70 + 19 * names.length), margin: { ...MARGIN, autoexpand: true },
  yaxis: namedAxis(names, { range: [names.length - 0.5, -0.5], fixedrange: true, ticklabelstandoff: 4 }),
});

function bars(at) {
  const { names, values, margins, note: remark } = data.loadings.bars[at];
  const trace = {
    type: "bar", orientation: "h", x: values, y: upTo(names.length), marker: { color: values.map((value) => (value < 0 ? BLUE : RED)) },
    hovertext: names.map((name, row) => `${plain(name)}: ${number(values[row], 3)}`), hoverinfo: "text",
    error_x: { visible: Boolean(margins), array: margins ?? [], color: INK, thickness: 1.2, width: 3 },
  };
  note("loadings", data.loadings.correlations && "These loadings are correlations.", margins && "Whiskers are 95% intervals from resampling.", remark);
  return draw("loadings", [trace], { ...listLayout(names), xaxis: axis(`Loading on ${data.titles[at]}`) });
}

function heatMap() {
  const { names, values, note: remark } = data.loadings.map, across = upTo(values[0].length);
  const trace = {
    type: "heatmap", z: values, zmid: 0, colorscale: graded(data.palette.signed), xgap: 1, ygap: 1,
    colorbar: { thickness: 10, outlinewidth: 0, xpad: 4 }, hoverinfo: "text",
    hovertext: values.map((line, row) => line.map((value, at) => `${plain(names[row])}, ${data.titles[at]}: ${number(value, 3)}`)),
  };
  const ticktext = across.map((at) => data.titles[at].replace(/ \((.*)\)/, (_, share) => `<br>${plain(share)}`));
  note("loadings", data.loadings.correlations && "These loadings are correlations.", remark);
  return draw("loadings", [trace], { ...listLayout(names), xaxis: { ...namedAxis(across.map(String)), ticktext } });
}

function spectrum(at) {
  const { positions, curves, xTitle, yTitle, note: remark } = data.loadings.spectra;
  const trace = { mode: "lines", x: positions, y: curves[at], line: { color: BLUE, width: 1.6 }, hoverinfo: "x+y" };
  note("loadings", remark);
  return draw("loadings", [trace], { xaxis: axis(plain(xTitle)), yaxis: axis(`${yTitle} in ${data.titles[at]}`) });
}

const views = { ...(data.loadings?.spectra && { Spectrum: spectrum }), Bars: bars, "Heat map": heatMap };
if (data.loadings) {
  offer("view", Object.keys(views));
  offer("loaded", choices(data.loadings.bars.length));
}

chart("loadings", ["view", "loaded"], () => {
  const view = Object.values(views)[chosen("view")];
  byId("loaded").parentElement.hidden = view === heatMap || data.loadings.bars.length < 2;
  return view(chosen("loaded"));
});

const picture = (src, alt) => element("img", { src, alt });

chart("gallery", [], () => byId("gallery").replaceChildren(
  ...data.gallery.map(([title, src]) => element("figure", {}, picture(src, title), element("figcaption", {}, title))),
));
