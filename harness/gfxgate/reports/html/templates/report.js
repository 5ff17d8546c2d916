// The list of all cases: filters the page's index, and shows the matching rows a batch at a time.
"use strict";

const BATCH = 50;
const [search, outcome, cell, shown, more, matching] =
  ["search", "outcome", "cell", "shown", "more", "matching"].map((id) => document.getElementById(id));
const index = [...document.getElementById("index").content.children];
let unpacked;

// The markup of each row, in the order of the index.
async function unpack() {
  const bytes = Uint8Array.from(atob(document.getElementById("packed").textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("</details>").map((row) => `${row}</details>`);
}

function matcher() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  return ({ dataset }) =>
    (!outcome.value || dataset.outcome === outcome.value)
    && (cell.hidden || dataset.cell === cell.textContent)
    && words.every((word) => dataset.words.toLowerCase().includes(word));
}

// Rows that are already shown stay as they are when more are asked for, so an opened one stays open.
async function show(afresh) {
  shown.ariaBusy = "true";
  const rows = await (unpacked ??= unpack());
  const accepts = matcher();
  const matches = index.flatMap((entry, position) => (accepts(entry) ? [rows[position]] : []));
  if (afresh) shown.replaceChildren();
  const start = shown.childElementCount;
  shown.insertAdjacentHTML("beforeend", matches.slice(start, start + BATCH).join(""));
  more.hidden = shown.childElementCount >= matches.length;
  const [found, total] = [matches, index].map((list) => list.length.toLocaleString("en"));
  matching.textContent = found === total ? total : `${found} of ${total}`;
  shown.ariaBusy = "false";
}

function chooseCell(name) {
  cell.textContent = name;
  cell.hidden = !name;
  show(true);
}

for (const link of document.querySelectorAll("a[data-cell]")) {
  link.addEventListener("click", () => {
    search.value = outcome.value = "";
    chooseCell(link.dataset.cell);
  });
}
cell.addEventListener("click", () => chooseCell(""));
search.addEventListener("input", () => show(true));
outcome.addEventListener("change", () => show(true));
more.addEventListener("click", () => show(false));
