// Distances and drawing positions. These follow data/region.py and report/view.py.

const RADIANS = Math.PI / 180;
const clamp = (value, limit) => Math.max(-limit, Math.min(limit, value));
const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);
const ANGLES = Array.from({ length: 121 }, (_, step) => 3 * step * RADIANS);

function flatGeometry(dimension) {
  return {
    embed: ([x, y = 0]) => [x, y, 0],
    distance: (straight) => straight,
    draw: ([x, y = 0]) => [x, y],
    locate: (drawn) => drawn.slice(0, dimension),
    rings: ([x, y], reach) =>
      dimension === 1 ? [] : [ANGLES.map((a) => [x + reach * Math.cos(a), y + reach * Math.sin(a)])],
  };
}

function earthGeometry(earth, mercator) {
  const { radius, squash, middle, mercatorRadius, mercatorLimit } = earth;
  const onSphere = (latitude) => Math.atan(squash * Math.tan(latitude * RADIANS));

  function draw([longitude, latitude]) {
    const x = middle + wrap(longitude - middle);
    if (!mercator) return [x, latitude];
    const y = Math.asinh(Math.tan(clamp(latitude, mercatorLimit) * RADIANS));
    return [mercatorRadius * x * RADIANS, mercatorRadius * y];
  }

  function locate([x, y]) {
    if (!mercator) return [wrap(x), clamp(y, 90)];
    return [wrap(x / mercatorRadius / RADIANS), Math.atan(Math.sinh(y / mercatorRadius)) / RADIANS];
  }

  function embed([longitude, latitude]) {
    const [east, north] = [longitude * RADIANS, onSphere(latitude)];
    const across = radius * Math.cos(north);
    return [across * Math.cos(east), across * Math.sin(east), radius * Math.sin(north)];
  }

  // The circle of this radius, in pieces where it leaves one side of the map for the other.
  function rings([longitude, latitude], reach) {
    const [north, arc] = [onSphere(latitude), Math.min(reach / radius, Math.PI)];
    const pieces = [];
    let previous = Infinity;
    for (const bearing of ANGLES) {
      const [ahead, aside] = [Math.sin(arc) * Math.cos(bearing), Math.sin(arc) * Math.sin(bearing)];
      const up = Math.sin(north) * Math.cos(arc) + Math.cos(north) * ahead;
      const out = Math.cos(north) * Math.cos(arc) - Math.sin(north) * ahead;
      const east = wrap(longitude + Math.atan2(aside, out) / RADIANS - middle);
      const point = draw([middle + east, Math.atan2(up, squash * Math.hypot(out, aside)) / RADIANS]);
      if (Math.abs(east - previous) > 180) pieces.push([]);
      pieces.at(-1).push(point);
      previous = east;
    }
    return pieces;
  }

  const distance = (straight) => 2 * radius * Math.asin(Math.min(straight / (2 * radius), 1));
  return { embed, distance, draw, locate, rings, unit: earth.unit };
}
