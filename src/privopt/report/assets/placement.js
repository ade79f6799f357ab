// The sites being edited, and each coreset point's distance to the nearest of them.

class Placement {
  constructor(geometry, data) {
    this.geometry = geometry;
    this.shares = data.shares;
    const [flat, dimension] = [Array.from(data.points), data.columns.length];
    this.points = Array.from(data.shares, (_, row) =>
      geometry.embed(flat.slice(dimension * row, dimension * (row + 1))),
    );
    this.owners = new Array(this.points.length);
    this.squares = new Float64Array(this.points.length);
    this.sites = [];
  }

  replace(sites) {
    this.sites = sites.map((site) => ({ ...site, embedded: this.geometry.embed(site.at) }));
    this.points.forEach((_, row) => this.#reassign(row));
  }

  // Adds the site if it is new. Only its own points need a full search, so a drag stays smooth.
  put(site, at) {
    Object.assign(site, { at, drawn: this.geometry.draw(at), embedded: this.geometry.embed(at) });
    if (!this.sites.includes(site)) this.sites.push(site);
    this.owners.forEach((owner, row) =>
      owner === site ? this.#reassign(row) : this.#offer(row, site),
    );
  }

  remove(site) {
    this.sites = this.sites.filter((other) => other !== site);
    this.owners.forEach((owner, row) => owner === site && this.#reassign(row));
  }

  // The mean distance, the share of people within the radius, and each site's share.
  measure(radius) {
    const served = new Map(this.sites.map((site) => [site, 0]));
    let [cost, coverage] = [0, 0];
    this.shares.forEach((share, row) => {
      const distance = this.geometry.distance(Math.sqrt(this.squares[row]));
      cost += share * distance;
      if (distance <= radius) coverage += share;
      served.set(this.owners[row], served.get(this.owners[row]) + share);
    });
    return { cost, coverage, served: [...served.values()] };
  }

  #reassign(row) {
    this.squares[row] = Infinity;
    for (const site of this.sites) this.#offer(row, site);
  }

  #offer(row, site) {
    const [a, b] = [this.points[row], site.embedded];
    const square = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2;
    if (square < this.squares[row]) {
      this.squares[row] = square;
      this.owners[row] = site;
    }
  }
}
