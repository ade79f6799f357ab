// The sites as edited, with undo. The browser's history keeps them through a reload, and Back.

const UNDO_STEPS = 50;

class Edits {
  // `key` tells this page's saved edits from those of an earlier report at the same address.
  constructor(sites, radiusText, key, changed) {
    Object.assign(this, { given: sites, key, changed });
    const saved = history.state?.key === key ? history.state : null;
    // Each step has the `at` and `open` of the rows that differ from the given sites.
    this.steps = saved?.steps ?? [{}];
    this.radiusText = saved?.radiusText ?? radiusText;
  }

  get edited() {
    return Object.keys(this.steps.at(-1)).length > 0;
  }

  get sites() {
    const sites = [...this.given];
    for (const [row, change] of Object.entries(this.steps.at(-1))) {
      const name = `Added site ${+row + 1}`;
      sites[row] = { name, label: name, row: +row, cost: null, capacity: null, ...sites[row], ...change };
    }
    return sites.filter(Boolean);
  }

  // A drag makes many changes, which `continued` joins into one step.
  change(row, { at, open }, continued = false) {
    const step = { ...this.steps.at(-1), [row]: { at, open } };
    const given = this.given[row] ?? { open: false, at };
    if (open === given.open && `${at}` === `${given.at}`) delete step[row];
    this.#become([...(continued ? this.steps.slice(0, -1) : this.steps), step]);
  }

  add(at) {
    const row = this.sites.at(-1).row + 1;
    this.change(row, { at, open: true });
    return row;
  }

  undo() {
    if (this.steps.length > 1) this.#become(this.steps.slice(0, -1));
  }

  reset() {
    this.#become([...this.steps, {}]);
  }

  setRadius(text) {
    if (text === this.radiusText) return;
    this.radiusText = text;
    this.#become(this.steps);
  }

  #become(steps) {
    this.steps = steps.slice(-UNDO_STEPS);
    this.changed();
  }

  // Called when an edit ends. Browsers limit how often the history may change.
  save() {
    history.replaceState({ key: this.key, steps: this.steps, radiusText: this.radiusText }, "");
  }
}
