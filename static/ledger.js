// Two conveniences of the draft form: removing a claim, and a warning before typed text is lost.
let unsaved = false;

document.addEventListener("input", (event) => {
  if (event.target.closest("[data-guard]")) unsaved = true;
});
document.addEventListener("submit", () => (unsaved = false));
window.addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const row = event.target.closest("[data-remove]")?.closest("fieldset");
  if (!row) return;
  const list = row.parentElement;
  row.remove();
  list.dispatchEvent(new Event("input", { bubbles: true }));
});
