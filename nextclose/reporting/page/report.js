// Sort a table by the heading that was selected. Empty cells go last, whichever the direction.
for (const button of document.querySelectorAll(".sortable th button")) {
  const heading = button.parentElement;
  const body = heading.closest("table").tBodies[0];
  button.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...body.rows].sort((one, other) => {
      const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      if (a.dataset.value) return sign * (a.dataset.value - b.dataset.value);
      return sign * a.textContent.localeCompare(b.textContent);
    });
    body.append(...rows);
  });
}

// Collapsed sections are opened for printing, and closed again afterwards.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((d) => (d.open = false)), { once: true });
});
