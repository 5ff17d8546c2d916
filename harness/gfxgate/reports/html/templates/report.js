// The list of all cases: filters the rows that the page holds as text, and shows them a batch at a time.
"use strict";

const BATCH = 50;
const [search, outcome, cell, shown, more, matching] =
  ["search", "outcome", "cell", "shown", "more", "matching"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("script[data-words]")];
let matches = rows;

function showMore() {
  const batch = matches.slice(shown.childElementCount, shown.childElementCount + BATCH);
  shown.insertAdjacentHTML("beforeend", batch.map((row) => row.textContent).join(""));
  more.hidden = shown.childElementCount >= matches.length;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = rows.filter(({ dataset }) =>
    (!outcome.value || dataset.outcome === outcome.value)
    && (cell.hidden || dataset.cell === cell.textContent)
    && words.every((word) => dataset.words.toLowerCase().includes(word)));
  const [found, total] = [matches, rows].map((list) => list.length.toLocaleString("en"));
  matching.textContent = found === total ? total : `${found} of ${total}`;
  shown.replaceChildren();
  showMore();
}

function chooseCell(name) {
  cell.textContent = name;
  cell.hidden = !name;
  filter();
}

for (const link of document.querySelectorAll("a[data-cell]")) {
  link.addEventListener("click", () => {
    search.value = outcome.value = "";
    chooseCell(link.dataset.cell);
  });
}
cell.addEventListener("click", () => chooseCell(""));
search.addEventListener("input", filter);
outcome.addEventListener("change", filter);
more.addEventListener("click", showMore);
filter();
