// Builds elements. Text always goes in as a text node, never as markup.

const DRAWN = ["svg", "g", "path", "line", "rect", "text"];

// An attribute that is a function listens to that event. A child that is false or null is left out.
function make(tag, attributes = {}, ...children) {
  const element = DRAWN.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return element;
}

// A user's text, whose direction of writing cannot disorder what is around it.
const userText = (text) => make("bdi", {}, text);
const bold = (text) => make("b", {}, text);
const paragraph = (...children) => make("p", {}, ...children);
const link = (text, click) => make("button", { class: "link", click }, text);
const joined = (items) => items.map((item, index) => [index > 0 && ", ", item]);
const tableRow = (cells, attributes = {}) =>
  make("tr", attributes, cells.map((cell) => make("td", {}, cell)));

function table(id, header, rows) {
  const head = make("thead", {}, make("tr", {}, header.map((cell) => make("th", {}, cell))));
  const body = make("tbody", {}, rows.map((cells) => tableRow(cells)));
  return make("div", { id, class: "scroll" }, make("table", {}, head, body));
}
