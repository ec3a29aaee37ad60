// Keeps a session's page up to date. Nodes are changed in place, so folds, focus and typing stay.
(async () => {
  const main = document.getElementById("main");
  const panel = document.getElementById("panel");
  const lost = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });

  // A form's `id` property is its field of that name.
  const idOf = (node) => node?.getAttribute?.("id");

  function update(old, fresh) {
    if (old.isEqualNode(fresh) || old.dataset?.keep !== undefined) return;
    if (!old.attributes) return void (old.data = fresh.data);
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (name === "open") continue;
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    const named = new Map([...old.children].map((it) => [idOf(it), it]));
    let at = old.firstChild;
    const dropUntil = (end) => {
      while (at !== end) [at] = [at.nextSibling, at.remove()];
    };
    for (const next of [...fresh.childNodes]) {
      const match = idOf(next) ? named.get(idOf(next)) : !idOf(at) && at;
      if (match?.parentNode === old && match.nodeName === next.nodeName) {
        dropUntil(match);
        at = match.nextSibling;
        update(match, next);
      } else old.insertBefore(next, at);
    }
    dropUntil(null);
  }

  // What the page said was under way may no longer be.
  function say(words) {
    main.querySelectorAll("[data-live], :scope > [role=status]").forEach((it) => it.remove());
    if (lost.textContent !== words) lost.textContent = words;
    if (!lost.isConnected) main.prepend(lost);
    panel.dataset.state = "";
  }

  async function get(address) {
    const reply = await fetch(address, { signal: AbortSignal.timeout(30000) });
    if (reply.redirected || !reply.ok) throw reply;
    return reply;
  }

  for (let wait = 400; ; wait = Math.min(wait * 1.3, 5000)) {
    await new Promise((resume) => setTimeout(resume, wait));
    if (document.hidden) continue;
    const began = Date.now();
    try {
      const { state } = await (await get(panel.dataset.source)).json();
      if (state === panel.dataset.state) continue;
      const text = await (await get(location.href)).text();
      lost.remove();
      update(main, new DOMParser().parseFromString(text, "text/html").getElementById("main"));
      // A large session that keeps growing must not keep the server busy.
      await new Promise((resume) => setTimeout(resume, 4 * (Date.now() - began)));
    } catch (reply) {
      if (reply.status === 404) {
        main.replaceChildren();
        return say("This session was deleted, or is in another organization.");
      }
      if (reply.redirected) say("You are signed out, so this page is no longer kept up to date.");
      else say("The server is not answering, so this page may be out of date.");
    }
  }
})();
