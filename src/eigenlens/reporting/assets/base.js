// What every chart shares: the numbers, the controls, and plotly's settings.

function unpacked(key, value) {
  const text = value?.$f4 ?? value?.$f8;
  if (typeof text !== "string") return value;
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return Array.from(new ("$f4" in value ? Float32Array : Float64Array)(bytes.buffer));
}

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("numbers").textContent, unpacked);
const [BLUE, ORANGE, , , , RED] = data.palette.few;
const GREY = data.palette.grey, INK = "#22272e", FAINT = "#57606a";
const FONT = getComputedStyle(document.body).fontFamily;
const MARGIN = { l: 54, r: 10, t: 10, b: 44, autoexpand: false };
const TOUCH = matchMedia("(pointer: coarse)").matches;
const WEBGL = Boolean(document.createElement("canvas").getContext("webgl"));

// plotly reads tags and entities in any text, so all of the user's goes through this.
const plain = (text) => text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const pick = (values, places) => places.map((place) => values[place]);
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function number(value, digits = 4) {
  if (Number.isNaN(value)) return "missing";
  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e12) return Math.round(value).toLocaleString("en");
  const rounded = Number(value.toPrecision(digits));
  return size && (size < 1e-4 || size >= 1e12) ? rounded.toExponential() : String(rounded);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function offer(id, names, chosen = 0) {
  const select = byId(id);
  select.replaceChildren(...names.map((name, index) => new Option(name, index)));
  select.value = chosen;
  select.parentElement.hidden = names.length < 2;
}

const chosen = (id) => Number(byId(id).value);
const choices = (count) => upTo(count).map((at) => data.titles[at] + (at < data.kept ? "" : ", left out"));

function note(id, ...sentences) {
  byId(`${id}-note`).textContent = sentences.filter(Boolean).join(" ");
}

function axis(title, more) {
  const text = { text: title, standoff: 8 };
  return { title: text, gridcolor: "#eef0f3", zerolinecolor: GREY, exponentformat: "SI", ...more };
}

function rule(across, at, colour = FAINT) {
  const ends = across ? { xref: "paper", x0: 0, x1: 1, y0: at, y1: at } : { yref: "paper", y0: 0, y1: 1, x0: at, x1: at };
  return { type: "line", line: { color: colour, width: 1.2, dash: "dash" }, ...ends };
}

const LEGEND = { showlegend: true, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" } };
const WITH_LEGEND = { ...LEGEND, margin: { ...MARGIN, autoexpand: true } };

function draw(id, traces, layout) {
  const chart = byId(id);
  const settled = {
    width: chart.clientWidth, height: 380, margin: MARGIN, showlegend: false, hovermode: "closest",
    font: { family: FONT, size: 12, color: INK }, hoverlabel: { bgcolor: "#fff", font: { color: INK } },
    // On a phone, a drag must scroll the page.
    dragmode: TOUCH ? false : "zoom", ...layout,
  };
  // Only these buttons: plotly's own set includes one that uploads the chart.
  const buttons = [["toImage", layout.scene ? "resetCameraDefault3d" : "resetScale2d"]];
  const config = {
    displaylogo: false, showSendToCloud: false, typesetMath: false, showTips: false, scrollZoom: false,
    modeBarButtons: buttons, displayModeBar: TOUCH ? false : "hover", doubleClick: "reset",
    toImageButtonOptions: { filename: id, scale: 2 },
  };
  return Plotly.react(chart, traces, structuredClone(settled), config);
}

const charts = [];

// A chart is drawn at the start, when the width changes, and when one of its controls does.
function chart(id, controls, paint) {
  if (byId(id)) charts.push({ controls, paint });
}

let queue = Promise.resolve();
const stale = new Set();

function refresh(some) {
  some.forEach((each) => stale.add(each));
  document.body.dataset.busy = "true";
  queue = queue.then(async () => {
    for (const each of stale) {
      stale.delete(each);
      try {
        await each.paint();
      } catch (error) {
        console.error(error);
      }
      if (stale.size) await new Promise((resume) => setTimeout(resume));
    }
    document.body.dataset.busy = "false";
  });
}

const changed = (control) => refresh(charts.filter(({ controls }) => controls.includes(control)));

function start() {
  document.addEventListener("input", (event) => changed(event.target.id));
  let width;
  new ResizeObserver(() => {
    if (width !== (width = document.body.clientWidth) && width) refresh(charts);
  }).observe(document.body);
}
