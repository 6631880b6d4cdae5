// elements.js - making elements and figures. Names only ever become text nodes and attributes.

const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

function functionLink(f, className = '') {
    return element('button',
                   {className: `name ${className}`, title: f.label, onclick: () => choose(f, true)},
                   element('bdi', {dir: 'ltr'}, f.brief));
}

function barCell(text, share) {
    const cell = element('td', {className: 'bar'}, text);
    cell.style.setProperty('--share', `${Math.min(share, 1) * 100}%`);
    return cell;
}

// Of the elements in a graph or a table, only one is a stop for the Tab key.
function makeTabStop(container, stop) {
    container.querySelectorAll('[tabindex="0"]').forEach(old => old.tabIndex = -1);
    if (stop) stop.tabIndex = 0;
}

const isBrowsersKey = event => event.ctrlKey || event.metaKey || event.altKey;

const commas = new Intl.NumberFormat('en-US');
const withCommas = count => commas.format(typeof count === 'string' ? BigInt(count) : count);
const plural = (count, noun) => `${withCommas(count)} ${noun}${Number(count) === 1 ? '' : 's'}`;
const percent = share =>
    share > 0 && share < LEAST_CHANGE ? '<0.01%' : `${(share * 100).toFixed(2)}%`;
const duration = ms => ms < 1000 ? `${Math.floor(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

function signed(change) {
    if (Math.abs(change) < LEAST_CHANGE) return element('span', {className: 'faint'}, '0.00');
    return element('span', {className: change > 0 ? 'hotter' : 'colder'},
                   `${change > 0 ? '+' : '\u2212'}${Math.abs(change * 100).toFixed(2)}`);
}

function amount(count) {
    if (!isHeap) return withCommas(count);
    const power = Math.floor(Math.log2(Math.max(Number(count), 1)) / 10);
    const unit = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'][power];
    return `${(Number(count) / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

const amountWithUnit = count =>
    isHeap ? amount(count) : plural(count, data.profile.unit.slice(0, -1));
