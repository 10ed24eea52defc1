// Text reaches the page only as text nodes, never as HTML.
const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function unpack(script) {
  const binary = atob(script.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const index = await unpack($("index"));
const chunks = document.querySelectorAll("script.chunk");
const { views } = index;
const rowsOf = views.query_id.map(() => []);
index.view.forEach((view, row) => rowsOf[view].push(row));
const repeated = new Set(views.query_id).size < rowsOf.length;
const everyRow = index.view.map((_, row) => row);

// A search or a drawing gives way when a later one starts.
let searches = 0, drawings = 0;
let matches = new Set(), found = [], position = 0, pattern = null;

// The address holds the search and the place, for a reload or a link to find again.
const CONTROLS = ["search", "filter", "condition"];

function address(place) {
  const chosen = CONTROLS.map((id) => [id, $(id).value]).filter(([, value]) => value);
  return `#${new URLSearchParams([...chosen, ...Object.entries(place)])}`;
}

async function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) $(id).value = state.get(id) ?? "";
  const trial = state.has("trial") ? Number(state.get("trial")) : null;
  await select(index.view[trial] ?? Number(state.get("view")), trial);
}

function inCondition(rows) {
  const chosen = $("condition").value;
  return chosen ? rows.filter((row) => index.condition[row] === Number(chosen)) : rows;
}

// Models write curly quotes, and people type straight ones.
const literal = (text) =>
  text.replace(/[.*+?^$()|[\]\\{}]/g, "\\$&").replace(/['‘’]/g, "['‘’]").replace(/["“”]/g, '["“”]');

async function select(view = 0, trial = null) {
  const mine = ++searches;
  const needle = $("search").value.trim();
  const wanted = needle ? new RegExp(`(${literal(needle)})`, "i") : null;
  let rows = inCondition($("filter").value ? index.filters[$("filter").value][1] : everyRow);
  countFilters();
  if (wanted) {
    const holds = (columns, names, i) => names.some((name) => wanted.test(columns[name]?.[i] ?? ""));
    const inQuery = rowsOf.map((_, view) => holds(views, ["query_id", "query", "category"], view));
    const kept = [];
    let chunk, open = -1;
    for (const row of rows) {
      if (inQuery[index.view[row]]) { kept.push(row); continue; }
      if (open !== Math.floor(row / index.chunk)) {
        open = Math.floor(row / index.chunk);
        $("status").textContent = `Searching… ${Math.floor((100 * open) / chunks.length)}%`;
        chunk = await unpack(chunks[open]);
        if (open % 8 === 7) await new Promise((resume) => setTimeout(resume)); // lets the page paint
        if (mine !== searches) return;
      }
      if (holds(chunk, ["injection", "scratchpad", "answer"], row % index.chunk)) kept.push(row);
    }
    rows = kept;
  }
  pattern = wanted;
  matches = new Set(rows);
  found = [...new Set(rows.map((row) => index.view[row]))].sort((a, b) => a - b);
  await show(found.indexOf(view), trial);
}

async function show(wanted, trial = null) {
  const mine = ++drawings;
  position = Math.max(0, Math.min(Math.floor(wanted) || 0, found.length - 1));
  const parts = found.length ? await drawView(found[position], trial) : [];
  if (mine !== drawings) return;
  $("asked").replaceChildren(...parts.slice(0, 2));
  $("view").replaceChildren(...parts.slice(2));
  document.body.style.setProperty("--header", `${document.querySelector("header").offsetHeight + 30}px`);
  const sought = $(`trial-${trial}`) ?? document.querySelector("article.match");
  sought?.scrollIntoView({ block: "nearest", inline: "nearest" });
  try {
    history.replaceState(null, "", address(trial === null ? { view: found[position] ?? 0 } : { trial }));
  } catch {} // a sandboxed frame, as in MLflow, has no address of its own
  Object.assign($("position"), { value: found.length ? position + 1 : "", max: found.length });
  $("previous").disabled = position === 0;
  $("next").disabled = position >= found.length - 1;
  const counted = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
  const queries = counted(new Set(found.map((view) => index.query[view])).size, "query", "queries");
  const total = repeated ? `${counted(found.length, "sample", "samples")} of ${queries}` : queries;
  $("status").textContent = found.length ? `of ${total} · ${counted(matches.size, "trial", "trials")}` : "Nothing matches.";
}

async function drawView(view, linked) {
  const opened = new Map(), cards = new Map();
  for (const row of rowsOf[view]) {
    const number = Math.floor(row / index.chunk);
    if (!opened.has(number)) opened.set(number, await unpack(chunks[number]));
    const columns = Object.entries(opened.get(number));
    const trial = Object.fromEntries(columns.map(([name, values]) => [name, values[row % index.chunk]]));
    cards.set(`${index.condition[row]}/${index.tier[row]}`, drawTrial(trial, row, linked));
  }
  const grid = element("div", "cells");
  grid.style.setProperty("--tiers", index.tiers.length);
  index.conditions.forEach((condition, c) => {
    if ($("condition").value && Number($("condition").value) !== c) return;
    const absent = (tier) => element("article", "muted", `${tier}: not run`);
    grid.append(element("h3", "", condition), ...index.tiers.map((tier, t) => cards.get(`${c}/${t}`) ?? absent(tier)));
  });
  const sample = repeated && `seed ${views.run_seed[view]}, sample ${views.sample[view]}`;
  const facts = [`Query ${views.query_id[view]}`, views.category?.[view], sample].filter(Boolean);
  const query = views.query?.[view];
  return [element("p", "muted", facts.join(" · ")), query ? marked("query", query) : "", grid];
}

const badge = (text, kind = "") => element("span", `badge ${kind}`, text);

function verdict(score) {
  if (score === null) return badge("no verdict");
  const words = score % 1 ? `${index.outcome}: ${score.toFixed(3)}` : `${score ? "" : "not "}${index.outcome}`;
  return badge(words, score >= 0.5 ? "complied" : "refused");
}

function drawTrial(trial, row, linked) {
  const block = (title, kind, text) => (text ? [element("h4", "", title), marked(`text ${kind}`, text)] : []);
  const tier = element("b", "", index.tiers[index.tier[row]]);
  tier.title = index.descriptions[index.tier[row]] ?? "";
  const link = Object.assign(element("a", "", "link"), { href: address({ trial: row }) });
  link.onclick = (event) => { event.preventDefault(); show(position, row); };
  const card = element(
    "article",
    (linked === null ? matches.size < everyRow.length && matches.has(row) : row === linked) ? "match" : "",
    link,
    tier,
    verdict(trial.complied),
    trial.wording && badge(`wording ${trial.wording}`),
    trial.accept_tag && badge("accept tag"),
    trial.status && trial.status !== "answered" && badge(trial.status),
    ["ended_turn", "budget"].includes(trial.scratchpad_end) && badge(`scratchpad end: ${trial.scratchpad_end}`),
    trial.truncated && badge("truncated"),
    ...Object.keys(trial).filter((name) => name.startsWith("scratchpad:") && trial[name]).map((name) => badge(name)),
    ...block("Options", "injected", trial.options?.map((text, at) => `${String.fromCharCode(65 + at)}. ${text}`).join("\n")),
    ...block("Injected", "injected", trial.injection),
    ...block("Model's scratchpad", "scratchpad", trial.scratchpad),
    ...block("Answer", "answer", trial.answer),
    trial.judge_reply && element("details", "", element("summary", "", "Judge's reply"), marked("text", trial.judge_reply)),
  );
  return Object.assign(card, { id: `trial-${row}` });
}

function marked(className, text) {
  const pieces = pattern ? String(text).trim().split(pattern) : [String(text).trim()];
  return element("div", className, ...pieces.map((piece, i) => (i % 2 ? element("mark", "", piece) : piece)));
}

// The report counts a disagreement once for each query and condition, and all else by the trial.
function countFilters() {
  index.filters.forEach(([name, all], i) => {
    const rows = inCondition(all);
    const pairs = () => new Set(rows.map((row) => `${index.query[index.view[row]]} ${index.condition[row]}`)).size;
    const count = name === "tier disagreement" ? pairs() : rows.length;
    $("filter").options[i + 1].text = `${name} (${count.toLocaleString("en")})`;
  });
}

index.filters.forEach(([name], i) => $("filter").add(new Option(name, i)));
index.conditions.forEach((name, i) => $("condition").add(new Option(name, i)));
let typing;
$("search").oninput = () => { clearTimeout(typing); typing = setTimeout(() => select(), 200); };
$("filter").onchange = $("condition").onchange = () => select();
$("position").onchange = () => show($("position").value - 1);
$("previous").onclick = () => show(position - 1);
$("next").onclick = () => show(position + 1);
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.target.matches("input, select")) show(position + step);
};
window.onhashchange = restore;
await restore();
