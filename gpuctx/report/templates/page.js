"use strict";

// Not links, which inside a notebook's frame would load the notebook.
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => document.getElementById(button.dataset.section).scrollIntoView());
}

const alphabet = new Intl.Collator(undefined, { numeric: true });

function compare(first, second, sign) {
  if (!("key" in first.dataset)) return sign * alphabet.compare(first.textContent, second.textContent);
  const [a, b] = [Number(first.dataset.key), Number(second.dataset.key)];
  return Number.isNaN(a) - Number.isNaN(b) || sign * ((a > b) - (a < b));
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const ascending = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const at = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[at], b.cells[at], ascending ? 1 : -1)));
  });
}
