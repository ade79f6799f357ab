// Joins the controls, the map and the figures.

const ARRAYS = { "<f8": Float64Array, "<f4": Float32Array, "<i4": Int32Array };
const [NEW, EXISTING, GAIN, SAME] = ["#c8401a", "#1d2733", "#147a46", "#7b8794"];
const plainColour = (site) => (site.existing ? EXISTING : NEW);

function unpacked(_, value) {
  const kind = Object.keys(ARRAYS).find((name) => typeof value?.[name] === "string");
  if (!kind) return value;
  const text = atob(value[kind]);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new ARRAYS[kind](bytes.buffer);
}

function startReport() {
  const data = JSON.parse(byId("data").textContent, unpacked);
  const geometry = data.earth ? earthGeometry(data.earth) : flatGeometry(data.columns.length);
  for (const sites of [data.sites, data.rival ?? []]) sites.forEach((site, row) => (site.row = row));
  new Report(data, geometry);
  if (data.rival) {
    sideMap("a", data.sites.filter(({ open }) => open), 1, data, geometry);
    sideMap("b", data.rival, -1, data, geometry);
  }
  document.body.dataset.ready = true;
}

// One of two plans, shaded where its trips are the shorter.
function sideMap(letter, sites, sign, data, geometry) {
  const shading = byColour(data, (origin) => (data.gains[origin] === sign ? GAIN : SAME));
  new MapView(byId(`map-${letter}`), geometry, { ...data, tiles: null }, (map) => {
    drawAreas(map);
    drawPeople(map, shading);
    drawPins(map, sites, plainColour);
  }).redraw();
}

class Report {
  constructor(data, geometry) {
    Object.assign(this, { data, geometry, marked: null, adding: false });
    this.editable = Boolean(data.origins);
    const key = JSON.stringify([data.sites, data.figures]);
    this.edits = new Edits(data.sites, `${data.figures.radius}`, key, () => this.#refresh());
    this.first = this.editable && new Trips(geometry, data.origins, data.sites.filter(({ open }) => open));
    this.colours = colourSites(data.sites);
    this.map = new MapView(byId("map"), geometry, data, (map) => {
      drawAreas(map);
      this.#drawPeople();
      this.#drawSites();
    });
    if (!this.editable) byId("radius").append(...data.figures.coverages.map(([radius]) => new Option(precise(radius), radius)));
    byId("radius").value = this.edits.radiusText;
    this.#listen();
    this.#refresh();
    this.map.redraw();
    for (const heading of document.querySelectorAll("#profiles .badge")) {
      heading.style.background = this.colours[heading.textContent - 1];
    }
    if (byId("chart")) new ResizeObserver(() => this.#drawChart()).observe(byId("chart"));
  }

  get #byCatchment() {
    return byId("shade-catchments").checked;
  }

  #colourOf = (site) => (this.#byCatchment ? this.#catchmentColour(site.row) : plainColour(site));

  #catchmentColour(row) {
    return row < 0 ? NO_SITE : (this.colours[row] ?? CATCHMENTS[row % CATCHMENTS.length]);
  }

  #refresh() {
    const { data, geometry, edits } = this;
    const listed = (site) => site.open || site.existing || !data.anywhere;
    this.sites = edits.sites.filter(listed).map((site) => (this.editable ? { ...site, drawn: geometry.draw(site.at) } : site));
    this.open = this.sites.filter(({ open }) => open);
    this.trips = edits.edited ? new Trips(geometry, data.origins, this.open) : null;
    this.radius = parsePositive(edits.radiusText);
    this.borders = null;
    document.body.classList.toggle("edited", edits.edited);
    document.body.classList.toggle("by-catchment", this.#byCatchment);
    if (this.editable) {
      byId("undo").disabled = edits.steps.length === 1;
      byId("reset").disabled = !edits.edited;
    }
    this.#showFigures();
    const toggle = this.editable && ((site) => this.#toggle(site));
    this.loads = this.trips?.loads() ?? data.figures.loads;
    showSites(this.sites, this.loads, data, this.#colourOf, { toggle, mark: (site) => this.#mark(site) });
    if (this.#byCatchment) this.#drawPeople();
    this.#drawSites();
    this.#drawChart();
  }

  // The library's own intervals hold only for the sites that it was given.
  #givenCoverage(radius) {
    const known = this.data.figures.coverages.find(([each]) => each === radius);
    return known?.[1] ?? this.first.coverage(radius);
  }

  #showFigures() {
    const { trips, radius, open, data: { figures } } = this;
    const note = (given, format) =>
      trips ? `Estimate${given ? `; ${format(given[0])} before editing` : ""}` : "Estimate, with no interval";
    const existing = open.filter((site) => site.existing).length;
    const closed = this.sites.filter((site) => site.existing && !site.open).map(({ name }) => name);
    const kinds = `${open.length - existing} new and ${existing} existing${closed.length ? `, after closing ${closed.length}` : ""}`;
    showFigure("count", [open.length, null, null], whole, existing || closed.length ? kinds : "");
    byId("closed").textContent = closed.length ? `To close: ${closed.join("; ")}.` : "";
    const cost = trips ? trips.cost() : figures.cost;
    const narrow = cost && cost[1] !== null && cost[2] - cost[1] < 0.01 * cost[0];
    showFigure("cost", cost, narrow ? finerLength : length, cost ? note(figures.cost, length) : "None, since these sites cannot serve people as they are");
    showFigure("unreachable", trips?.unreachable() ?? figures.unreachable, percent, note(figures.unreachable, percent));
    const spent = open.reduce((sum, site) => sum + (site.cost ?? 0), 0);
    showFigure("spent", [spent, null, null], precise, "For the new sites");
    byId("radius").ariaInvalid = !radius;
    if (!radius) return showFigure("coverage", null, percent, "Type a number above 0, such as 1.5 or 1500");
    const given = this.#givenCoverage(radius);
    showFigure("coverage", trips?.coverage(radius) ?? given, percent, note(given, percent));
  }

  #drawPeople() {
    const owners = this.trips?.owners ?? this.data.owners;
    const colourOf = (origin) => this.#catchmentColour(owners[origin]);
    drawPeople(this.map, this.#byCatchment ? byColour(this.data, colourOf) : byDensity(this.data));
  }

  #drawSites() {
    const { map, data, geometry, radius } = this;
    const [places, lines] = [this.open.map(({ at }) => at), []];
    if (data.earth || data.kind === "plane") {
      // A border need only reach a little beyond what the first view can show.
      const corners = data.frame.map(geometry.embed);
      const reach = 4 * Math.hypot(...along(corners[0], [corners[1], -1]));
      if (data.nearest) lines.push(lineThrough(map, (this.borders ??= bordersBetween(geometry, places, reach)), "borders"));
      if (data.straight && radius) {
        const rings = places.map((at) => ringAround(geometry, at, radius));
        lines.push(lineThrough(map, rings, places.length > CROWD ? "rings faint" : "rings"));
      }
    }
    map.layers.lines.replaceChildren(...lines);
    drawPins(map, this.sites, this.#colourOf, this.marked);
    for (const site of this.sites) {
      const pin = map.pins.get(site.row);
      filled(pin, { tabindex: site.open ? 0 : -1, role: "button" }, []);
      pin.classList.toggle("movable", this.#canMove(site));
    }
    for (const row of document.querySelectorAll("tr[data-row]")) {
      row.classList.toggle("marked", +row.dataset.row === this.marked);
    }
  }

  #drawChart() {
    const { curve, curveRadius, cost } = this.data.figures;
    if (!curve.length) return;
    const [trips, k] = [this.trips, this.open.filter((site) => !site.existing).length];
    let now = trips ? trips.cost() : cost;
    if (curveRadius) now = trips?.coverage(curveRadius) ?? this.#givenCoverage(curveRadius);
    drawChart(byId("chart"), curve, now && [k, now], curveRadius ? percent : length);
  }

  #canMove = (site) => this.editable && this.data.anywhere && !site.existing;

  #mark(site) {
    this.marked = site.row;
    this.map.reveal(site.drawn);
    this.#drawSites();
  }

  #toggle(site) {
    if (!this.editable || (site.open && this.open.length === 1)) return;
    const focused = document.activeElement !== document.body;
    this.edits.change(site.row, { at: site.at, open: !site.open });
    if (focused && document.activeElement === document.body) byId("map").focus({ preventScroll: true });
  }

  #place(pixel) {
    return this.geometry.locate(this.map.fromScreen(pixel));
  }

  #setAdding(adding) {
    this.adding = adding;
    byId("map").classList.toggle("adding", adding);
    Object.assign(byId("add"), { ariaPressed: adding, textContent: adding ? "Now click the map" : "Add a site" });
  }

  #click(site, pixel) {
    if (this.adding) {
      this.#setAdding(false);
      this.edits.add(this.#place(this.map.inFrame(pixel)));
    } else if (site && this.editable && !this.#canMove(site)) {
      this.marked = site.row;
      this.#toggle(site);
    } else {
      this.marked = site?.row ?? null;
      this.#drawSites();
      const [list, row] = [byId("loads").parentNode, byId("loads").querySelector(".marked")];
      if (row) list.scrollTop = row.offsetTop - list.clientHeight / 2;
    }
  }

  #listen() {
    const { map, edits } = this;
    listenToMap(map, {
      siteAt: (row) => this.sites.find((site) => `${site.row}` === row),
      canMove: this.#canMove,
      move: (site, pixel, continued) => {
        edits.change(site.row, { at: this.#place(pixel), open: true }, continued);
      },
      click: (site, pixel) => this.#click(site, pixel),
      remove: (site) => site.open && this.#toggle(site),
      mark: (site) => this.#mark(site),
    });
    byId("radius").oninput = byId("radius").onchange = ({ target }) => edits.setRadius(target.value);
    byId("shading").onchange = () => {
      this.#refresh();
      this.#drawPeople();
    };
    byId("download").onclick = () => downloadSites(this.sites, this.loads, this.data.columns, this.data.loadHeading);
    for (const ended of ["pointerup", "keyup", "click", "input", "change"]) addEventListener(ended, () => edits.save());
    if (!this.editable) return;

    byId("undo").onclick = () => edits.undo();
    byId("reset").onclick = () => edits.reset();
    document.onkeydown = (event) => {
      if (event.key === "Escape" && this.adding) this.#setAdding(false);
      const undoes = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "z";
      if (undoes && event.target !== byId("radius")) edits.undo();
    };
    if (!byId("add")) return;
    byId("add").onclick = (event) => {
      // A click with no count came from the keyboard, which cannot point at the map.
      if (event.detail) return this.#setAdding(!this.adding);
      const row = edits.add(this.#place([map.width / 2, map.height / 2]));
      map.pins.get(row).focus();
    };
  }
}
