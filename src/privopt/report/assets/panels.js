// The headline figures, the tables of sites and the download.

// `estimate` is null if there is no such figure.
function showFigure(id, estimate, format, note) {
  if (!byId(id)) return;
  let interval = estimate && range(estimate, format);
  if (interval && format(estimate[1]) === format(estimate[2])) interval = "finer than the last digit";
  Object.assign(byId(id), { value: estimate?.[0] ?? "", textContent: estimate ? format(estimate[0]) : "–" });
  byId(`${id}-note`).textContent = interval ? `95% interval: ${interval}` : note;
}

function badge(site, colour) {
  const made = element("span", { class: site.existing ? "badge existing" : "badge" }, site.row + 1);
  made.style.background = colour;
  return made;
}

function position({ at }, { earth, decimals }) {
  const fixed = (value) => value.toFixed(Math.min(decimals, 20));
  if (!earth) return at.length > 2 ? "" : at.map(fixed).join(", ");
  return `${fixed(Math.abs(at[1]))}°${at[1] < 0 ? "S" : "N"} ${fixed(Math.abs(wrap(at[0])))}°${wrap(at[0]) < 0 ? "W" : "E"}`;
}

function nameCell(site, data, mark) {
  const details = [
    site.existing && (site.open ? "Existing" : "Closed"),
    position(site, data),
    site.capacity !== null && `holds ${whole(site.capacity)}`,
    site.cost !== null && `costs ${precise(site.cost)}`,
  ];
  const name = element("button", { class: "name", title: "Show on the map" }, site.name);
  name.onclick = () => mark(site);
  return element("td", { class: "site" }, name, element("small", {}, details.filter(Boolean).join(" · ")));
}

function editCell(label, text, action, disabled = false) {
  const button = element("button", { class: "edit", "aria-label": label, title: label }, text);
  // The second click of a pair would land on the next row, which has moved up.
  return element("td", {}, Object.assign(button, { disabled, onclick: ({ detail }) => detail < 2 && action() }));
}

// `on` has mark(site), and toggle(site) if the sites can be edited.
function showSites(sites, loads, data, colourOf, on) {
  const open = sites.filter((site) => site.open);
  const [total, most] = [data.figures.people, Math.max(...loads.map(([load]) => load))];
  const count = total >= 100 ? whole : rounded;
  const rows = open.map((site, at) => {
    const [[load], name, bar] = [loads[at], nameCell(site, data, on.mark), element("div", { class: "bar" })];
    bar.style.width = `${(100 * load) / (most || 1)}%`;
    name.append(bar);
    const row = element(
      "tr",
      { "data-row": site.row },
      element("td", {}, badge(site, colourOf(site))),
      name,
      element("td", { class: "number" }, element("data", { value: load }, count(load)), element("small", {}, range(loads[at], count))),
      element("td", { class: "number share" }, `${Math.round((100 * load) / (total || 1))}%`),
    );
    const label = `${site.existing ? "Close" : "Remove"} ${site.name}`;
    if (on.toggle) row.append(editCell(label, "×", () => on.toggle(site), open.length === 1));
    return row;
  });
  byId("loads").replaceChildren(...rows);

  const unused = sites.filter((site) => !site.open);
  byId("unused").hidden = !unused.length;
  byId("unused-count").textContent = whole(unused.length);
  byId("unused-sites").replaceChildren(
    ...unused.map((site) => {
      const row = element("tr", { "data-row": site.row }, nameCell(site, data, on.mark));
      if (on.toggle) row.append(editCell(`Open ${site.name}`, "Open", () => on.toggle(site)));
      return row;
    }),
  );
}

function downloadSites(sites, loads, columns, loadHeading) {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const cell = (text) => `"${text.replace(/^ *[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const open = sites.filter((site) => site.open);
  const extras = ["capacity", "cost"].filter((name) => sites.some((site) => site[name] !== null));
  const details = ["name", "status", loadHeading, ...extras];
  const rows = [
    [...columns, ...details.map((name) => (columns.includes(name) ? `site ${name}` : name))].map(cell),
    ...sites.map((site) => {
      const status = (site.existing ? ["closed", "existing"] : ["candidate", "new"])[+site.open];
      const people = Math.round(loads[open.indexOf(site)]?.[0] ?? 0);
      return [...site.at, cell(site.label), status, people, ...extras.map((name) => site[name] ?? "")];
    }),
  ];
  // The byte order mark tells spreadsheets that the file is UTF-8.
  const file = new Blob(["\ufeff", rows.map((row) => `${row.join(",")}\r\n`).join("")], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "sites.csv" }).click();
}
