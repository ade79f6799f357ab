// The mouse, touch and keys on the main map. One finger and a bare wheel scroll the page.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [SITE_STEP, MAP_STEP, ZOOM_STEP] = [6, 60, 1.6];
// A press that moves no farther than this is a click.
const SLIP = 4;

// `on` has siteAt(row), canMove(site), move(site, pixel, continued), click(site, pixel),
// remove(site) and mark(site).
function listenToMap(map, on) {
  const { svg } = map;
  const siteOf = ({ target }) => on.siteAt(target.closest(".pin")?.dataset.row);
  let press = null;

  svg.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    const site = siteOf(event);
    const held = site && on.canMove(site) ? map.toScreen(...site.drawn) : null;
    press = { site, held, from: map.pixelOf(event), step: null, pans: !held && event.pointerType !== "touch" };
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    if (!press || !event.isPrimary) return;
    const step = map.pixelOf(event).map((now, axis) => now - press.from[axis]);
    if (!press.step && Math.hypot(...step) <= SLIP) return;
    const { held, site } = press;
    if (held) on.move(site, map.inFrame([held[0] + step[0], held[1] + step[1]]), Boolean(press.step));
    if (press.pans) map.slide(...step);
    press.step = step;
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    if (!press || !event.isPrimary) return;
    const { site, from, step, pans } = press;
    press = null;
    if (step && pans) map.move(step);
    if (!step && event.type === "pointerup") on.click(site, from);
  };

  let fingers = null;
  function spread({ touches }) {
    if (touches.length !== 2) return null;
    const [a, b] = [...touches].map((touch) => map.pixelOf(touch));
    return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], gap: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
  }
  svg.addEventListener("touchstart", (event) => (fingers = spread(event)) && (press = null), { passive: true });
  svg.addEventListener("touchmove", (event) => {
    const [before, now] = [fingers, (fingers = spread(event))];
    if (event.cancelable && (now || press?.held)) event.preventDefault();
    if (!(before && now)) return;
    map.move(now.middle.map((value, axis) => value - before.middle[axis]), now.gap / before.gap, before.middle);
  }, { passive: false });

  // A pinch on a trackpad arrives as Ctrl and the wheel.
  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    map.move([0, 0], ZOOM_STEP ** clamp(-event.deltaY / 50, -1, 1), map.pixelOf(event));
  }, { passive: false });

  // Chromium lets an SVG element with its own listener take the focus, so this one is above it.
  svg.parentNode.addEventListener("focusin", (event) => {
    const site = siteOf(event);
    if (site && !press) on.mark(site);
  });
  svg.onkeydown = (event) => {
    const [site, arrow] = [siteOf(event), ARROWS[event.key]];
    const zoom = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow && site && on.canMove(site)) {
      map.reveal(site.drawn);
      on.move(site, map.toScreen(...site.drawn).map((now, axis) => now + SITE_STEP * arrow[axis]), event.repeat);
    } else if (arrow) map.move(arrow.map((way) => -MAP_STEP * way));
    else if (zoom) map.move([0, 0], zoom);
    else if (site && ["Delete", "Backspace"].includes(event.key)) on.remove(site);
    else return;
    event.preventDefault();
  };

  byId("zoom-in").onclick = () => map.move([0, 0], ZOOM_STEP);
  byId("zoom-out").onclick = () => map.move([0, 0], 1 / ZOOM_STEP);
  byId("zoom-home").onclick = () => map.goHome();
}
