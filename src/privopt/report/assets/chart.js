// The best figure found for each number of new sites, and a ring for the sites on the page.

// `curve` has pairs of a number of sites and its estimate. `shown` is one such pair, or null.
function drawChart(svg, curve, shown, format) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [58, width - 16, 10, height - 42];
  const points = shown ? [...curve, shown] : curve;
  const [first, last] = [Math.min, Math.max].map((end) => end(...points.map(([k]) => k)));
  // One very wide interval must not flatten the line.
  const [values, highs] = [0, 2].map((end) => Math.max(...points.map(([, estimate]) => estimate[end] ?? 0)));
  const most = 1.05 * Math.min(Math.max(values, highs), 1.5 * values) || 1;
  const x = (k) => left + 14 + ((right - left - 20) * (k - first)) / (last - first || 1);
  const y = (value) => bottom - ((bottom - top) * Math.min(value, most)) / most;
  const line = (end, pairs = curve) => pairs.map(([k, estimate]) => `${x(k)} ${y(estimate[end] ?? estimate[0])}`).join(" ");
  const tick = format === percent ? (value) => `${precise(100 * value)}%` : precise;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(
    ...ticks(0, most, 6).flatMap((value) => [
      shape("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
    ]),
    ...ticks(first, last, (right - left) / 40, 1).map((k) => shape("text", { x: x(k), y: bottom + 17, "text-anchor": "middle" }, whole(k))),
    shape("text", { class: "title", x: (left + right) / 2, y: height - 5 }, svg.dataset.across),
    shape("text", { class: "title", transform: `translate(11 ${bottom / 2}) rotate(-90)` }, svg.dataset.up),
    shape("path", { class: "band", d: `M${line(1)} ${line(2, [...curve].reverse())}Z` }),
    shape("path", { class: "curve", d: `M${line(0)}` }),
    ...curve.map(([k, estimate]) => {
      const interval = range(estimate, format);
      const title = shape("title", {}, `${k}: ${format(estimate[0])}${interval && ` (${interval})`}`);
      return shape("circle", { class: "best", cx: x(k), cy: y(estimate[0]), r: 4, "data-k": k, "data-value": estimate[0] }, title);
    }),
    ...(shown ? [shape("circle", { class: "shown", cx: x(shown[0]), cy: y(shown[1][0]), r: 8, "data-k": shown[0] })] : []),
  );
}
