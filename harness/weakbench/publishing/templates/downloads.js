// A view's files, from the pieces that latex_tables.py and spreadsheet.py prepared.
const PARTIAL = " Only some methods or data sets are shown; bold, differences, ranks and pooled verdicts refer to all.";

function parts(items, most) {
  const count = Math.ceil(items.length / most);
  const start = (part) => Math.ceil((items.length * part) / count);
  return Array.from({ length: count }, (_, part) => items.slice(start(part), start(part + 1)));
}

function floats(grid, frame, shown, order) {
  const own = grid.columns.length - grid.summary;
  const places = [...grid.columns.keys()].filter((place) => grid.columns[place].of.every(shown.dataset));
  const across = parts(places.filter((place) => place < own), grid.most_columns);
  across.at(-1)?.push(...places.filter((place) => place >= own));
  const kept = grid.rows.filter((row) => row.of.every(shown.method) && grid.of.every(shown.dataset));
  const isPartial = kept.length < grid.rows.length || places.length < grid.columns.length;
  if (order) kept.sort((one, other) => order.indexOf(one.of[0]) - order.indexOf(other.of[0]));
  const pairs = across.flatMap((part) => parts(kept, grid.most_rows).map((rows) => [part, rows]));
  return pairs.map(([part, rows], before) => {
    const columns = part.map((place) => grid.columns[place]);
    const named = new Set([...grid.always, ...[...columns, ...rows].flatMap((line) => line.notes)]);
    const values = {
      environment: part.length > grid.narrow ? "table*" : "table",
      caption: grid.caption + (isPartial ? PARTIAL : "") + (before ? " (Continued.)" : ""),
      label: grid.label + (before ? `:part-${before + 1}` : ""),
      alignment: "r".repeat(part.length),
      headings: [grid.corner, ...columns.map((column) => column.cells[0])].join("\n & "),
      rows: rows.map(({ cells }) => `${[cells[0], ...part.map((place) => cells[place + 1])].join(" & ")} \\\\\n`).join(""),
      notes: grid.notes.filter((note) => named.has(note)).join("\n\\quad "),
    };
    return frame.replace(/\$(\w+)/g, (_, name) => values[name]);
  });
}

function latexOf({ head, frame, foot, scores, others }, { shown, metric, spread, order }) {
  const [costs, ...rest] = others[spread];
  const sorted = [scores[metric][spread], costs].flatMap((grid) => floats(grid, frame, shown, order));
  return [head, ...sorted, ...rest.flatMap((grid) => floats(grid, frame, shown)), foot].join("");
}

function csvOf({ header, lines }, shown, order) {
  const kept = lines.filter(([datasets, methods]) => datasets.every(shown.dataset) && methods.every(shown.method));
  if (order) kept.sort((one, other) => order.indexOf(one[1][0]) - order.indexOf(other[1][0]));
  return header + kept.map((line) => line[2]).join("");
}

function download(name, data, state) {
  const text = {
    "table.tex": () => latexOf(data.latex, state),
    "table.csv": () => csvOf(data.csv.table[state.metric], state.shown, state.order),
    "claims.csv": () => csvOf(data.csv.claims, state.shown),
    "sweeps.csv": () => csvOf(data.csv.sweeps, state.shown),
  }[name]();
  save(name, text);
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

// From disk, a browser ignores `download` and shows what it can. copies.js holds those files once more.
for (const link of location.protocol === "file:" ? all("a[download]:not([href$='.csv'])") : []) {
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    if (!window.copies) await new Promise((onload) => add(document.head, "script", { src: "copies.js", onload }));
    const file = link.getAttribute("href");
    save(file.split("/").at(-1), await unpacked(copies[file]).blob());
  });
}
