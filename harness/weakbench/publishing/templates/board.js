const panels = all("main details[id]");
const openAtFirst = panels.filter((panel) => panel.open).map((panel) => panel.id);
const target = () => document.getElementById(location.hash.slice(1));

// Panels. One that holds the link's target is open, whatever else the address says.
function drawPanels(view) {
  const open = view.has("open") ? view.getAll("open") : openAtFirst;
  for (const panel of panels) panel.open = open.includes(panel.id) || panel.contains(target());
}

function notePanels() {
  const open = panels.filter((panel) => panel.open).map((panel) => panel.id);
  const url = addressWith("open", `${open}` === `${openAtFirst}` ? [] : open.length ? open : [""]);
  if (target()?.closest("details:not([open])")) url.hash = "";
  if (url.href !== location.href) history.replaceState(null, "", url);
  draw();
}

// Sorting. The address says "best" or "worst", so a sort outlives a change to a metric that runs the other way.
function drawOrder(table, original, view) {
  const [, end, key] = /^(best|worst):(.*)/s.exec(view.get(table.dataset.sort)) ?? [];
  const heading = all("[data-key]", table).find((one) => one.dataset.key === key);
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  const rows = [...original];
  if (heading) {
    const column = heading.cellIndex;
    const sign = "lowestFirst" in heading.dataset === (end === "best") ? 1 : -1;
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = (row) => (row.cells[column].dataset.value ?? row.cells[column].firstChild?.textContent ?? "").trim();
    rows.sort((one, other) => {
      const [a, b] = [text(one), text(other)];
      if (!a || !b) return !a - !b;
      return sign * (column ? a - b : a.localeCompare(b, undefined, { numeric: true }));
    });
  }
  if (rows.some((row, place) => row !== table.tBodies[0].rows[place])) table.tBodies[0].append(...rows);
}

function makeSortable(table) {
  const original = [...table.tBodies[0].rows];
  drawers.push((view) => drawOrder(table, original, view));
  for (const heading of all("[data-key]", table)) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    if (heading.firstChild) button.append(heading.firstChild);
    heading.prepend(button);
    heading.addEventListener("click", (event) => {
      const [name, key] = [table.dataset.sort, heading.dataset.key];
      const end = address().get(name) === `best:${key}` ? "worst" : "best";
      if (!event.target.closest("a")) go(addressWith(name, [`${end}:${key}`]));
    });
  }
}

// On a phone, each row of such a table is a card whose cells carry their headings.
function makeStackable(table) {
  const labels = [...table.tHead.rows[0].cells].map((heading) => heading.firstChild?.textContent ?? "");
  table.classList.add("stacks");
  for (const cell of all("td", table)) cell.dataset.label = labels[cell.cellIndex];
}

// Choosing methods and data sets. With no name in the address all are shown, and with an empty one none.
function makeChoice(menu) {
  const [name, boxes] = [menu.dataset.name, all("input", menu)];
  const choose = (values) => go(addressWith(name, values.length === boxes.length ? [] : values.length ? values : [""]));
  menu.addEventListener("change", () => choose(boxes.filter((box) => box.checked).map((box) => box.value)));
  for (const button of all("button", menu)) {
    button.addEventListener("click", () => choose(button.value === "all" ? boxes.map((box) => box.value) : []));
  }
  return (view) => {
    const named = view.getAll(name).filter((value) => !value || boxes.some((box) => box.value === value));
    const isShown = (value) => !named.length || named.includes(value);
    for (const box of boxes) box.checked = isShown(box.value);
    menu.querySelector("output").textContent = `${boxes.filter((box) => box.checked).length} of ${boxes.length}`;
    return isShown;
  };
}

function drawChosen(article, shown) {
  const isHidden = ({ dataset: { method, worse, dataset } }) =>
    [method, worse].some((name) => name !== undefined && !shown.method(name)) || (dataset !== undefined && !shown.dataset(dataset));
  for (const element of all("[data-method], [data-dataset]", article)) {
    const hidden = isHidden(element) && !element.contains(target());
    if (element.hidden === hidden) continue;
    const column = element.matches("th") ? [...element.closest("table").rows].map((row) => row.cells[element.cellIndex]) : [element];
    for (const one of column) one.hidden = hidden;
  }
  article.querySelector(".partial").hidden = !article.querySelector(".choice input:not(:checked)");
}

function drawMenu(select, view, isShown = () => true) {
  for (const option of select.options) option.hidden = option.disabled = !isShown(option.value);
  const offered = [...select.options].filter((option) => !option.hidden);
  select.selectedIndex = (offered.find((option) => option.value === view.get(select.name)) ?? offered[0])?.index ?? -1;
  return select.selectedIndex;
}

function makeSuite(article) {
  const menus = all(".choice", article);
  const [methodsIn, datasetsIn] = menus.map(makeChoice);
  const spreads = all("[data-std]", article).map((element) => [element, [element.textContent, element.dataset.std]]);
  const loading = unpacked(article.dataset.view).json();
  let data, state;

  // The menu and what it names are set in one step, so they can't disagree.
  function drawPicked(holder, view, items, drawItem) {
    const place = holder ? drawMenu(holder.querySelector("select"), view, state.shown.method) : -1;
    if (!items || !holder || holder.closest("details:not([open])") || holder.dataset.drawn === `${place}`) return;
    holder.dataset.drawn = place;
    drawItem(holder, items[place]);
  }

  drawers.push((view) => {
    const [metric, spread] = [".metric", ".spread"].map((menu) => drawMenu(article.querySelector(menu), view));
    state = { shown: { method: methodsIn(view), dataset: datasetsIn(view) }, metric, spread };
    drawChosen(article, state.shown);
    all(".scores", article).forEach((scores, place) => (scores.hidden = place !== metric));
    if (article.classList.contains("std") !== spread > 0) {
      for (const [element, texts] of spreads) element.textContent = texts[spread];
      article.classList.toggle("std");
    }
    all(".dataset", article).forEach((panel, column) => {
      drawPicked(panel.querySelector(".confusion"), view, data?.matrices[column], drawMatrix);
      drawPicked(panel.querySelector(".samples"), view, data?.samples[column], drawSamples);
    });
  });
  loading.then((loaded) => {
    data = loaded;
    draw();
  });

  for (const select of all("select", article)) {
    select.addEventListener("change", () => go(addressWith(select.name, select.value ? [select.value] : [])));
  }
  for (const button of all(".downloads button", article)) {
    button.addEventListener("click", async () => {
      const table = all(".main", article)[state.metric];
      const order = table.querySelector("[aria-sort]") && all("tbody tr", table).map((row) => row.dataset.method);
      download(button.value, await loading, { ...state, order });
    });
  }
  article.querySelector(".partial button").addEventListener("click", () => {
    const url = new URL(location.href);
    for (const menu of menus) url.searchParams.delete(menu.dataset.name);
    go(url);
  });
  article.querySelector(".controls").hidden = false;
}

// The index's boards.js calls this.
function listBoards(boards) {
  const menu = document.getElementById("boards");
  for (const [title, page] of boards) {
    const link = add(menu.lastElementChild, "a", { textContent: title, href: `../${page}` });
    link.dataset.page = `../${page}`;
    link.hidden = new URL(".", link.href).href === new URL(".", location.href).href;
  }
  menu.hidden = boards.length < 2;
  draw();
}

drawers.push(drawPanels);
for (const panel of panels) panel.addEventListener("toggle", notePanels);
for (const cell of all(".heat td")) cell.style.background = shade(cell.textContent ** 2 / 140);
all("table:not(.figures)").forEach(makeStackable);
all("[data-sort]").forEach(makeSortable);
all("article").forEach(makeSuite);
addEventListener("click", (event) => {
  for (const menu of all(".choice, #boards")) menu.open &&= menu.contains(event.target);
});
// The browser may have looked for the target while it was still hidden.
addEventListener("hashchange", () => target()?.closest("[data-method], [data-dataset]") && target().scrollIntoView());
draw();
