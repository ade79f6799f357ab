// What a map shows beneath its sites: the land, a base map, the people, districts and lines.

const SHADES = 32;
// A smaller box is drawn this large, or a village in a wide country could not be seen.
const LEAST_PIXELS = 4;
const CATCHMENTS = ["#1f6fb5", "#d1600a", "#1e8a4c", "#b8326b", "#6f4bb8", "#8a7300", "#00838f", "#8c4b2f", "#c62828", "#46576b"];
const NO_SITE = "#222";
const TILE_PIXELS = 256;
const MOST_TILE_ZOOM = 19;

const tenth = (pixels) => Math.round(pixels * 10) / 10;

function mixed(from, to, part) {
  const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const [a, b] = [channels(from), channels(to)];
  return `rgb(${a.map((value, at) => Math.round(value + part * (b[at] - value)))})`;
}

// A shading gives a piece's fill from its shade of density and its origin, or null to leave it out.

function byDensity({ ramp, pieces }) {
  const fills = Array.from({ length: SHADES }, (_, shade) => {
    const place = ((shade + 0.5) / SHADES) * (ramp.length - 1);
    return mixed(ramp[Math.floor(place)], ramp[Math.ceil(place)], place % 1);
  });
  return (shade) => (pieces.kind === "dots" ? ramp.at(-2) : fills[shade]);
}

// Each origin has a colour, which is paler where people are fewer.
function byColour({ pieces }, colourOf) {
  const tints = new Map();
  return (shade, origin) => {
    const colour = colourOf(origin);
    // An empty place with no site is no cause for alarm, so it is as pale as the others.
    if ((colour === NO_SITE && shade > 0) || pieces.kind === "dots") return colour;
    if (!tints.has(colour)) {
      tints.set(colour, [0.13, 0.18, 0.25, 0.33, 0.43, 0.55, 0.68, 0.82].map((part) => mixed("#ffffff", colour, part)));
    }
    return tints.get(colour)[(shade * 8 / SHADES) | 0];
  };
}

// In turn, each site takes the colour whose nearest use is farthest away.
function colourSites(sites) {
  const used = CATCHMENTS.map(() => []);
  return sites.map(({ drawn: [x, y] }) => {
    const gaps = used.map((places) => Math.min(...places.map(([a, b]) => Math.hypot(a - x, b - y))));
    const best = gaps.indexOf(Math.max(...gaps));
    used[best].push([x, y]);
    return CATCHMENTS[best];
  });
}

// From packed offsets to pixels.
function pen(map) {
  const [toScreen, [x, y]] = [map.toScreen, map.data.offset];
  return (offsets, at) => toScreen(x + offsets[2 * at], y + offsets[2 * at + 1]);
}

function outlines(place, rings) {
  let path = "";
  for (const ring of rings) {
    for (let at = 0; at < ring.length / 2; at++) {
      const [left, top] = place(ring, at);
      path += `${at ? " " : "M"}${tenth(left)} ${tenth(top)}`;
    }
    path += "Z";
  }
  return path;
}

// A function that gives a piece's outline. Those far out of view are left out.
function tracer(map) {
  const [place, { width, height }, { kind, lower, upper, rings, shares }] = [pen(map), map, map.data.pieces];
  if (kind === "polygons") return (at) => outlines(place, rings[at]);
  const far = (left, top, right, bottom) => right < -width || left > 2 * width || bottom < -height || top > 2 * height;
  if (kind === "dots") {
    // Areas are in proportion to people, and together fill a fixed part of the first view.
    const largest = shares.reduce((a, b) => Math.max(a, b)) || 1;
    const size = Math.min(0.3, 0.04 / Math.sqrt(largest)) * Math.min(width, height) * Math.min(map.zoom, 16) ** 0.5;
    return (at) => {
      const [[x, y], radius] = [place(lower, at), tenth(Math.max(size * Math.sqrt(shares[at]), 0.8))];
      const half = (way) => `a${radius} ${radius} 0 1 0 ${2 * way * radius} 0`;
      return far(x, y, x, y) ? "" : `M${tenth(x - radius)} ${tenth(y)}${half(1)}${half(-1)}`;
    };
  }
  const least = kind === "bars" ? 0 : LEAST_PIXELS;
  const span = (low, high, size) => {
    const more = Math.max(least - (high - low), 0) / 2;
    return [low - more, high + more].map((end) => tenth(clamp(end, -size, 2 * size)));
  };
  return (at) => {
    const [[x0, y1], [x1, y0]] = [place(lower, at), place(upper, at)];
    if (far(x0, y0, x1, y1)) return "";
    const [[left, right], [top, bottom]] = [span(x0, x1, width), span(y0, y1, height)];
    return `M${left} ${top}H${right}V${bottom}H${left}Z`;
  };
}

// One path for each fill, with the densest on top.
function drawPeople(map, shading) {
  const { kind, shades, starts } = map.data.pieces;
  const [trace, paths] = [tracer(map), new Map()];
  map.order ??= [...shades.keys()].sort((a, b) => shades[a] - shades[b]);
  for (const at of map.order) {
    const fill = shading(shades[at], starts[at]);
    paths.set(fill, (paths.get(fill) ?? "") + trace(at));
  }
  map.layers.people.setAttribute("class", `people ${kind}`);
  map.layers.people.replaceChildren(...[...paths].map(([fill, d]) => shape("path", { fill, d })));
}

function drawAreas(map) {
  const [place, { outline, districts, tiles }, { land, areas, names, people, lines }] = [pen(map), map.data, map.layers];
  const d = outlines(place, outline);
  map.svg.classList.toggle("bounded", Boolean(d));
  map.svg.classList.toggle("tiled", Boolean(tiles));
  const id = `${map.svg.id}-land`;
  land.replaceChildren(shape("path", { d }), shape("clipPath", { id }, shape("path", { d })));
  if (d) for (const layer of [people, lines]) layer.setAttribute("clip-path", `url(#${id})`);
  areas.replaceChildren(
    shape("path", { class: "outline", d }),
    shape("path", { class: "districts", d: outlines(place, districts.flatMap(({ rings }) => rings)) }),
  );
  const [toScreen, fits] = [map.toScreen, roomFinder()];
  names.replaceChildren(
    ...districts.flatMap(({ name, drawn }) => {
      const [x, y] = toScreen(...drawn);
      return fits(x, y, 4 * name.length + 8, 12) ? [shape("text", { x, y }, name)] : [];
    }),
  );
  if (tiles) drawTiles(map);
}

// Says whether a box, given by its middle and half its sides, is clear of those that fitted before.
function roomFinder() {
  const taken = [];
  return (x, y, across, up) =>
    !taken.some(([a, b, wide, high]) => Math.abs(a - x) < across + wide && Math.abs(b - y) < up + high) &&
    taken.push([x, y, across, up]);
}

function drawTiles(map) {
  const [scale] = map.scales;
  const zoom = clamp(Math.round(Math.log2((360 * scale) / TILE_PIXELS)), 0, MOST_TILE_ZOOM);
  const [count, side] = [2 ** zoom, (360 * scale) / 2 ** zoom];
  const [left, top] = [map.width / 2 - (map.middle[0] + 180) * scale, map.height / 2 - (180 - map.middle[1]) * scale];
  const images = [];
  for (let row = Math.max(Math.floor(-top / side), 0); row < count && top + row * side < map.height; row++) {
    for (let column = Math.floor(-left / side); left + column * side < map.width; column++) {
      const href = `${map.data.tiles}/${zoom}/${((column % count) + count) % count}/${row}.png`;
      const image = shape("image", { href, x: left + column * side, y: top + row * side, width: side, height: side });
      image.onerror = () => image.remove();
      images.push(image);
    }
  }
  map.layers.tiles.replaceChildren(...images);
}

// Lines through places in the user's coordinates, broken where they leave one side of the world.
function lineThrough(map, lines, name) {
  const toScreen = map.toScreen;
  let d = "";
  for (const line of lines) {
    let before = Infinity;
    for (const [x, y] of line.map(map.geometry.draw)) {
      const jumps = before === Infinity || (map.data.earth && Math.abs(x - before) > 180);
      d += `${jumps ? "M" : "L"}${toScreen(x, y).map(tenth)}`;
      before = x;
    }
  }
  return shape("path", { class: name, d });
}
