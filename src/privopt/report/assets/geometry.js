// Distances, and places on the map. Distances follow data/region.py.

const RADIANS = Math.PI / 180;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const along = (start, ...steps) =>
  start.map((value, axis) => steps.reduce((sum, [way, size]) => sum + size * way[axis], value));

// Each geometry has:
//   embed, unembed: between the user's coordinates and three dimensions
//   distance: from the straight line between two embedded places
//   draw, locate: between the user's coordinates and those of report/view.py
//   stretch, unstretch: between the second of those and the map's own vertical
//   tangents: two level directions at an embedded place
//   ahead: the embedded place at a distance from one, in a level direction

function flatGeometry(dimension) {
  return {
    embed: ([x, y = 0]) => [x, y, 0],
    unembed: ([x, y]) => [x, y],
    distance: (straight) => straight,
    draw: ([x, y = 0]) => [x, y],
    locate: (drawn) => drawn.slice(0, dimension),
    stretch: (y) => y,
    unstretch: (y) => y,
    tangents: () => [[1, 0, 0], [0, 1, 0]],
    ahead: (start, way, reach) => along(start, [way, reach]),
  };
}

// The map is Mercator's, on which small shapes are true wherever the reader zooms in.
function earthGeometry({ radius, squash, middle }) {
  const NEAR_POLE = 89.99;
  return {
    embed([longitude, latitude]) {
      const [east, north] = [longitude * RADIANS, Math.atan(squash * Math.tan(latitude * RADIANS))];
      const across = radius * Math.cos(north);
      return [across * Math.cos(east), across * Math.sin(east), radius * Math.sin(north)];
    },
    unembed: ([x, y, z]) => [Math.atan2(y, x) / RADIANS, Math.atan2(z, squash * Math.hypot(x, y)) / RADIANS],
    distance: (straight) => 2 * radius * Math.asin(Math.min(straight / (2 * radius), 1)),
    draw: ([longitude, latitude]) => [middle + wrap(longitude - middle), latitude],
    locate: ([x, y]) => [wrap(x), y],
    stretch: (y) => Math.asinh(Math.tan(clamp(y, -NEAR_POLE, NEAR_POLE) * RADIANS)) / RADIANS,
    unstretch: (y) => Math.atan(Math.sinh(y * RADIANS)) / RADIANS,
    tangents([x, y, z]) {
      const [east, north] = [Math.atan2(y, x), Math.atan2(z, Math.hypot(x, y))];
      const [c, s] = [Math.cos(east), Math.sin(east)];
      return [[-s, c, 0], [-c * Math.sin(north), -s * Math.sin(north), Math.cos(north)]];
    },
    ahead(start, way, reach) {
      const arc = Math.min(reach / radius, Math.PI);
      return along([0, 0, 0], [start, Math.cos(arc)], [way, radius * Math.sin(arc)]);
    },
  };
}

// The places at this distance from a site.
function ringAround(geometry, at, reach) {
  const start = geometry.embed(at);
  const [east, north] = geometry.tangents(start);
  return Array.from({ length: 121 }, (_, step) => {
    const way = along([0, 0, 0], [east, Math.cos(3 * step * RADIANS)], [north, Math.sin(3 * step * RADIANS)]);
    return geometry.unembed(geometry.ahead(start, way, reach));
  });
}

// The lines between the areas that are nearest to each site. Seen on the level plane at a site,
// its area is a polygon even on the Earth, so a large square is cut by each other site in turn.
function bordersBetween(geometry, places, reach) {
  const PIECES = places.length > 200 ? 2 : 32;
  const sites = places.map(geometry.embed);
  return sites.flatMap((site, own) => {
    const [east, north] = geometry.tangents(site);
    let corners = [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([x, y]) => ({ x: x * reach, y: y * reach, next: -1 }));
    sites.forEach((other, row) => {
      const gap = [other[0] - site[0], other[1] - site[1], other[2] - site[2]];
      const [half, across, up] = [dot(gap, gap) / 2, dot(gap, east), dot(gap, north)];
      const room = ({ x, y }) => half - across * x - up * y;
      if (corners.some((corner) => room(corner) < 0)) corners = cut(corners, room, row);
    });
    return corners.flatMap((from, at) => {
      if (from.next <= own) return []; // Each border is drawn once.
      const to = corners[(at + 1) % corners.length];
      return [divided(from, to, PIECES).map(([x, y]) => geometry.unembed(along(site, [east, x], [north, y])))];
    });
  });
}

// The part of a polygon where `room` is not negative. `next` is the site beyond a corner's next side.
function cut(corners, room, site) {
  return corners.flatMap((from, at) => {
    const to = corners[(at + 1) % corners.length];
    const [here, there] = [room(from), room(to)];
    if (here < 0 === there < 0) return here < 0 ? [] : [from];
    const part = here / (here - there);
    const crossing = { x: from.x + part * (to.x - from.x), y: from.y + part * (to.y - from.y) };
    return here < 0 ? [{ ...crossing, next: from.next }] : [from, { ...crossing, next: site }];
  });
}

function divided(from, to, pieces) {
  return Array.from({ length: pieces + 1 }, (_, step) => {
    const part = step / pieces;
    return [from.x + part * (to.x - from.x), from.y + part * (to.y - from.y)];
  });
}
