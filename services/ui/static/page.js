// Keeps the page current, and adds the keys. The server writes all of the markup.

const refreshEvery = 1000;
const patience = 15000;
const connection = document.getElementById("connection");

// The cookie has the token by now, and a URL without it can be shared.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function showAges(root) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  for (const time of root.querySelectorAll("time.relative")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? units.at(-1);
    const age = `${Math.round(Math.abs(seconds) / size)} ${unit}`;
    setText(time, seconds < 0 ? `in ${age}` : `${age} ago`);
  }
}

// Changes only what differs, so that the focus, the selection and what is being typed stay.
function update(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeName !== next.nodeName) return old.replaceWith(next);
  if (old.nodeType !== Node.ELEMENT_NODE) return setText(old, next.textContent);
  for (const { name } of [...old.attributes]) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const chosen = next.value, before = [...old.childNodes], after = [...next.childNodes];
  after.forEach((child, i) => (before[i] ? update(before[i], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
  if (old instanceof HTMLSelectElement) old.value = chosen;
}

function show(next) {
  const focused = document.activeElement, target = focused.getAttribute("href"), section = focused.closest("section")?.id;
  showAges(next);
  update(document.getElementById("page"), next.getElementById("page"));
  // Enter must still open the Node that was chosen, though the list has moved.
  if (section && target && (!focused.isConnected || focused.getAttribute("href") !== target)) {
    const moved = document.querySelector(`#${section} a[href="${CSS.escape(target)}"]`);
    if (moved) moved.focus({ preventScroll: true });
    else focused.blur();
  }
  addTabStop();
}

let version = "", current = new Date(), timer, request;

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const own = (request = new AbortController());
  try {
    if (document.hidden) return;
    const response = await fetch(location, { headers: { "If-None-Match": version }, signal: AbortSignal.any([own.signal, AbortSignal.timeout(patience)]) });
    if (response.status !== 304) {
      const text = await response.text(), next = new DOMParser().parseFromString(text, "text/html");
      if (response.status >= 500 || !next.getElementById("page")) throw new Error(next.getElementById("error")?.textContent ?? text);
      show(next);
      version = response.headers.get("ETag");
    }
    current = new Date();
    setText(connection, "");
  } catch (error) {
    if (own.signal.aborted) return;
    const cause = error.name === "Error" ? error.message : "labelsync ui does not answer.";
    setText(connection, `Not updated since ${current.toISOString().slice(11, 19)} UTC: ${cause}`);
  }
  showAges(document);
  timer = setTimeout(refresh, refreshEvery);
}

function applyFilters(event) {
  event.preventDefault();
  const filled = [...new FormData(event.target.closest("form"))].filter(([, value]) => value !== "");
  history.replaceState(null, "", `/?${new URLSearchParams(filled)}`);
  refresh();
}

// The map is one stop for Tab, and the arrows move within it.
function addTabStop() {
  document.querySelector(".cells a")?.setAttribute("tabindex", "0");
}

function neighbour(cell, key) {
  const cells = [...document.querySelectorAll(".cells a")], at = cells.indexOf(cell), from = cell.getBoundingClientRect();
  const inNextRow = (step) => {
    let best, row;
    for (let i = at + step; cells[i]; i += step) {
      const { top, left } = cells[i].getBoundingClientRect(), distance = Math.abs(left - from.left);
      if (top === from.top) continue;
      if (top !== (row ??= top)) break;
      if (!best || distance < best.distance) best = { distance, cell: cells[i] };
    }
    return best?.cell;
  };
  switch (key) {
    case "ArrowLeft": return cells[at - 1];
    case "ArrowRight": return cells[at + 1];
    case "ArrowUp": return inNextRow(-1);
    case "ArrowDown": return inNextRow(1);
    case "Home": return cells[0];
    case "End": return cells.at(-1);
  }
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  const next = (target.matches(".cells a") && neighbour(target, key)) || (key === "m" && document.querySelector(".cells a"));
  const shortcut = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!next && !shortcut) return;
  event.preventDefault();
  (next || shortcut).focus();
  shortcut?.click();
}

async function copy({ target }) {
  if (!target.matches(".command button")) return;
  const line = target.previousElementSibling;
  getSelection().selectAllChildren(line);
  await navigator.clipboard.writeText(line.textContent);
  setText(target, "Copied");
  setTimeout(() => setText(target, "Copy"), 2 * refreshEvery);
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", copy);
document.addEventListener("submit", applyFilters);
document.addEventListener("change", applyFilters);
document.addEventListener("input", (event) => event.target.name === "name" && applyFilters(event));
document.addEventListener("visibilitychange", refresh);
showAges(document);
addTabStop();
timer = setTimeout(refresh, refreshEvery);
