// The figures for edited sites. They follow siting/trip_estimates.py, and have no intervals.

class Trips {
  // `sites` are the open ones. Each has its `row` in the table of travel costs, if there is one.
  constructor(geometry, origins, sites) {
    const { people, table, points } = origins;
    const count = people.length;
    Object.assign(this, { origins, sites });
    this.costs = new Float64Array(count).fill(Infinity);
    this.owners = new Int32Array(count).fill(-1);
    const { costs, owners } = this;
    if (!table) origins.embedded ??= Trips.#embedded(geometry, points, count);
    const places = origins.embedded;
    for (const { row, at } of sites) {
      const [x, y, z] = geometry.embed(at);
      for (let origin = 0; origin < count; origin++) {
        const cost = table
          ? table[row * count + origin]
          : (places[3 * origin] - x) ** 2 + (places[3 * origin + 1] - y) ** 2 + (places[3 * origin + 2] - z) ** 2;
        if (cost < costs[origin]) {
          costs[origin] = cost;
          owners[origin] = row;
        }
      }
    }
    if (!table) this.costs = costs.map((square) => geometry.distance(Math.sqrt(square)));
  }

  static #embedded(geometry, points, count) {
    const dimension = points.length / count;
    const places = new Float64Array(3 * count);
    for (let origin = 0; origin < count; origin++) {
      places.set(geometry.embed(points.subarray(dimension * origin, dimension * (origin + 1))), 3 * origin);
    }
    return places;
  }

  // Zones have signed counts. Where those add up to nobody, the best guess at the people serves.
  #mean(score, counted = () => true) {
    let [least, most] = [Infinity, -Infinity];
    for (const weights of [this.origins.counts, this.origins.people]) {
      let [sum, total] = [0, 0];
      this.costs.forEach((cost, origin) => {
        if (!counted(cost)) return;
        const value = score(cost);
        [least, most] = [Math.min(least, value), Math.max(most, value)];
        sum += weights[origin] * value;
        total += weights[origin];
      });
      if (total > 0) return [clamp(sum / total, least, most), null, null];
    }
    return null;
  }

  cost() {
    const anybody = this.origins.people.some((people, origin) => people > 0 && this.owners[origin] >= 0);
    return anybody ? this.#mean((cost) => cost, Number.isFinite) : null;
  }

  unreachable() {
    return this.#mean((cost) => +(cost === Infinity));
  }

  coverage(radius) {
    // A table is in single precision, and a cost that equals the radius must still count.
    const limit = this.origins.table ? Math.fround(radius) : radius;
    return this.#mean((cost) => +(cost <= limit));
  }

  loads() {
    const served = [];
    this.owners.forEach((row, origin) => (served[row] = (served[row] ?? 0) + this.origins.people[origin]));
    return this.sites.map(({ row }) => [served[row] ?? 0, null, null]);
  }
}
