const shade = (percent) => `rgb(59 130 214 / ${Math.round(6.5 * Math.sqrt(percent))}%)`;
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const unpacked = (base64) => new Response(new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("deflate")));

function labelledMatrix(holder, classes, percents) {
  const table = add(holder, "table");
  const head = table.createTHead().insertRow();
  for (const name of ["", ...classes]) add(add(head, "th", { scope: "col", title: name }), "span", { textContent: name });
  const body = table.createTBody();
  classes.forEach((name, row) => {
    const line = body.insertRow();
    add(line, "th", { scope: "row", textContent: name, title: name });
    for (const percent of percents.subarray(row * classes.length, (row + 1) * classes.length)) {
      add(line, "td", { textContent: percent || "" }).style.background = shade(percent);
    }
  });
}

function pixelMatrix(holder, classes, percents) {
  const size = classes.length;
  const describe = (place) => `${classes[Math.floor(place / size)]} as ${classes[place % size]}: ${percents[place]}%`;
  const mistakes = [...percents.keys()].filter((place) => percents[place] && place % (size + 1));
  const worst = `Most confused: ${mistakes.sort((a, b) => percents[b] - percents[a]).slice(0, 3).map(describe).join(", ") || "none"}`;
  const canvas = add(holder, "canvas", { width: size, height: size, role: "img", ariaLabel: worst });
  const readout = add(holder, "output", { textContent: worst });
  const picture = new ImageData(size, size);
  percents.forEach((percent, place) => picture.data.set([59, 130, 214, 36 * Math.sqrt(percent)], 4 * place));
  canvas.getContext("2d").putImageData(picture, 0, 0);
  const along = (offset, length) => Math.max(0, Math.min(size - 1, Math.floor((size * offset) / length)));
  canvas.onpointermove = canvas.onpointerdown = ({ offsetX, offsetY }) => {
    readout.textContent = describe(along(offsetY, canvas.clientHeight) * size + along(offsetX, canvas.clientWidth));
  };
  canvas.onmouseleave = () => (readout.textContent = worst);
}

function drawMatrix(figure, matrix) {
  const holder = figure.querySelector(".matrix");
  holder.replaceChildren();
  figure.querySelector("figcaption").textContent = "";
  if (!matrix) return;
  const largestLabelled = innerWidth > 700 ? 21 : 12;
  (matrix.classes.length > largestLabelled ? pixelMatrix : labelledMatrix)(holder, matrix.classes, bytesOf(matrix.percents));
  const faint = matrix.faint ? ` Shares under ${matrix.faint}% count as 0.` : "";
  figure.querySelector("figcaption").textContent =
    `Rows are true classes and columns predicted ones, in percent of the row. Seeds: ${matrix.seeds.join(",\u00a0")}.${faint}`;
}
