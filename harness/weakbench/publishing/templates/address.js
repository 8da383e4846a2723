// The address holds the whole view, and the page is always drawn from it. So copying, Back and Forward need no code.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const address = () => new URLSearchParams(location.search);
const drawers = [];

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function draw() {
  for (const drawer of drawers) drawer(address());
}

function addressWith(name, values) {
  const url = new URL(location.href);
  url.searchParams.delete(name);
  for (const value of values) url.searchParams.append(name, value);
  return url;
}

function go(url) {
  if (url.href !== location.href) history.pushState(null, "", url);
  draw();
}

function drawTheme(view) {
  const theme = ["light", "dark"].find((name) => name === view.get("theme"));
  document.documentElement.dataset.theme = theme ?? "";
  for (const link of all("[data-page]")) {
    link.href = link.dataset.page.replace(/#|$/, (hash) => (theme ? `?theme=${theme}` : "") + hash);
  }
}

const themeButton = document.getElementById("theme");
themeButton.hidden = false;
themeButton.addEventListener("click", () => {
  const theme = document.documentElement.dataset.theme;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  go(addressWith("theme", [isDark ? "light" : "dark"]));
});
drawers.push(drawTheme);
for (const event of ["popstate", "pageshow"]) addEventListener(event, draw);
draw();
