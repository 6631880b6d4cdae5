// elements.js - parts for any page. Users' text only ever becomes text nodes and attributes.

const NROWS_AT_ONCE = 100;

const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

// Characters that are invisible or reorder text would let one name pass for another.
function visible(text) {
    return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
                        c => `\\u{${c.codePointAt(0).toString(16)}}`);
}

// A count above 2^53 is a string or a BigInt.
const commas = new Intl.NumberFormat('en-US');
const withCommas = count => commas.format(typeof count === 'string' ? BigInt(count) : count);
const plural = (count, noun) => `${withCommas(count)} ${noun}${Number(count) === 1 ? '' : 's'}`;

// It rounds as pk_as_percent() does.
function percent(part, whole) {
    const hundredths = Math.floor(Number(part) * 10000 / whole + 0.5);
    return Number(part) && !hundredths ? '<0.01%' : `${(hundredths / 100).toFixed(2)}%`;
}

const remark = (...children) => element('p', {className: 'faint'}, ...children);
const textCell = (...children) => element('td', {}, ...children);
const wideCell = (...children) => element('td', {className: 'wide'}, ...children);

function barCell(text, share) {
    const cell = element('td', {className: 'bar'}, text);
    cell.style.setProperty('--share', `${Math.min(share, 1) * 100}%`);
    return cell;
}

function tile(value, label) {
    return element('div', {}, element('dt', {}, label), element('dd', {}, value));
}

// Fills a list with its first items, and returns the button that adds more.
function fillInSteps(list, items, nfirst, elementOf) {
    const addSome = count => {
        const start = list.children.length;
        list.append(...items.slice(start, start + count).map(elementOf));
        const nleft = items.length - list.children.length;
        more.textContent = `Show more (${withCommas(nleft)} left)`;
        more.hidden = !nleft;
    };
    // The button may vanish, and must not take the keyboard's place with it.
    const onclick = () => {
        const first = list.children.length;
        addSome(NROWS_AT_ONCE);
        Object.assign(list.children[first], {tabIndex: -1}).focus();
    };
    const more = element('button', {className: 'more', onclick});
    addSome(nfirst);
    return more;
}

// Of the elements in a graph or a table, only one is a stop for the Tab key.
function makeTabStop(container, stop) {
    container.querySelectorAll('[tabindex="0"]').forEach(old => old.tabIndex = -1);
    if (stop) stop.tabIndex = 0;
}

// Scrolls to a part of the page, unless enough of its top can be seen already.
function reveal(part) {
    const {top, height} = part.getBoundingClientRect();
    const headerHeight = document.querySelector('header').offsetHeight;
    if (top < headerHeight || top + Math.min(height, innerHeight / 2) > innerHeight)
        part.scrollIntoView();
}
