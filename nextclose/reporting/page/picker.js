// Show the chart and the next forecasts of the series that the reader picks. See picker.py.
const picker = document.querySelector("#picker select");
if (picker) {
  const data = JSON.parse(document.querySelector("#picker-data").textContent);
  const byName = new Map(data.series.map((own) => [own.name, own]));
  const chart = document.querySelector("#picker svg");
  const body = document.querySelector("#next-table tbody");
  const pattern = body.rows[0].cloneNode(true);

  const add = (tag, attributes, text = "") => {
    const shape = document.createElementNS(chart.namespaceURI, tag);
    for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
    shape.textContent = text;
    return chart.appendChild(shape);
  };

  // About four round values between `low` and `high`, and their labels.
  const ticks = (low, high) => {
    const power = 10 ** Math.floor(Math.log10((high - low) / 5));
    const step = power * [1, 2, 5, 10].find((n) => (high - low) / (n * power) <= 5);
    const digits = Math.min(Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), 20);
    const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    const found = [];
    for (let n = Math.ceil(low / step); n * step <= high; n++) {
      found.push([n * step, (n * step + 0).toLocaleString("en", format)]);
    }
    return found;
  };

  // The chart is drawn at the size it is shown, so its text is as large on a phone as anywhere.
  const draw = (own) => {
    const [width, height] = [chart.clientWidth, chart.clientHeight];
    const dates = data.calendars[own.dates].split(",");
    const [lowest, highest] = [Math.min, Math.max].map((end) => end(...own.values.flat()));
    const margin = (highest - lowest || Math.abs(highest) || 1) * 0.04;
    const [low, high] = [lowest - margin, highest + margin];
    const levels = ticks(low, high);
    const left = 10 + 7.5 * Math.max(...levels.map(([, label]) => label.length));
    const x = (place) => left + ((width - left - 4) * place) / Math.max(dates.length - 1, 1);
    const y = (value) => 6 + ((height - 30) * (high - value)) / (high - low);
    const points = (line) => line.map((value, place) => `${x(place)},${y(value)}`);

    chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
    chart.replaceChildren();
    for (const [level, label] of levels) {
      add("line", { x1: left, x2: width, y1: y(level), y2: y(level), stroke: "#e7e7e7" });
      add("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, label);
    }
    add("text", { x: left, y: height - 5 }, dates[0]);
    add("text", { x: width, y: height - 5, "text-anchor": "end" }, dates.at(-1));
    if (data.band) {
      const [lower, upper] = own.values.slice(-2).map(points);
      add("polygon", { points: [...lower, ...upper.reverse()].join(" "), fill: data.colours[data.band] });
    }
    // The observed values come first in the data, and are drawn last, on top.
    for (const place of [...data.lines.keys()].slice(1).concat(0)) {
      const [name, line] = [data.lines[place], points(own.values[place]).join(" ")];
      const dashes = place === 1 ? "5 3" : "none";
      const stroke = place ? data.colours[name] : "currentColor";
      add("polyline", { points: line, stroke, "stroke-dasharray": dashes, "data-name": name });
    }
  };

  const tableRow = (texts) => {
    const row = pattern.cloneNode(true);
    const swatch = row.querySelector(".swatch");
    texts.forEach((text, place) => (row.cells[place].textContent = text));
    swatch.style.background = data.colours[texts[0]];
    row.cells[0].prepend(swatch);
    // As in the page's other tables, only a long name may be broken.
    row.cells[0].className = texts[0].length < 15 ? "unbroken" : "prose";
    return row;
  };

  const show = (name = picker.value) => {
    const own = byName.get(name);
    picker.value = name;
    document.querySelector("#picker-ratios").textContent = own.ratios;
    document.querySelector("#next-origin").textContent = own.origin;
    body.replaceChildren(...own.rows.map(tableRow));
    draw(own);
  };

  picker.addEventListener("change", () => show());
  new ResizeObserver(() => draw(byName.get(picker.value))).observe(chart.parentElement);
  for (const button of document.querySelectorAll("#picker button")) {
    button.addEventListener("click", () => show(button.value));
  }
  for (const cell of document.querySelectorAll("#overview-table td:first-child")) {
    const name = cell.textContent;
    if (!byName.has(name)) continue;
    const link = Object.assign(document.createElement("a"), { href: "#picker", textContent: name });
    link.addEventListener("click", () => show(name));
    cell.replaceChildren(link);
  }
  show();
}
