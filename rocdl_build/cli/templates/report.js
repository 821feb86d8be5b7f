// Sorts and filters the table of kernels and chips.
const table = document.getElementById("matrix");
const headings = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const [kernelFilter, chipFilter, figure] = ["kernel-filter", "chip-filter", "figure"].map((id) =>
  document.getElementById(id),
);

function matches(cell, filter) {
  const words = filter.value.toLowerCase().match(/[^\s,]+/g);
  return !words || words.some((word) => cell.textContent.toLowerCase().includes(word));
}

function filter() {
  for (const row of rows) row.hidden = !matches(row.cells[0], kernelFilter);
  for (const heading of headings.slice(1)) {
    const hidden = !matches(heading, chipFilter);
    for (const row of table.rows) row.cells[heading.cellIndex].hidden = hidden;
  }
}

function figureOf(cell) {
  const link = cell.querySelector("a");
  return link && JSON.parse(link.dataset.worst)[figure.value];
}

function sort() {
  const heading = headings.find((each) => each.ariaSort);
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? 1 : -1;
  const compare = (one, other) => {
    const cells = [one, other].map((row) => row.cells[heading.cellIndex]);
    if (heading.cellIndex === 0) {
      return sign * cells[0].textContent.localeCompare(cells[1].textContent, "en", { numeric: true });
    }
    // What was not built comes last either way.
    const [first, second] = cells.map(figureOf);
    return (first === null) - (second === null) || sign * (first - second);
  };
  for (const row of [...rows].sort(compare)) table.tBodies[0].append(row);
}

for (const heading of headings) {
  heading.addEventListener("click", () => {
    const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
    for (const each of headings) each.ariaSort = each === heading ? order : null;
    sort();
  });
}
figure.addEventListener("change", sort);
kernelFilter.addEventListener("input", filter);
chipFilter.addEventListener("input", filter);
