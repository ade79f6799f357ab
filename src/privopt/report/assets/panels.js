// The headline figures, the table of loads and the download. Names go in only as text.

const byId = (id) => document.getElementById(id);
const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const formatter = (options) => (value, roundingMode) =>
  value.toLocaleString("en", { ...options, roundingMode });
const length = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const percent = formatter({ style: "percent", minimumFractionDigits: 1 });

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function badge(site, tag = "span") {
  const made = element(tag, "badge", site.number);
  made.style.setProperty("--colour", site.colour);
  return made;
}

function showFigure(id, value, text) {
  Object.assign(byId(id), { value, textContent: text });
}

function intervalNote([, low, high], format) {
  return `95% interval: ${format(low, "floor")} to ${format(high, "ceil")}`;
}

// `remove` is null if the sites cannot be removed.
function showLoads(sites, loads, remove) {
  const [total, most] = [loads.reduce((sum, load) => sum + load), Math.max(...loads)];
  const rows = sites.map((site, at) => {
    const bar = element("div", "bar");
    bar.style.width = `${(100 * loads[at]) / (most || 1)}%`;
    const people = element("data", "", rounded(Math.round(loads[at])));
    people.value = loads[at];
    const row = element(
      "tr",
      "",
      element("td", "", badge(site)),
      element("td", "name", site.name, bar),
      element("td", "number", people),
      element("td", "number share", `${Math.round((100 * loads[at]) / (total || 1))}%`),
    );
    if (remove) {
      const button = element("button", "remove", "×");
      button.ariaLabel = button.title = `Remove ${site.name}`;
      button.disabled = sites.length === 1;
      button.onclick = () => remove(site);
      row.append(element("td", "", button));
    }
    return row;
  });
  byId("loads").replaceChildren(...rows);
}

function downloadSites(sites, columns) {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const cell = (text) => `"${text.replace(/^ *[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [["name", ...columns].map(cell), ...sites.map((site) => [cell(site.name), ...site.at])];
  // The byte order mark tells spreadsheets that the file is UTF-8.
  const file = new Blob(["\ufeff", ...rows.map((row) => `${row.join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: "sites.csv" }).click();
}
