// The layer over the map. Sites are buttons rather than Bokeh glyphs, so that they work by touch
// and keyboard, a drag elsewhere still pans the map, and moving one repaints none of the cells.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ARROW_PIXELS = 6;
// With more sites than this, numbered pins would hide the map, so they shrink to dots.
const CROWD = 30;
const SCALE_PIXELS = 120;

class Pins {
  // `edits` has move(site, drawn) and remove(site), or is null if the sites are fixed.
  constructor(plot, geometry, edits) {
    Object.assign(this, { plot, geometry, edits, buttons: new Map(), rings: [] });
    for (const model of [plot, plot.x_range, plot.y_range]) {
      model.change.connect(() => this.#arrange());
    }
  }

  show(sites, rings) {
    this.rings = rings;
    byId("overlay").classList.toggle("crowded", sites.length > CROWD);
    const kept = new Set(sites);
    for (const [site, button] of this.buttons) {
      if (kept.has(site)) continue;
      button.remove();
      this.buttons.delete(site);
    }
    for (const site of sites) {
      if (!this.buttons.has(site)) this.buttons.set(site, this.#button(site));
    }
    this.#arrange();
  }

  // The drawing position under a point of the window, kept within the frame.
  under(left, top) {
    const frame = byId("overlay").getBoundingClientRect();
    const along = (range, part) => range.start + (0.5 + clamp(part - 0.5, 0.5)) * (range.end - range.start);
    return [
      along(this.plot.x_range, (left - frame.left) / frame.width),
      along(this.plot.y_range, (frame.bottom - top) / frame.height),
    ];
  }

  #button(site) {
    const button = badge(site, this.edits ? "button" : "span");
    button.title = site.name;
    byId("pins").append(button);
    if (!this.edits) return button;

    const moveBy = (box, right, down) =>
      this.edits.move(site, this.under(box.x + box.width / 2 + right, box.y + box.height / 2 + down));
    button.onpointerdown = (start) => {
      const box = button.getBoundingClientRect();
      button.setPointerCapture(start.pointerId);
      button.onpointermove = (now) => {
        if (now.x !== start.x || now.y !== start.y) moveBy(box, now.x - start.x, now.y - start.y);
      };
    };
    button.onlostpointercapture = () => (button.onpointermove = null);
    button.onkeydown = (event) => {
      if (event.key in ARROWS) {
        moveBy(button.getBoundingClientRect(), ...ARROWS[event.key].map((step) => step * ARROW_PIXELS));
      } else if (event.key === "Delete" || event.key === "Backspace") {
        this.edits.remove(site);
      } else return;
      event.preventDefault();
    };
    return button;
  }

  #arrange() {
    const { x_range, y_range, inner_width, inner_height } = this.plot;
    // The plot has no border at its top right, where the overlay is anchored.
    Object.assign(byId("overlay").style, { width: `${inner_width}px`, height: `${inner_height}px` });
    const pixels = ([x, y]) => [
      (inner_width * (x - x_range.start)) / (x_range.end - x_range.start),
      (inner_height * (y_range.end - y)) / (y_range.end - y_range.start),
    ];
    if (!pixels([0, 0]).every(Number.isFinite)) return; // Bokeh has yet to settle the ranges.
    for (const [site, button] of this.buttons) {
      [button.style.left, button.style.top] = pixels(site.drawn).map((offset) => `${offset}px`);
    }
    byId("rings").setAttribute("d", this.rings.map((ring) => `M${ring.map(pixels)}`).join(""));
    if (byId("scale")) this.#drawScale();
  }

  #drawScale() {
    const { x_range, y_range, inner_width } = this.plot;
    const { embed, locate, distance, unit } = this.geometry;
    const [x, y] = [x_range, y_range].map((range) => (range.start + range.end) / 2);
    const pixel = (x_range.end - x_range.start) / inner_width;
    const [a, b] = [x, x + pixel].map((across) => embed(locate([across, y])));
    const perPixel = distance(Math.hypot(...a.map((value, axis) => value - b[axis])));
    const most = SCALE_PIXELS * perPixel;
    const decade = 10 ** Math.floor(Math.log10(most));
    const length = decade * [5, 2, 1].find((step) => step * decade <= most);
    byId("scale").style.width = `${length / perPixel}px`;
    const inMetres = length < 1 && unit === "km";
    byId("scale").textContent = inMetres
      ? `${rounded(1000 * length)} m`
      : `${rounded(length)} ${unit}`;
  }
}
