// Reads the lists of numbers that src/pack.rs writes. Null becomes NaN.

const LOWEST_EXPONENT = -290;

function wholeNumbers(text) {
  const numbers = [];
  let number = 0;
  let place = 1;
  for (let index = 0; index < text.length; index++) {
    const code = text[index] === "!" ? 92 : text.charCodeAt(index);
    number += ((code - 61) % 32) * place;
    place *= 32;
    if (code > 92) continue;
    numbers.push(number);
    number = 0;
    place = 1;
  }
  return numbers;
}

// The size that has this place among all those of so many digits.
function sizeAt(place, digits) {
  if (place === 0) return 0;
  const least = Math.round(10 ** (digits - 1));
  const leading = ((place - 1) % (9 * least)) + least;
  const exponent = Math.floor((place - 1) / (9 * least)) + LOWEST_EXPONENT - digits;
  return Number(`${leading}e${exponent}`);
}

function unpack(list) {
  if (Array.isArray(list)) return list.map((value) => value ?? NaN);
  const tokens = wholeNumbers(list.text);
  const values = [];
  let magnitude = 0;
  for (let index = 0; index < tokens.length; index++) {
    const token = tokens[index];
    if (token === 0) {
      values.push(NaN);
    } else if (token === 1) {
      for (let repeats = tokens[++index]; repeats > 0; repeats--) values.push(values.at(-1));
    } else {
      const change = Math.floor(token / 2) - 1;
      magnitude += change % 2 ? -(change + 1) / 2 : change / 2;
      const size = list.digits ? sizeAt(magnitude, list.digits) : magnitude * list.unit;
      values.push(token % 2 ? -size : size);
    }
  }
  return values;
}

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
