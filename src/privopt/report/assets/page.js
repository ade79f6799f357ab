// Joins the controls to the placement. Bokeh calls startReport each time it lays out the map.

function startReport(plot, marker, data) {
  if (document.body.dataset.ready) return;
  document.body.dataset.ready = true;
  data.sites.forEach((site, at) => (site.number = at + 1));
  if (data.editable) return startEditing(plot, marker, data);
  showFirstFigures(data);
  showLoads(data.sites, data.loads, null);
  new Pins(plot, null, null).show(data.sites, []);
  byId("download").onclick = () => downloadSites(data.sites, data.columns);
}

function showFirstFigures({ sites, cost, coverage }) {
  showFigure("count", sites.length, sites.length);
  showFigure("cost", cost[0], length(cost[0]));
  showFigure("coverage", coverage[0], percent(coverage[0]));
  byId("origin").textContent = byId("origin").dataset.first;
  byId("cost-note").textContent = intervalNote(cost, length);
  byId("coverage-note").textContent = intervalNote(coverage, percent);
}

function startEditing(plot, marker, data) {
  const geometry = data.earth
    ? earthGeometry(data.earth, data.kind === "mercator")
    : flatGeometry(data.columns.length);
  const [first, placement] = [new Placement(geometry, data), new Placement(geometry, data)];
  const pins = new Pins(plot, geometry, { move, remove });
  let [radius, edited, lastNumber] = [data.radius, false, 0];

  function refresh() {
    const { sites } = placement;
    const { cost, coverage, served } = placement.measure(radius);
    showFirstFigures(data);
    showFigure("count", sites.length, sites.length);
    showFigure("cost", cost, length(cost));
    showFigure("coverage", coverage, percent(coverage));
    // The intervals were worked out for the first sites and radius, and hold for no others.
    if (edited) {
      byId("origin").textContent = "Edited on this page";
      byId("cost-note").textContent = `Estimate; ${length(data.cost[0])} before editing`;
      const before = first.measure(radius).coverage;
      byId("coverage-note").textContent = `Estimate; ${percent(before)} before editing`;
    } else if (radius !== data.radius) {
      byId("coverage-note").textContent = "Estimate; no interval at this radius";
    }
    byId("reset").disabled = !edited;
    showLoads(sites, served.map((share) => share * data.people), remove);
    pins.show(sites, sites.flatMap((site) => geometry.rings(site.at, radius)));
    marker.data = { k: [sites.length], value: [cost] };
  }

  function move(site, drawn) {
    placement.put(site, geometry.locate(drawn));
    edited = true;
    refresh();
  }

  function remove(site) {
    if (placement.sites.length === 1) return;
    placement.remove(site);
    edited = true;
    refresh();
  }

  function reset() {
    placement.replace(data.sites);
    [edited, lastNumber] = [false, data.sites.length];
    refresh();
  }

  function setAdding(adding) {
    byId("map").classList.toggle("adding", adding);
    byId("add").ariaPressed = adding;
    byId("add").textContent = adding ? "Click the map…" : "Add a site";
  }

  function add(left, top) {
    const number = ++lastNumber;
    move({ number, name: `New site ${number}`, colour: data.sites[0].colour }, pins.under(left, top));
    setAdding(false);
  }

  const isAdding = () => byId("map").classList.contains("adding");
  byId("add").onclick = (event) => {
    // A click with no count came from the keyboard, which cannot point at the map.
    if (event.detail) return setAdding(!isAdding());
    const frame = byId("overlay").getBoundingClientRect();
    add(frame.x + frame.width / 2, frame.y + frame.height / 2);
    byId("pins").lastChild.focus();
  };
  byId("overlay").onclick = (event) => isAdding() && add(event.x, event.y);
  byId("radius").oninput = ({ target }) => {
    if (!(target.valueAsNumber > 0)) return;
    radius = target.valueAsNumber;
    refresh();
  };
  byId("reset").onclick = reset;
  byId("download").onclick = () => downloadSites(placement.sites, data.columns);
  first.replace(data.sites);
  reset();
}
