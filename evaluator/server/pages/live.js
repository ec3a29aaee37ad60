// While an evaluation is under way, swap in the panel's newest state without moving the page.
(async () => {
  const panel = document.getElementById("panel");
  let shown = "";
  for (let wait = 400; panel.querySelector("[data-live]"); wait = Math.min(wait * 1.3, 5000)) {
    await new Promise((resume) => setTimeout(resume, wait));
    const reply = await fetch(panel.dataset.source).catch(() => null);
    if (reply?.redirected) return;
    const markup = reply?.ok ? await reply.text() : shown;
    if (markup !== shown) panel.innerHTML = shown = markup;
  }
})();
