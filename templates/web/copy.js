// @ts-check
// A button with `data-copies` copies the text of the element whose id that is.

export function enableCopying() {
  document.addEventListener("click", async ({ target: button }) => {
    if (!(button instanceof HTMLButtonElement)) return;
    const source = document.getElementById(button.dataset.copies ?? "");
    if (!source) return;
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that came over plain HTTP.
      getSelection()?.selectAllChildren(source);
      button.textContent = "Selected: now press Ctrl+C";
    }
  });
}
