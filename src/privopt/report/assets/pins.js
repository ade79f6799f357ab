// The sites on a map: a circle for a new one, a square for an existing one, hollow if it is unused.

// With more sites than this, pins are smaller, and one that would hide another's number is a dot.
const CROWD = 30;

// A pin lasts as long as its site, so that it keeps the keyboard's focus.
function drawPins(map, sites, colourOf, marked = null) {
  const pins = (map.pins ??= new Map());
  const rows = new Set(sites.map(({ row }) => row));
  for (const [row, pin] of pins) {
    if (!rows.has(row) && pins.delete(row)) pin.remove();
  }
  const [toScreen, fits] = [map.toScreen, roomFinder()];
  const crowded = sites.filter(({ open }) => open).length > CROWD || map.width < 420;
  // Unused sites are first in the drawing, and so lie beneath the open ones.
  for (const site of sites) {
    if (!pins.has(site.row)) {
      const pin = shape("g", { "data-row": site.row }, shape("title", {}, site.name), shape("rect"), shape("text", {}, site.row + 1));
      pins.set(site.row, pin);
      map.layers.pins[site.open ? "append" : "prepend"](pin);
    }
    // A pin out of view waits unseen at the edge, or focusing it would scroll the page far away.
    const [pin, place] = [pins.get(site.row), toScreen(...site.drawn)];
    const [x, y] = map.inFrame(place, -20);
    const away = x !== place[0] || y !== place[1];
    const high = crowded ? 8.5 : 11.5;
    const wide = Math.max(high, 3 + 0.32 * high * `${site.row + 1}`.length);
    const numbered = site.open && !away && (fits(x, y, wide - 2, high - 2) || !crowded || site.row === marked);
    const [across, up] = numbered ? [wide, high] : Array(2).fill(site.open ? 4 : site.existing ? 7 : 5.5);
    const classes = { existing: site.existing, unused: !site.open, numbered, crowded, away, marked: site.row === marked };
    const names = Object.keys(classes).filter((name) => classes[name]);
    filled(pin, { class: ["pin", ...names].join(" "), transform: `translate(${x} ${y})`, color: colourOf(site) }, []);
    filled(pin.children[1], { x: -across, y: -up, width: 2 * across, height: 2 * up, rx: site.existing ? 2 : up }, []);
    pin.children[0].textContent = site.open ? site.name : `${site.name} (${site.existing ? "closed" : "not chosen"})`;
  }
}
