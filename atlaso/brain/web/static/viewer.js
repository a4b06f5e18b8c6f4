// Comforts only: every page and form works without this file.

function showLocalTimes(root) {
  const styles = { clock: { timeStyle: "short" }, full: { dateStyle: "medium", timeStyle: "short" } };
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title = date.toLocaleString([], styles.full);
    if (time.dataset.style) time.textContent = date.toLocaleString([], styles[time.dataset.style]);
  }
}

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !field && !document.querySelector(":popover-open")) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field) {
    field.form?.requestSubmit();
  }
});

// A form leads back to the page that it is on; the person should find their place in it again.
document.addEventListener("submit", ({ target, submitter }) => {
  const sheet = target.closest(".sheet");
  const focused = sheet ? `open-${sheet.id}` : submitter?.id;
  if (target.elements.back && !target.matches(".review")) sessionStorage.place = JSON.stringify({ page: location.href, top: scrollY, focused });
});

function returnToPlace() {
  const { page, top, focused } = JSON.parse(sessionStorage.place ?? "{}");
  delete sessionStorage.place;
  if (page !== location.href) return;
  scrollTo({ top });
  document.getElementById(focused)?.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[popovertargetaction=hide]")) target.form.reset();
});

// Arrow keys change a closed list at every step, so only a choice made with a pointer applies at once.
let pointing = false;
document.addEventListener("pointerdown", () => (pointing = true));
document.addEventListener("keydown", () => (pointing = false));
document.addEventListener("change", ({ target }) => {
  if (pointing && target.matches(".filters select")) target.form.requestSubmit();
});

if (matchMedia("(max-width: 50rem)").matches) document.querySelector(".refine:not([data-used])")?.removeAttribute("open");
showLocalTimes(document);
returnToPlace();
document.addEventListener("fetched", ({ detail }) => showLocalTimes(detail));
