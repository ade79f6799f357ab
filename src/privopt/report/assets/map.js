// The view of a map. The people, the lines and the sites are all placed by `toScreen`, inside one
// SVG element. So whatever size a screen or a printer gives that element, they stay together.

const MOST_ZOOM = 2 ** 14;
const LEAST_ZOOM = 2 ** -8;
const SCALE_PIXELS = 120;
const LAYERS = ["land", "tiles", "people", "areas", "lines", "names", "pins"];

class MapView {
  constructor(svg, geometry, data, draw) {
    Object.assign(this, { svg, geometry, data, draw });
    this.layers = Object.fromEntries(LAYERS.map((name) => [name, shape("g", { class: name })]));
    this.content = shape("g", {}, ...Object.values(this.layers));
    this.inner = shape("svg", {}, shape("rect", { class: "sea", width: "100%", height: "100%" }), this.content);
    this.axes = shape("g", { class: "axes", "aria-hidden": true });
    svg.append(this.inner, this.axes);
    const [low, high] = data.frame.map(([x, y]) => [x, geometry.stretch(y)]);
    this.sides = [0, 1].map((axis) => high[axis] - low[axis]);
    this.home = [0, 1].map((axis) => (low[axis] + high[axis]) / 2);
    [this.middle, this.zoom] = [this.home, 1];
    if (data.toScale) svg.style.setProperty("--aspect", clamp(this.sides[0] / this.sides[1], 0.8, 2));
    if (data.kind === "line") svg.style.setProperty("--aspect", 2);
    this.#measure();
    new ResizeObserver(() => this.#measure() && this.redraw()).observe(svg);
  }

  // Returns whether the size has changed.
  #measure() {
    const { width, height } = this.svg.getBoundingClientRect();
    const box = `0 0 ${width} ${height}`;
    if (!(width && height) || box === this.svg.getAttribute("viewBox")) return false;
    this.svg.setAttribute("viewBox", box);
    const [left, bottom] = this.data.earth ? [0, 0] : [62, 42];
    Object.assign(this, { left, width: width - left, height: height - bottom });
    filled(this.inner, { x: left, width: this.width, height: this.height }, []);
    return true;
  }

  // Pixels for each unit across, and up.
  get scales() {
    const [across, up] = [this.width / this.sides[0], this.height / this.sides[1]];
    if (this.data.toScale) return Array(2).fill(this.zoom * Math.min(across, up));
    return [this.zoom * across, this.data.kind === "line" ? up : this.zoom * up];
  }

  // A function from drawn coordinates to pixels, for the present view.
  get toScreen() {
    const [[across, up], [x0, y0], { width, height }] = [this.scales, this.middle, this];
    const { stretch } = this.geometry;
    return (x, y) => [width / 2 + (x - x0) * across, height / 2 - (stretch(y) - y0) * up];
  }

  #level([left, top]) {
    const [across, up] = this.scales;
    return [this.middle[0] + (left - this.width / 2) / across, this.middle[1] - (top - this.height / 2) / up];
  }

  fromScreen(pixel) {
    const [x, y] = this.#level(pixel);
    return [x, this.geometry.unstretch(y)];
  }

  pixelOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x - this.left, y];
  }

  inFrame([left, top], margin = 0) {
    return [clamp(left, margin, this.width - margin), clamp(top, margin, this.height - margin)];
  }

  // While a drag lasts, the drawing only slides.
  slide(right, down) {
    this.content.setAttribute("transform", `translate(${right} ${this.data.kind === "line" ? 0 : down})`);
  }

  // Zooms about a pixel, which then moves by a step.
  move([right, down], factor = 1, about = [this.width / 2, this.height / 2]) {
    const held = this.#level(about);
    this.zoom = clamp(this.zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    const now = this.#level([about[0] + right, about[1] + down]);
    const [x, y] = this.middle.map((value, axis) => value + held[axis] - now[axis]);
    this.middle = [x, this.data.kind === "line" ? this.home[1] : y];
    this.redraw();
  }

  reveal(drawn) {
    const pixel = this.toScreen(...drawn);
    const [left, top] = this.inFrame(pixel, 14);
    if (left !== pixel[0] || top !== pixel[1]) {
      const [x, y] = this.inFrame(pixel, Math.min(this.width, this.height) / 4);
      this.move([x - pixel[0], y - pixel[1]]);
    }
  }

  goHome() {
    [this.middle, this.zoom] = [this.home, 1];
    this.redraw();
  }

  redraw() {
    this.slide(0, 0);
    this.axes.replaceChildren(
      shape("rect", { class: "frame", x: this.left + 0.5, y: 0.5, width: this.width - 1, height: this.height - 1 }),
      ...this.#ticks(),
      ...(this.data.earth ? this.#scaleBar() : this.#titles()),
    );
    this.draw(this);
  }

  #ticks() {
    const [[west, south], [east, north]] = [this.fromScreen([0, this.height]), this.fromScreen([this.width, 0])];
    const { earth } = this.data;
    const degrees = (angle, sides) => `${precise(Math.abs(angle))}°${angle % 180 ? sides[+(angle > 0)] : ""}`;
    const toScreen = this.toScreen;
    const across = ticks(west, east, this.width / (earth ? 130 : 70)).map((value) => {
      const [x, y] = [this.left + toScreen(value, south)[0], earth ? 13 : this.height + 16];
      const text = earth ? degrees(wrap(value), "WE") : precise(value);
      return x > this.left + (earth ? 70 : 0) && x < this.left + this.width - (earth ? 70 : 14) && shape("text", { x, y, "text-anchor": "middle" }, text);
    });
    const up = ticks(south, north, this.height / (earth ? 110 : 60)).map((value) => {
      const [x, y] = [earth ? 5 : this.left - 5, toScreen(west, value)[1] + 4];
      const text = earth ? degrees(value, "SN") : precise(value);
      return y > 12 && y < this.height - (earth ? 44 : 0) && shape("text", { x, y, "text-anchor": earth ? "start" : "end" }, text);
    });
    return [...across, ...up].filter(Boolean);
  }

  #titles() {
    const [across, up] = this.data.labels;
    return [
      shape("text", { class: "title", x: this.left + this.width / 2, y: this.height + 36 }, across),
      shape("text", { class: "title", transform: `translate(11 ${this.height / 2}) rotate(-90)` }, up),
    ];
  }

  // It is true at the middle of the view.
  #scaleBar() {
    const { embed, distance } = this.geometry;
    const [a, b] = [0, 1].map((step) => embed(this.fromScreen([this.width / 2 + step, this.height / 2])));
    const perPixel = distance(Math.hypot(...along(a, [b, -1])));
    const most = SCALE_PIXELS * perPixel;
    if (!(most > 0)) return [];
    const power = 10 ** Math.floor(Math.log10(most));
    const size = power * [5, 2, 1].find((step) => step * power <= most);
    const { unit } = this.data.earth;
    const text = size < 1 && unit === "km" ? `${rounded(1000 * size)} m` : `${rounded(size)} ${unit}`;
    const [width, y] = [size / perPixel, this.height - 12];
    return [
      shape("path", { class: "scale", d: `M12 ${y - 6}v6h${width}v-6` }),
      shape("text", { class: "scale", x: 12 + width / 2, y: y - 5, "text-anchor": "middle" }, text),
    ];
  }
}
