"use strict";

// A click on a heading sorts its table by that column; a second click turns the order round.
for (const heading of document.querySelectorAll("thead th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const value = (row) => row.cells[heading.cellIndex].dataset.value;
    const rows = [...body.rows];
    const numeric = rows.every((row) => Number.isFinite(Number(value(row))));
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : numeric;

    rows.sort((a, b) => (numeric ? value(a) - value(b) : value(a).localeCompare(value(b))));
    body.append(...(descending ? rows.reverse() : rows));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  });
}

// A table that is wider than its place says so.
const widths = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    target.parentElement.classList.toggle("scrolls", target.scrollWidth > target.clientWidth + 1);
  }
});
for (const scroller of document.querySelectorAll(".scroll")) widths.observe(scroller);

// Draws the calls that match, a page at a time. Strings enter the document only as text nodes.
function showCalls({ names, calls, texts }) {
  const PAGE = 25;
  const byId = (id) => document.getElementById(id);
  const [filter, sessions, large, list, count, more] =
    ["filter", "session", "large", "calls", "count", "more"].map(byId);
  const all = calls.map(([id, time, session, tool, remarks, raw, reply, handle, stored, given]) => ({
    id, time, session, tool: names[tool], remarks: names[remarks], raw, reply, handle, stored, given,
  }));
  let matching = all;

  function make(tag, ...children) {
    const [name, style = ""] = tag.split(".");
    const element = Object.assign(document.createElement(name), { className: style });
    element.append(...children.filter(Boolean));
    return element;
  }
  const when = (time) => new Date(time * 1000).toLocaleString("sv").slice(5);
  const size = (n) =>
    n < 1e3 ? `${n} B` : n < 1e6 ? `${(n / 1e3).toFixed(1)} KB` : `${(n / 1e6).toFixed(1)} MB`;
  const pane = (title, text) => text != null && make("div", make("h3", title), make("pre", text));

  function story(call) {
    const text = texts[call.id] ?? { doubts: [] };
    const later = all.filter((c) => call.stored && c.handle === call.handle && c.id > call.id);
    const followUps = later.slice(-PAGE).reverse().map((c) => `${c.id} ${c.tool} ${c.given}`);
    return make(
      "div.story",
      ...text.doubts.map((doubt) => make("p.lost", `Doubt: ${doubt}`)),
      pane("Arguments", text.arguments),
      make("div.sides", pane("The agent got", text.reply), pane("The raw result begins", text.raw)),
      later.length > 0 && pane(`Follow-ups: ${later.length}`, followUps.join("\n")),
      make("p.note", "All that is kept of it: ", make("code", `ctx-gateway log ${call.id}`)),
    );
  }

  function row(call) {
    const sizes = call.raw && call.raw !== call.reply ? `${size(call.raw)} → ` : "";
    const item = make("details", make(
      "summary",
      make("time", when(call.time)),
      make("span.tool", call.tool, " ", make("span.lost", call.remarks), make("small", call.given)),
      make("span.sizes", sizes + size(call.reply), make("small", call.handle)),
    ));
    item.addEventListener("toggle", () => item.append(story(call)), { once: true });
    return item;
  }

  function showMore() {
    const shown = list.children.length;
    list.append(...matching.slice(shown, shown + PAGE).map(row));
    count.textContent = `${list.children.length} of ${matching.length.toLocaleString("en")} calls`;
    more.hidden = list.children.length === matching.length;
  }

  function narrow() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    matching = all.filter((call) => {
      if (sessions.value && call.session !== Number(sessions.value)) return false;
      if (large.checked && !call.stored) return false;
      const given = texts[call.id]?.arguments ?? call.given;
      call.words ??= `${call.tool} ${call.remarks} ${call.handle} ${given}`.toLowerCase();
      return words.every((word) => call.words.includes(word));
    });
    list.replaceChildren();
    showMore();
  }

  const seen = new Map();
  for (const { session, time } of all) {
    if (!seen.has(session)) seen.set(session, { time, calls: 0 });
    seen.get(session).calls += 1;
  }
  sessions.add(new Option(`All sessions (${seen.size})`, ""));
  for (const [session, { time, calls }] of seen) {
    sessions.add(new Option(`${when(time)} · ${names[session]} (${calls})`, session));
  }
  for (const control of [filter, sessions, large]) control.addEventListener("input", narrow);
  more.addEventListener("click", showMore);
  showMore();
}

const callData = document.getElementById("call-data");
if (callData) showCalls(JSON.parse(callData.textContent));
