// The review page's keys, and its choices across pages. Its form works without them.
const HOLD_MS = 1000;
const main = document.querySelector("main");
const places = () => [...document.querySelectorAll(".proposal, .verdict")];
const rows = () => [...document.querySelectorAll(".verdict")];
const choiceOf = (row) => row.querySelector(":checked").value;
const textOf = (row) => row.querySelector("textarea");
const seenOf = (row) => row.querySelector("[name^=seen]").value;
const isMended = (row) => textOf(row).value !== textOf(row).defaultValue;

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

// By note: the choice, the mended text if there is one, and the version that they were made on.
const choices = new Map(JSON.parse(sessionStorage.choices ?? "[]"));
const changedMeanwhile = new Set();
const elsewhere = () => [...choices].filter(([id]) => !document.getElementById(`review-${id}`));

function saveChoices() {
  for (const row of rows()) {
    const made = { choice: choiceOf(row), seen: seenOf(row), text: isMended(row) ? textOf(row).value : null };
    if (made.choice || made.text !== null) choices.set(row.dataset.memory, made);
    else choices.delete(row.dataset.memory);
  }
  if (sessionStorage.user) sessionStorage.choices = JSON.stringify([...choices]);
  showTally();
}

function restoreChoices() {
  const waiting = new Set(document.querySelector("[data-waiting]").dataset.waiting.split(" "));
  for (const [id, { text, isSent }] of elsewhere().filter(([id]) => !waiting.has(id))) {
    if (text && !isSent) document.dispatchEvent(new CustomEvent("orphaned", { detail: text }));
    choices.delete(id);
  }
  for (const made of choices.values()) made.isSent = false; // it still waits, as after a Cancel
  for (const row of rows()) {
    const made = choices.get(row.dataset.memory);
    if (!waiting.has(row.dataset.memory) && !isMended(row) && !textOf(row).matches(":focus")) {
      choices.delete(row.dataset.memory); // it was decided in another tab
      row.remove();
    } else if (made) {
      if (made.text !== null && textOf(row).value !== made.text) textOf(row).value = made.text;
      // A choice holds only for the words that it was made on.
      const isStale = made.seen !== seenOf(row);
      choose(row, isStale ? "" : made.choice);
      if (isStale) changedMeanwhile.add(row.dataset.memory);
    }
    const notice = row.querySelector(".notice");
    notice.hidden = !changedMeanwhile.has(row.dataset.memory);
    notice.textContent = notice.hidden ? "" : `This note changed after your choice. It now says: ${textOf(row).defaultValue}`;
  }
  saveChoices();
}

main.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".review")) return;
  for (const made of choices.values()) made.isSent = true;
  sessionStorage.choices = JSON.stringify([...choices]);
  for (const [id, { choice, seen, text }] of elsewhere()) {
    formData.append("note", id);
    formData.append(`choice-${id}`, choice);
    formData.append(`seen-${id}`, seen);
    if (text !== null) formData.append(`text-${id}`, text);
  }
});

function showTally() {
  showProposals();
  const button = document.querySelector(".apply button");
  if (!button) return;
  document.querySelector(".keys").hidden = false;
  const fates = [...choices.values()].map(({ choice, text }) => (text !== null && choice !== "drop" ? "mend" : choice));
  const counts = ["keep", "mend", "drop"].map((fate) => [fate, fates.filter((one) => one === fate).length]);
  const said = counts.filter(([, count]) => count).map((pair) => pair.join(" "));
  button.textContent = said.length ? `Apply: ${said.join(", ")}` : "Apply";
  const away = elsewhere().length;
  document.querySelector(".elsewhere").textContent = away ? `Apply includes ${away} from other pages.` : "";
}

const KEYS = {
  j: (row) => move(row, 1),
  k: (row) => move(row, -1),
  y: (row) => (choose(row, "keep"), move(row, 1)),
  d: (row) => (choose(row, "drop"), move(row, 1)),
  u: (row) => (choose(row, ""), textOf(row).value = textOf(row).defaultValue),
  a: () => rows().forEach((row) => choiceOf(row) || choose(row, "keep")),
  e: (row) => {
    const text = textOf(row);
    text.focus();
    text.setSelectionRange(text.value.length, text.value.length);
  },
};

// Outside a row, a key that follows close on another belongs to a word whose field has gone.
let strayKeyAt = -Infinity;

function enterList(event) {
  const isInAWord = performance.now() - strayKeyAt < HOLD_MS;
  if (isInAWord || !["j", "k"].includes(event.key) || !places().length) {
    strayKeyAt = performance.now();
    return;
  }
  hold();
  goTo(places().find(isInView) ?? places()[0]); // this key only shows where the next one will act
}

document.addEventListener("keydown", (event) => {
  if (document.querySelector(":popover-open") || event.isComposing) return;
  const row = event.target.closest(".proposal, .verdict");
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // In a field, viewer.js sends the form.
    if (event.key === "Enter" && !event.target.matches("input, textarea, select")) document.querySelector("form.review")?.requestSubmit();
  } else if (event.target.matches("textarea, select")) {
    strayKeyAt = performance.now();
    if (event.key === "Escape") row?.focus();
  } else if (!row) {
    if (event.key.length === 1) enterList(event);
  } else if (row.matches(".proposal") && !["j", "k"].includes(event.key)) {
    pressOnProposal(row, event);
  } else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key](row);
    saveChoices();
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".verdict textarea")) choose(target.closest(".verdict"), "keep");
  saveChoices();
});
document.addEventListener("redrawn", restoreChoices);
restoreChoices();
places()[0]?.focus({ preventScroll: true });
