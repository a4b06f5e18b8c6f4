// The review page's keys. Its form works without them.
const rows = () => [...document.querySelectorAll(".verdict")];
const choiceOf = (row) => row.querySelector(":checked").value;
const isMended = (row) => row.querySelector("textarea").value !== row.querySelector("textarea").defaultValue;

function choose(row, value) {
  row.querySelector(`[type=radio][value="${value}"]`).checked = true;
}

function move(row, by) {
  const all = rows();
  const next = all[Math.min(Math.max(all.indexOf(row) + by, 0), all.length - 1)];
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

function showTally() {
  const button = document.querySelector(".apply button");
  if (!button) return;
  document.querySelector(".keys").hidden = false;
  const fates = rows().map((row) => (isMended(row) && choiceOf(row) !== "drop" ? "mend" : choiceOf(row)));
  const counts = ["keep", "mend", "drop"].map((fate) => [fate, fates.filter((one) => one === fate).length]);
  const said = counts.filter(([, count]) => count).map((pair) => pair.join(" "));
  button.textContent = said.length ? `Apply: ${said.join(", ")}` : "Apply";
}

const KEYS = {
  j: (row) => move(row, 1),
  k: (row) => move(row, -1),
  y: (row) => (choose(row, "keep"), move(row, 1)),
  d: (row) => (choose(row, "drop"), move(row, 1)),
  u: (row) => (choose(row, ""), row.querySelector("textarea").value = row.querySelector("textarea").defaultValue),
  a: () => rows().forEach((row) => choiceOf(row) || choose(row, "keep")),
  e: (row) => {
    const text = row.querySelector("textarea");
    text.focus();
    text.setSelectionRange(text.value.length, text.value.length);
  },
};

document.addEventListener("keydown", (event) => {
  const row = event.target.closest(".verdict");
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // In a field, viewer.js sends the form.
    if (event.key === "Enter" && !event.target.matches("input, textarea, select")) document.querySelector("form.review")?.requestSubmit();
  } else if (event.target.matches("textarea, select")) {
    if (event.key === "Escape") row?.focus();
  } else if (Object.hasOwn(KEYS, event.key) && rows().length) {
    event.preventDefault();
    if (row) KEYS[event.key](row);
    else rows()[0].focus(); // the first key only shows where the next one will act
    showTally();
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".verdict textarea")) choose(target.closest(".verdict"), "keep");
  showTally();
});
document.addEventListener("change", showTally);
rows()[0]?.focus({ preventScroll: true });
showTally();
