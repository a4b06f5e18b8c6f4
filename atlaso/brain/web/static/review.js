// The review page's keys. Its form works without them.
const HOLD_MS = 1000;
const main = document.querySelector("main");
const places = () => [...document.querySelectorAll(".proposal, .verdict")];
const rows = () => [...document.querySelectorAll(".verdict")];
const choiceOf = (row) => row.querySelector(":checked").value;
const isMended = (row) => row.querySelector("textarea").value !== row.querySelector("textarea").defaultValue;

function choose(row, value) {
  row.querySelector(`[type=radio][value="${value}"]`).checked = true;
}

function move(row, by) {
  const all = places();
  goTo(all[Math.min(Math.max(all.indexOf(row) + by, 0), all.length - 1)]);
}

function goTo(row) {
  const terms = row.querySelector(".terms");
  if (terms && !isInView(terms)) hold();
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
  terms?.scrollIntoView({ block: "nearest" });
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= -1 && bottom <= innerHeight + 1;
}

// A proposal that has only just come before the eyes, or under the pointer, takes no key and no click.
let holding, proposalsShown;

function hold() {
  clearTimeout(holding);
  holding = setTimeout(() => {
    holding = undefined;
    showProposals();
  }, HOLD_MS);
  showProposals();
}

function showProposals() {
  const ids = [...document.querySelectorAll(".proposal")].map((proposal) => proposal.id).join();
  if (ids !== proposalsShown) {
    proposalsShown = ids;
    return hold();
  }
  for (const button of document.querySelectorAll(".deciding button")) button.disabled = Boolean(holding);
  for (const key of document.querySelectorAll(".proposal kbd")) key.hidden = false;
}

function pressOnProposal(proposal, { key, repeat }) {
  const button = [...proposal.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (!button || repeat) return;
  if (isInView(proposal.querySelector(".terms"))) button.click();
  else goTo(proposal);
}

// Sent without leaving the page, which would lose the choices made on the notes below.
main.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".deciding")) return;
  event.preventDefault();
  event.stopPropagation();
  hold();
  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.responseType = "document";
  request.onloadend = () => {
    if (request.status !== 200) return main.appendChild(form).submit(); // for the page that says why
    form.closest(".proposal").remove();
    showProposals();
    main.querySelector(".toast")?.remove();
    main.append(...request.response.querySelectorAll(".toast"));
  };
  request.send(new URLSearchParams(new FormData(form)));
});

function showTally() {
  showProposals();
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
  if (document.querySelector(":popover-open")) return;
  const row = event.target.closest(".proposal, .verdict");
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // In a field, viewer.js sends the form.
    if (event.key === "Enter" && !event.target.matches("input, textarea, select")) document.querySelector("form.review")?.requestSubmit();
  } else if (event.target.matches("textarea, select")) {
    if (event.key === "Escape") row?.focus();
  } else if (row?.matches(".proposal") && !["j", "k"].includes(event.key)) {
    pressOnProposal(row, event);
  } else if (!row && /^[jkyduaebpn]$/.test(event.key) && places().length) {
    event.preventDefault();
    hold();
    goTo(places()[0]); // the first key only shows where the next one will act
  } else if (row && Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key](row);
    showTally();
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".verdict textarea")) choose(target.closest(".verdict"), "keep");
  showTally();
});
document.addEventListener("change", showTally);
places()[0]?.focus({ preventScroll: true });
showTally();
