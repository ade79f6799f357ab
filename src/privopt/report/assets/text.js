// Elements and numbers. Users' names go in only as text.

const byId = (id) => document.getElementById(id);
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const rounded = formatter({ maximumSignificantDigits: 3 });
const precise = formatter({ maximumSignificantDigits: 12 });
const length = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const finerLength = formatter({ minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const percent = formatter({ style: "percent", minimumFractionDigits: 1 });
const whole = formatter({ maximumFractionDigits: 0 });

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) made.append(child);
  return made;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const range = ([, low, high], format) => (low === null ? "" : `${format(low)} to ${format(high)}`);

// The multiples of 1, 2 or 5 times a power of ten between two numbers, no more than `most` of them.
function ticks(low, high, most, least = 0) {
  const rough = Math.max((high - low) / most, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step + 0);
}

// A positive number, or null. A comma is a decimal point unless it could mark thousands.
function parsePositive(text) {
  const plain = text.trim().replace(/^(0?|\d*(?=,(?!\d{3}$))),(\d+)$/, "$1.$2");
  const number = /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain) ? Number(plain) : 0;
  return number > 0 && number < Infinity ? number : null;
}
